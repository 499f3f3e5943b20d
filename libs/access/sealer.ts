import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';

const FORMAT = 1;
const NONCE_END = 13;
const TAG_END = 29;

interface Key {
  /** Names the key without revealing it. */
  id: string;
  bytes: Buffer;
}

function deriveKey(secretKey: string): Key {
  const derive = (use: string, length: number): Buffer =>
    Buffer.from(hkdfSync('sha256', secretKey, '', use, length));
  return {
    id: derive('drover key id', 6).toString('hex'),
    bytes: derive('drover sealing key', 32),
  };
}

export function secretKeyId(secretKey: string): string {
  return deriveKey(secretKey).id;
}

function openWith({ bytes }: Key, purpose: string, sealed: Buffer): string | undefined {
  try {
    const decipher = createDecipheriv('aes-256-gcm', bytes, sealed.subarray(1, NONCE_END), {
      authTagLength: TAG_END - NONCE_END,
    });
    decipher.setAAD(Buffer.from(purpose)).setAuthTag(sealed.subarray(NONCE_END, TAG_END));
    return Buffer.concat([decipher.update(sealed.subarray(TAG_END)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}

/**
 * AES-256-GCM. A sealed value is a format byte, the nonce, the tag and the ciphertext. Its purpose is authenticated, so
 * a value copied to another row does not open there. Any of the keys can open a value. The first one seals, until
 * `sealLike` chooses another.
 */
export class Sealer {
  /** The id of the key that was given first. */
  readonly newestKeyId: string;
  #keys: [Key, ...Key[]];

  constructor(secretKey: string, ...others: (string | undefined)[]) {
    const distinct = [...new Set(others)].filter((other) => other !== secretKey);
    this.#keys = [
      deriveKey(secretKey),
      ...distinct.flatMap((key) => (key ? [deriveKey(key)] : [])),
    ];
    this.newestKeyId = this.#keys[0].id;
  }

  /** The one that seals comes first. */
  get keyIds(): string[] {
    return this.#keys.map(({ id }) => id);
  }

  seal(purpose: string, secret: string): Buffer {
    const nonce = randomBytes(NONCE_END - 1);
    const cipher = createCipheriv('aes-256-gcm', this.#keys[0].bytes, nonce);
    cipher.setAAD(Buffer.from(purpose));
    const ciphertext = Buffer.concat([cipher.update(secret), cipher.final()]);
    return Buffer.concat([Buffer.of(FORMAT), nonce, cipher.getAuthTag(), ciphertext]);
  }

  /** Throws unless one of the keys sealed it for this purpose. */
  open(purpose: string, sealed: Buffer): string {
    const opened = this.tryOpen(purpose, sealed);
    if (!opened) throw new Error(`the secret key does not open the ${purpose}`);
    return opened.secret;
  }

  tryOpen(purpose: string, sealed: Buffer): { secret: string; keyId: string } | undefined {
    for (const key of this.#keys) {
      const secret = openWith(key, purpose, sealed);
      if (secret !== undefined) return { secret, keyId: key.id };
    }
    return undefined;
  }

  /** From now on, seals with the key that sealed this value. */
  sealLike(purpose: string, sealed: Buffer): void {
    const keyId = this.tryOpen(purpose, sealed)?.keyId;
    const key = this.#keys.find(({ id }) => id === keyId);
    if (key) this.#keys = [key, ...this.#keys.filter((other) => other !== key)];
  }
}

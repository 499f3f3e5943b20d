import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';

const FORMAT = 1;
const NONCE_END = 13;
const TAG_END = 29;

/**
 * AES-256-GCM. A sealed value is a format byte, the nonce, the tag and the ciphertext. Its purpose
 * is authenticated, so a value copied to another row does not open there.
 */
export class Sealer {
  readonly #key: Buffer;
  readonly #fingerprintKey: Buffer;

  constructor(secretKey: string) {
    this.#key = Buffer.from(hkdfSync('sha256', secretKey, '', 'drover sealing key', 32));
    this.#fingerprintKey = Buffer.from(
      hkdfSync('sha256', secretKey, '', 'drover fingerprints', 32),
    );
  }

  /** Keyed, so that a stolen table cannot be used to guess the secrets in a text. */
  fingerprint(text: string): Buffer {
    return createHmac('sha256', this.#fingerprintKey).update(text).digest();
  }

  seal(purpose: string, secret: string): Buffer {
    const nonce = randomBytes(NONCE_END - 1);
    const cipher = createCipheriv('aes-256-gcm', this.#key, nonce).setAAD(Buffer.from(purpose));
    const ciphertext = Buffer.concat([cipher.update(secret), cipher.final()]);
    return Buffer.concat([Buffer.of(FORMAT), nonce, cipher.getAuthTag(), ciphertext]);
  }

  /** Throws unless this key sealed it for this purpose. */
  open(purpose: string, sealed: Buffer): string {
    const decipher = createDecipheriv('aes-256-gcm', this.#key, sealed.subarray(1, NONCE_END));
    decipher.setAAD(Buffer.from(purpose)).setAuthTag(sealed.subarray(NONCE_END, TAG_END));
    return Buffer.concat([decipher.update(sealed.subarray(TAG_END)), decipher.final()]).toString();
  }
}

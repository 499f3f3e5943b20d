import { createHash, createPrivateKey } from 'node:crypto';
import ssh2 from 'ssh2';
import sshpk from 'sshpk';

export const MAX_KEY_BYTES = 64 * 1024;

/** Those that Drover can verify, the preferred first. */
export const HOST_KEY_TYPES: readonly string[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'ssh-rsa',
];

export interface HostKey {
  fingerprint: string;
  /** Known unless only a fingerprint was given. */
  type?: string;
}

/** Says what is wrong with a key, without quoting any of it. */
export class UnusableKey extends Error {}

export function generateKeyPair(comment: string): { privateKey: string; publicKey: string } {
  const key = sshpk.generatePrivateKey('ed25519');
  key.comment = comment;
  return { privateKey: key.toString('openssh'), publicKey: key.toPublic().toString('ssh') };
}

function decode(text: string, passphrase: string | undefined): sshpk.PrivateKey {
  // sshpk reads OpenSSH and PuTTY files; Node knows more PEM ciphers than it does.
  if (/BEGIN OPENSSH|^PuTTY/m.test(text))
    return sshpk.parsePrivateKey(text, 'auto', { passphrase });
  const pem = createPrivateKey({ key: text, passphrase: passphrase ?? '' });
  return sshpk.parsePrivateKey(pem.export({ type: 'pkcs8', format: 'pem' }), 'pkcs8');
}

/** Drops what pasting adds: CRLF, indentation, and text before an OpenSSH key. */
export function tidyKeyText(given: string): string {
  const lines = given.split('\n').map((line) => line.trim());
  const start = lines.indexOf('-----BEGIN OPENSSH PRIVATE KEY-----');
  return `${lines.slice(Math.max(0, start)).join('\n').trim()}\n`;
}

/** Even an encrypted OpenSSH file names its cipher and its key's type in the clear. */
function bodyOf(text: string): string {
  const base64 = tidyKeyText(text).replace(/-----[A-Z ]+-----/g, '');
  return Buffer.from(base64, 'base64').toString('latin1');
}

export function isSecurityKey(text: string): boolean {
  return /sk-(ssh-ed25519|ecdsa-sha2-nistp256)@openssh\.com/.test(bodyOf(text));
}

/** Throws for the ciphers that sshpk cannot open, whatever the passphrase. */
export function checkCipher(text: string): void {
  const cipher = /(aes\d{3}-gcm|chacha20-poly1305)@openssh\.com/.exec(bodyOf(text).slice(0, 64));
  if (!cipher) return;
  throw new UnusableKey(
    `Drover cannot open its cipher, ${cipher[0]}; convert a copy with \`ssh-keygen -p -Z aes256-ctr -f FILE\``,
  );
}

/** The type and base64 of a normalised private key's public half, as in `authorized_keys`. */
export function publicKeyOf(privateKey: string): string {
  const parsed = ssh2.utils.parseKey(privateKey);
  if (parsed instanceof Error) throw new UnusableKey('it is damaged');
  return `${parsed.type} ${parsed.getPublicSSH().toString('base64')}`;
}

/** Returns the key unencrypted, in the one format that ssh2 reads for every key type. */
export function normalisePrivateKey(given: string, passphrase?: string): string {
  const text = tidyKeyText(given);
  checkCipher(text);
  if (/^\S+-cert-v01@openssh\.com /.test(text)) {
    throw new UnusableKey('it is an SSH certificate, which Drover cannot log in with');
  }
  if (/^(ssh-|ecdsa-|sk-)|PUBLIC KEY-/.test(text)) {
    throw new UnusableKey('it is a public key; give the private half, usually without ".pub"');
  }
  let key: string;
  try {
    key = decode(text, passphrase).toString('openssh');
  } catch (error) {
    const encrypted = error instanceof sshpk.KeyEncryptedError || text.includes('ENCRYPTED');
    if (isSecurityKey(text)) throw new UnusableKey('it is a FIDO key, which needs its hardware');
    if (passphrase) throw new UnusableKey('the passphrase is wrong, or the key is damaged');
    if (encrypted) throw new UnusableKey('it is encrypted, and no passphrase was given');
    throw new UnusableKey('it is not an Ed25519, ECDSA or RSA private key in OpenSSH or PEM form');
  }
  const parsed = ssh2.utils.parseKey(key);
  if (parsed instanceof Error) throw new UnusableKey('its type cannot be used to log in');
  return key;
}

/** `blob` is a public key in SSH's wire format, which starts with its type. */
export function describeHostKey(blob: Buffer): Required<HostKey> {
  const digest = createHash('sha256').update(blob).digest('base64').replace(/=+$/, '');
  return {
    fingerprint: `SHA256:${digest}`,
    type: blob.toString('latin1', 4, 4 + blob.readUInt32BE(0)),
  };
}

/** Takes a fingerprint, or one line of `ssh-keygen -l`, a `.pub` file or `known_hosts`. */
export function parseHostKey(text: string): HostKey | undefined {
  const keys = text.match(
    /(?<=^|\s)(SHA256:[A-Za-z0-9+/]{43}(?==?(\s|$))|AAAA[A-Za-z0-9+/]{60,})/g,
  );
  const [key, second] = keys ?? [];
  if (key === undefined || second !== undefined) return undefined;
  if (key.startsWith('SHA256:')) return { fingerprint: key };
  const described = describeHostKey(Buffer.from(key, 'base64'));
  return HOST_KEY_TYPES.includes(described.type) ? described : undefined;
}

import { createHash } from 'node:crypto';
import ssh2, { type ParsedKey } from 'ssh2';
import { SetupError } from './errors.ts';

/** An Ed25519 key in OpenSSH's format. */
export function generatePrivateKey(): string {
  return ssh2.utils.generateKeyPairSync('ed25519').private;
}

/** The type and base64 of a public or private key, as in authorized_keys. */
export function publicKeyOf(key: string): string {
  const parsed = parse(key);
  return `${parsed.type} ${parsed.getPublicSSH().toString('base64')}`;
}

export function fingerprintOf(key: string): string {
  const digest = createHash('sha256').update(parse(key).getPublicSSH()).digest('base64');
  return `SHA256:${digest.replace(/=+$/, '')}`;
}

function parse(key: string): ParsedKey {
  const parsed = ssh2.utils.parseKey(key);
  if (parsed instanceof Error) {
    throw new SetupError(`That is not an SSH key (${parsed.message}). Use OpenSSH's format.`);
  }
  return parsed;
}

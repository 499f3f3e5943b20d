import { existsSync } from 'node:fs';
import { invalidRequest } from '#api/error';
import { HOST_KEY_TYPES, parseHostKey } from '#ssh/keys';
import type { ConfiguredHop } from './config.ts';
import { runOpenSsh } from './openssh.ts';

export interface KnownKey {
  fingerprint: string;
  /** Its type and base64. */
  publicKey: string;
}

export interface KnownHost {
  /** The preferred type first. None is revoked. */
  keys: KnownKey[];
  revoked: string[];
  hasAuthority: boolean;
}

/** ssh-keygen does the matching, so hashed names, ports and patterns mean what they do to ssh. */
async function linesFor(name: string, file: string): Promise<string[]> {
  if (!existsSync(file)) return [];
  const { ok, stdout, stderr } = await runOpenSsh('ssh-keygen', ['-F', name, '-f', file]);
  // Finding nothing is a silent failure.
  if (!ok && /denied|directory/i.test(stderr)) {
    throw invalidRequest(`Cannot read ${file}: ${stderr.trim().slice(0, 300)}`);
  }
  return stdout.split('\n').filter((line) => /^\s*[^#\s]/.test(line));
}

export async function readKnownHost(
  hop: Pick<ConfiguredHop, 'knownAs' | 'knownHostsFiles'>,
): Promise<KnownHost> {
  const lines = await Promise.all(hop.knownHostsFiles.map((file) => linesFor(hop.knownAs, file)));
  const entries = lines.flat().flatMap((line) => {
    const [, marker, type = '', blob] = /^\s*(@\S+\s+)?\S+\s+(\S+)\s+(\S+)/.exec(line) ?? [];
    const publicKey = `${type} ${blob}`;
    const fingerprint = parseHostKey(publicKey)?.fingerprint;
    return fingerprint ? [{ marker: marker?.trim(), type, fingerprint, publicKey }] : [];
  });
  const revoked = entries
    .filter(({ marker }) => marker === '@revoked')
    .map((key) => key.fingerprint);
  const usable = entries.filter((key) => !key.marker && !revoked.includes(key.fingerprint));
  const preferred = usable.toSorted(
    (a, b) => HOST_KEY_TYPES.indexOf(a.type) - HOST_KEY_TYPES.indexOf(b.type),
  );
  const distinct = new Map(preferred.map(({ fingerprint, publicKey }) => [fingerprint, publicKey]));
  return {
    keys: [...distinct].map(([fingerprint, publicKey]) => ({ fingerprint, publicKey })),
    revoked,
    hasAuthority: entries.some(({ marker }) => marker === '@cert-authority'),
  };
}

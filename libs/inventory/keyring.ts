// The login keys that come with an import. A plan knows each by its fingerprint alone.
import { invalidRequest } from '#api/error';
import type { ImportPlanBody } from '#api/inventory';
import { usableKey } from '#hosts/given-keys';
import { parseHostKey, publicKeyOf } from '#ssh/keys';
import { quoted } from './problems.ts';

export function fingerprintOf(privateKey: string): string | undefined {
  return parseHostKey(publicKeyOf(privateKey))?.fingerprint;
}

export class Keyring {
  readonly #given: Map<string, { privateKey?: string; publicKey?: string }>;
  readonly #fingerprints = new Map<string, string>();

  constructor(keys: ImportPlanBody['keys'] = {}) {
    this.#given = new Map(Object.entries(keys));
  }

  fingerprint(name: string): string {
    const { privateKey, publicKey = '' } = this.#given.get(name) ?? {};
    const found =
      this.#fingerprints.get(name) ??
      (privateKey
        ? fingerprintOf(usableKey(`The key ${quoted(name)}`, privateKey))
        : parseHostKey(publicKey)?.fingerprint);
    if (!found)
      throw invalidRequest(`keys has no Ed25519, ECDSA or RSA key named ${quoted(name)}.`);
    this.#fingerprints.set(name, found);
    return found;
  }

  /** As the registry takes it: undefined keeps a login's key, and empty selects Drover's own. */
  privateKey(name: string | undefined): string | undefined {
    if (!name) return name;
    const text = this.#given.get(name)?.privateKey;
    if (text) return text;
    throw invalidRequest(`The key ${quoted(name)} is to be stored, and has no privateKey.`);
  }
}

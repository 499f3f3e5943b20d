import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import {
  fingerprintsOf,
  isWorthRemembering,
  type KeyFingerprint,
  type NamedKey,
} from '#appwire/key-patterns';
import { readStateFile, writeStateFile } from '#hub/host/files';
import { type Provider, PROVIDERS } from './providers.ts';

/** A key has one fingerprint, or a few if JSON can escape it in different ways. */
const MAX_RETIRED_FINGERPRINTS = 256;

/** A revision is random, so it says nothing about the key. */
type StoredKeys = Record<string, { value: string; revision: string } | undefined>;

interface Content {
  keys: StoredKeys;
  /** Fingerprints of the keys that were replaced or cleared, newest first. Programs may still print those. */
  retired: KeyFingerprint[];
}

export interface AuthStatus {
  provider: string;
  supported: boolean;
  signedIn: boolean;
  activeSource: string;
  hasStoredOAuth: boolean;
  authModes?: string[];
  hasStoredFile?: boolean;
  envVar?: string;
  shadowedEnvVar?: string;
  configRevision?: string;
}

/** api-keys.json. Every method is synchronous, so a check and the write after it are one step. */
export class KeyStore {
  readonly path: string;

  constructor(stateRoot: string) {
    this.path = join(stateRoot, 'api-keys.json');
  }

  /** A stored key overrides one in the hub's environment. */
  status({ id, envVar }: Provider): AuthStatus {
    const stored = this.#read().keys[id];
    const isInherited = Boolean(process.env[envVar]);
    const fallback = isInherited ? `env:${envVar}` : 'none';
    return {
      provider: id,
      supported: true,
      signedIn: stored !== undefined || isInherited,
      activeSource: stored ? 'store' : fallback,
      authModes: ['apiKey'],
      hasStoredOAuth: false,
      hasStoredFile: stored !== undefined,
      envVar: isInherited && !stored ? envVar : undefined,
      shadowedEnvVar: isInherited && stored ? envVar : undefined,
      configRevision: stored?.revision ?? 'unset',
    };
  }

  /** Returns the key that the host no longer has, if there is one. No `value` clears the key. */
  replace({ id: provider }: Provider, value: string | undefined): string | undefined {
    const { keys, retired } = this.#read();
    const old = keys[provider]?.value === value ? undefined : keys[provider]?.value;
    const gone = old === undefined ? [] : [{ provider, value: old }].filter(isWorthRemembering);
    const stored = value === undefined ? undefined : { value, revision: randomUUID() };
    writeStateFile(this.path, {
      keys: { ...keys, [provider]: stored },
      retired: [...gone.flatMap(fingerprintsOf), ...retired].slice(0, MAX_RETIRED_FINGERPRINTS),
    } satisfies Content);
    return old;
  }

  environment(providers = PROVIDERS): Record<string, string> {
    const { keys } = this.#read();
    return Object.fromEntries(
      providers.flatMap(({ id, envVar }) => (keys[id] ? [[envVar, keys[id].value]] : [])),
    );
  }

  /** Every current and retired key, for masking. */
  known(): { keys: NamedKey[]; retired: KeyFingerprint[] } {
    const { keys, retired } = this.#read();
    const named = Object.entries(keys).flatMap(([provider, key]) =>
      key ? { provider, value: key.value } : [],
    );
    return { keys: named, retired };
  }

  #read(): Content {
    return { keys: {}, retired: [], ...readStateFile<Partial<Content>>(this.path) };
  }
}

import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { readStateFile, writeStateFile } from '#hub/host/files';
import { type Provider, PROVIDERS } from './providers.ts';

/** A revision is random, so it says nothing about the key. */
type StoredKeys = Record<string, { value: string; revision: string } | undefined>;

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
  readonly #path: string;

  constructor(stateRoot: string) {
    this.#path = join(stateRoot, 'api-keys.json');
  }

  /** A stored key outranks one in the hub's environment. */
  status({ id, envVar }: Provider): AuthStatus {
    const stored = this.#read()[id];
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

  set({ id }: Provider, value: string): void {
    this.#write({ ...this.#read(), [id]: { value, revision: randomUUID() } });
  }

  clear({ id }: Provider): void {
    this.#write({ ...this.#read(), [id]: undefined });
  }

  environment(): Record<string, string> {
    const keys = this.#read();
    return Object.fromEntries(
      PROVIDERS.flatMap(({ id, envVar }) => (keys[id] ? [[envVar, keys[id].value]] : [])),
    );
  }

  #read(): StoredKeys {
    return readStateFile<{ keys?: StoredKeys }>(this.#path)?.keys ?? {};
  }

  #write(keys: StoredKeys): void {
    writeStateFile(this.#path, { keys });
  }
}

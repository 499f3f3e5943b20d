import { statSync } from 'node:fs';
import type { KeyFingerprint, NamedKey } from '#appwire/key-patterns';
import { Masker } from '#appwire/masker';
import type { KeyStore } from './store.ts';

const MAX_SEEN_KEYS = 64;

/** The masker for every key that this host holds or has held. A key counts once it is stored. */
export class KeyMasks {
  #masker = new Masker();
  #stamp: string | undefined;
  /** The keys that this process has read, and so may have given to a program that is still running. */
  #seen: NamedKey[] = [];

  constructor(private readonly store: KeyStore) {}

  get current(): Masker {
    try {
      const file = statSync(this.store.path, { throwIfNoEntry: false });
      const stamp = file && `${file.ino} ${file.size} ${file.ctimeMs}`;
      if (stamp !== this.#stamp) this.#learn(this.store.known());
      this.#stamp = stamp;
    } catch {
      // A damaged file is reported wherever a key is needed. Keys that were read earlier stay masked.
    }
    return this.#masker;
  }

  #learn({ keys, retired }: { keys: NamedKey[]; retired: KeyFingerprint[] }): void {
    const earlier = this.#seen.filter(({ value }) => !keys.some((key) => key.value === value));
    this.#seen = [...keys, ...earlier].slice(0, MAX_SEEN_KEYS);
    // Offsets into an output are the same before and after masking.
    this.#masker = new Masker(this.#seen, retired, { keepsLength: true });
  }
}

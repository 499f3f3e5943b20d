import { MaskingStream, RELEASE_AFTER_MS } from '#appwire/masker';
import type { KeyMasks } from '#hub/keys/masks';

/** Passes bytes on with their keys masked. An ending that may begin a key waits for what follows. */
export class MaskedWriter {
  readonly #stream: MaskingStream;
  #timer: NodeJS.Timeout | undefined;
  #failure: Error | undefined;

  constructor(
    masks: KeyMasks,
    private readonly pass: (bytes: Buffer) => void,
  ) {
    this.#stream = new MaskingStream(() => masks.current);
  }

  write(bytes: Buffer): void {
    this.#give(this.#stream.write(bytes));
    if (this.#stream.isHolding) this.#timer = setTimeout(() => this.#release(), RELEASE_AFTER_MS);
  }

  /** Passes on all that waits. If the rest of a key is written afterwards, that is still masked. */
  flush(): void {
    this.#give(this.#stream.flush());
  }

  #give(bytes: Buffer): void {
    clearTimeout(this.#timer);
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
    if (bytes.length > 0) this.pass(bytes);
  }

  /** A timer has no caller, so the next call is the one to hear of a failure. */
  #release(): void {
    try {
      this.#give(this.#stream.release());
    } catch (error) {
      this.#failure = error as Error;
    }
  }
}

import { MaskingStream, RELEASE_AFTER_MS } from '#appwire/masker';
import type { KeyMasks } from '#hub/keys/masks';

/** Masks keys in a stream of bytes. Trailing bytes that could begin a key are held until more arrive. */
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

  /** Writes the held bytes. If the rest of a key is written afterwards, that is still masked. */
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

  /** This runs from a timer, so a failure is saved and thrown by the next call. */
  #release(): void {
    try {
      this.#give(this.#stream.release());
    } catch (error) {
      this.#failure = error as Error;
    }
  }
}

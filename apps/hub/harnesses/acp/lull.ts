const READING_MS = 10;

/** A wait for an agent to fall silent, which is the only sign that some have finished. */
export class Lull {
  #timer: NodeJS.Timeout | undefined;
  #resolve: (() => void) | undefined;
  #hasEnded = false;

  /** `quietMs` is asked anew at each restart. Undefined means that no silence is long enough yet. */
  constructor(private readonly quietMs: () => number | undefined) {}

  get isAwaited(): boolean {
    return this.#resolve !== undefined;
  }

  wait(): Promise<void> {
    if (this.#hasEnded) return Promise.resolve();
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.restart();
    });
  }

  restart(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const ms = this.isAwaited ? this.quietMs() : undefined;
    if (ms === undefined) return;
    if (ms === 0) return this.end();
    // A process that was held up runs its timers before it reads what came meanwhile.
    const endIfStillQuiet = (): void => {
      if (timer === this.#timer) this.end();
    };
    const timer = setTimeout(() => setTimeout(endIfStillQuiet, READING_MS), ms);
    this.#timer = timer;
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#hasEnded = true;
    this.#resolve?.();
    this.#resolve = this.#timer = undefined;
  }
}

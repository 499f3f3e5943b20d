const READING_MS = 10;

/** Waits until an agent has been silent for a while. For some agents, that is the only sign that they have finished. */
export class SilenceTimer {
  #timer: NodeJS.Timeout | undefined;
  #resolve: (() => void) | undefined;
  #hasEnded = false;

  /** `quietMs` is called at each restart of the wait. While it returns undefined, the wait cannot end. */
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
    // After a stall, Node runs timers before it reads pending input. A second timer lets that input be read first.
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

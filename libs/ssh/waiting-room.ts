const MAX_WAITING = 10_000;

/** A queue of callers that wait for a free slot. A caller that is woken must check again. */
export class WaitingRoom {
  readonly #waiting = new Set<() => void>();

  /** False if `deadline`, on the clock of `performance.now()`, came first, or too many wait. */
  wait(deadline: number): Promise<boolean> {
    if (this.#waiting.size >= MAX_WAITING) return Promise.resolve(false);
    return new Promise((resolve) => {
      const leave = (woken: boolean): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve(woken);
      };
      const wake = (): void => leave(true);
      const timer = setTimeout(leave, Math.max(0, deadline - performance.now()), false);
      this.#waiting.add(wake);
    });
  }

  wakeAll(): void {
    for (const wake of this.#waiting) wake();
  }
}

import { type ByteBudget, type Claim, FRAME_BUDGET, type Sender } from './budget.ts';
import { SLICE_MS, type Work } from './work.ts';

/** Frames up to this size never wait for the budget. */
export const BIG_FRAME_BYTES = 256 * 1024;
const ARRIVAL_TIMEOUT_MS = 120_000;

export interface Source {
  readonly sender: Sender;
  pause(): void;
  resume(): void;
  /** A frame could not be handled, or took too long to arrive. */
  fail(error: unknown): void;
}

/** Work on one frame. If it returns a promise, the frame counts as held until that settles. */
export type FrameWork = Work<Promise<unknown> | void>;

/**
 * Handles one connection's frames in order, a few milliseconds at a time. The source is paused
 * while frames wait, and while a big one has no room in the budget.
 */
export class Intake {
  readonly #source: Source;
  readonly #budget: ByteBudget;
  #queue: ({ work: FrameWork; claim: Claim | undefined } | undefined)[] = [];
  #head = 0;
  #arriving: { claim: Claim; deadline: NodeJS.Timeout } | undefined;
  #sliceEndsAt: number | undefined;
  #running = false;
  #overBudget = false;
  #paused = false;
  #closed = false;

  constructor(source: Source, budget: ByteBudget = FRAME_BUDGET) {
    this.#source = source;
    this.#budget = budget;
  }

  /** While this is true, the peer's frames are not being read, so its silence does not mean that it is dead. */
  get isBusy(): boolean {
    return this.#paused || this.#arriving !== undefined;
  }

  /** This much of the next frame has come. */
  arriving(bytes: number): void {
    if (bytes <= BIG_FRAME_BYTES || this.#closed) return;
    this.#arriving ??= {
      claim: this.#budget.claim(this.#source.sender, (allowed) => {
        this.#overBudget = !allowed;
        this.#throttle();
      }),
      deadline: setTimeout(() => {
        this.#source.fail(new RangeError(`a frame took over ${ARRIVAL_TIMEOUT_MS / 1000} s`));
      }, ARRIVAL_TIMEOUT_MS),
    };
    this.#arriving.claim.grow(bytes);
  }

  arrived(bytes: number, work: FrameWork): void {
    if (this.#closed) return;
    this.arriving(bytes);
    this.#queue.push({ work, claim: this.#endArrival() });
    this.#run();
  }

  /** Takes no more frames. Those that are whole are still handled, and then `then` runs. */
  close(then?: () => void): void {
    this.#closed = true;
    this.#endArrival()?.release();
    if (!then) return;
    // oxlint-disable-next-line require-yield
    const last = (function* (): FrameWork {
      then();
    })();
    this.#queue.push({ work: last, claim: undefined });
    this.#run();
  }

  #endArrival(): Claim | undefined {
    const arriving = this.#arriving;
    this.#arriving = undefined;
    clearTimeout(arriving?.deadline);
    arriving?.claim.complete();
    return arriving?.claim;
  }

  #run(): void {
    if (this.#running) return;
    if (this.#sliceEndsAt === undefined) {
      this.#sliceEndsAt = performance.now() + SLICE_MS;
      setImmediate(() => {
        this.#sliceEndsAt = undefined;
        if (this.#queue.length > 0) this.#run();
      });
    }
    this.#running = true;
    while (this.#head < this.#queue.length && performance.now() < this.#sliceEndsAt) this.#step();
    this.#running = false;
    if (this.#head === this.#queue.length) {
      this.#queue = [];
      this.#head = 0;
    }
    this.#throttle();
  }

  #step(): void {
    const { work, claim } = this.#queue[this.#head]!;
    let held: Promise<unknown> | void = undefined;
    try {
      const step = work.next();
      if (!step.done) return;
      held = step.value;
    } catch (error) {
      this.#source.fail(error);
    }
    this.#queue[this.#head++] = undefined;
    if (claim && held) void held.finally(() => claim.release());
    else claim?.release();
  }

  #throttle(): void {
    const pause = this.#overBudget || this.#queue.length > 0;
    if (pause === this.#paused) return;
    this.#paused = pause;
    if (pause) this.#source.pause();
    else this.#source.resume();
  }
}

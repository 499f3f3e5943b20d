import type { TestFleet } from '#test/support/fleet';

/** One way in which a caller can slow the others down. */
export interface FairnessCase {
  name: string;
  /** The fleet has 10,000 sessions. Its first live replica serves the API. */
  prepare(fleet: TestFleet): Promise<Contest>;
}

export interface Contest {
  /** What another token does. It is timed, and throws if it is refused. */
  other(): Promise<unknown>;
  /** Resolves once the load is on, with the function that ends it. */
  startLoad(): Promise<() => unknown>;
}

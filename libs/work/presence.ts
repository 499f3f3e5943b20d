import { type Timer, type WorkContext, Worker } from './worker.ts';

export type Stop = () => Promise<unknown>;

/** What a feature does on every replica, whatever its role: mostly keeping a cache current. */
export interface Presence {
  /** Runs before the replica serves anything. */
  start?(): Promise<unknown>;
  /** By topic. A failure is not reported, since the feature's timer meets it again. */
  readonly wakeups?: Record<string, () => unknown>;
  readonly timers: Timer[];
  /** Runs after the timers have stopped. */
  stop?(): Promise<unknown>;
}

/** Starts the features in the order given. */
export async function startPresences(context: WorkContext, features: Presence[]): Promise<Stop> {
  for (const feature of features) await feature.start?.();
  const listeners = features
    .flatMap(({ wakeups = {} }) => Object.entries(wakeups))
    .map(([topic, run]) =>
      context.wakeups.on(topic, () => void Promise.resolve(run()).catch(() => {})),
    );
  const worker = new Worker(context, { timers: features.flatMap(({ timers }) => timers) });
  return async () => {
    for (const stopListening of listeners) stopListening();
    await worker.stop();
    for (const feature of features) await feature.stop?.();
  };
}

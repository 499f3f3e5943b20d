import { hasCode } from '#api/error';
import { type Handler, jobQueue, pruneJobs } from './jobs.ts';
import type { Stop } from './presence.ts';
import type { Queue } from './queue.ts';
import type { JobQueue } from './redis-queue.ts';
import { type Timer, type WorkContext, Worker } from './worker.ts';

const PRUNE_EVERY_LEASES = 6;

type Pruning = () => Promise<unknown>;

/** All that a feature does in the background. */
export interface FeatureWork {
  readonly jobs?: Handler[];
  readonly queues?: Queue[];
  readonly timers?: Timer[];
  /** Each deletes what is past its retention. */
  readonly pruning?: Pruning[];
  /** Runs after the worker has stopped. */
  stop?(): void;
}

/** One table's failure does not let the others grow. */
async function pruneAll(pruning: Pruning[]): Promise<void> {
  const failures: unknown[] = [];
  for (const prune of pruning) {
    await prune().catch((error: unknown) => {
      if (hasCode(error, 'store_unavailable')) throw error;
      failures.push(error);
    });
  }
  if (failures.length > 0) throw failures[0];
}

/** Pruning runs in the order given. */
export function startFeatures(
  context: WorkContext,
  redis: Record<string, JobQueue>,
  features: FeatureWork[],
): Stop {
  const handlers = features.flatMap((it) => it.jobs ?? []);
  const pruning = [() => pruneJobs(context.db), ...features.flatMap((it) => it.pruning ?? [])];
  const everyMs = context.timing.leaseMs * PRUNE_EVERY_LEASES;
  const sweep = { name: 'sweep', everyMs, run: () => pruneAll(pruning) };
  const queues = [jobQueue(context, handlers), ...features.flatMap((it) => it.queues ?? [])];
  const timers = [sweep, ...features.flatMap((it) => it.timers ?? [])];
  const worker = new Worker(context, { queues, timers }, redis);
  return async () => {
    await worker.stop();
    for (const feature of features) feature.stop?.();
  };
}

import type { Sealer } from '#access/sealer';
import type { JobQueue } from '#queue/job-queue';
import type { Wakeups } from '#queue/wakeups';
import type { Db } from '#store/database';
import type { TargetGuard } from './target.ts';

/** A worker has a slot for each, so that no number of dead endpoints keeps a live one waiting. */
export const MAX_WEBHOOKS = 500;

export interface WebhookPolicy {
  /** Addresses and ranges that may be dialled although they are not public. */
  readonly allowed: readonly string[];
  readonly timeoutMs: number;
  readonly retryHours: number;
  readonly logDays: number;
}

/** What every rule about webhooks works with. */
export interface Webhooks {
  readonly db: Db;
  readonly sealer: Sealer;
  readonly wakeups: Wakeups;
  /** Carries the ids of webhooks that have a delivery due. */
  readonly queue: JobQueue;
  readonly guard: TargetGuard;
  readonly policy: WebhookPolicy;
}

export function deliveryTopic(id: string): string {
  return `delivery ${id}`;
}

import type { Sealer } from '#access/sealer';
import type { Db } from '#store/database';
import type { Wakeups } from '#store/wakeups';
import type { JobQueue } from '#work/redis-queue';
import type { TargetGuard } from './target.ts';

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

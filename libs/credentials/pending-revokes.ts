import { sql } from 'kysely';
import { SYSTEM } from '#api/actor';
import type { JobContext } from '#hosts/context';
import { IS_ATTACHED } from '#hosts/hosts';
import { fromNow, NOW } from '#store/values';
import type { Timer } from '#work/worker';
import { SYNC_KEYS } from './key-worker.ts';

/** Queues one job for each attached host that has revokes pending. */
export function revokeTimer({ db, jobs, timing }: JobContext): Timer {
  const isDue = sql<boolean>`state = 'revoking' and at < ${fromNow(-timing.leaseMs)}
    and host in (select name from hosts where ${IS_ATTACHED})`;
  return {
    name: 'revokes',
    when: sql`exists (select from credential_deliveries where ${isDue})`,
    async run() {
      const due = await db
        .updateTable('credential_deliveries')
        .set({ at: NOW })
        .where(isDue)
        .returning('host')
        .execute();
      for (const host of new Set(due.map((row) => row.host)))
        await jobs.enqueue(SYNC_KEYS, { actor: SYSTEM, host, input: {}, key: host });
    },
  };
}

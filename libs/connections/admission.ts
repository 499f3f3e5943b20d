import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { describeCordon, OPERATOR } from '#api/cordon-text';
import type { Cordon } from '#api/cordons';
import { DroverError, hasCode } from '#api/error';
import type { WatchContext } from '#hosts/context';
import { CORDONS } from '#hosts/hosts';
import type { Db } from '#store/database';
import { fromNow, NOW } from '#store/values';
import type { CachedHost } from './host-cache.ts';

/** As long as the relay waits for a start. */
const START_MS = 10 * 60_000;

function refuseIfCordoned(actor: Actor, host: string, cordons: Cordon[] | null): void {
  if (!cordons || cordons.some(({ holder }) => holder === actor.cordonHolder)) return;
  const lifted = cordons.every(({ holder }) => holder === OPERATOR)
    ? `run \`drover host uncordon ${host}\``
    : 'wait for the rollout';
  throw new DroverError(
    'host_cordoned',
    `${host} takes no new sessions: it was cordoned ${cordons.map(describeCordon).join(' and ')}.`,
    `Use another host, or ${lifted}.`,
    { mutationOutcome: 'notAccepted' },
  );
}

/**
 * Runs `start`, which creates a session, unless the host is cordoned. A start records itself and then reads the
 * cordons. A drain cordons and then reads the recorded starts. So one always sees the other.
 */
export async function admitSession(
  { db, replicaId }: Pick<WatchContext, 'db' | 'replicaId'>,
  actor: Actor,
  host: CachedHost,
  start: () => Promise<void>,
): Promise<void> {
  const id = randomUUID();
  const announce = async (): Promise<Cordon[] | null> => {
    await db
      .insertInto('session_starts')
      .values({ id, host: host.name, replica_id: replicaId, expires_at: fromNow(START_MS) })
      .execute();
    const row = await db
      .selectFrom('hosts')
      .select(CORDONS.as('cordons'))
      .where('name', '=', host.name)
      .executeTakeFirst();
    return row?.cordons ?? null;
  };
  try {
    const cordons = await announce().catch((error: unknown) => {
      // During a short outage, the cordons that were last read decide.
      if (hasCode(error, 'store_unavailable')) return host.cordons;
      throw error;
    });
    refuseIfCordoned(actor, host.name, cordons);
    await start();
  } finally {
    // If this fails, the row expires.
    void db
      .deleteFrom('session_starts')
      .where('id', '=', id)
      .execute()
      .catch(() => {});
  }
}

/** Starts that were let through, and have not been answered yet. */
export async function countStarts(db: Db, host: string): Promise<number> {
  const { count } = await db
    .selectFrom('session_starts')
    .innerJoin('replicas', 'replicas.id', 'session_starts.replica_id')
    .select(sql<number>`count(*)`.as('count'))
    .where('host', '=', host)
    .where('session_starts.expires_at', '>', NOW)
    .where('replicas.silent_at', '>', NOW)
    .executeTakeFirstOrThrow();
  return count;
}

export async function pruneStarts(db: Db): Promise<void> {
  await db.deleteFrom('session_starts').where('expires_at', '<', NOW).execute();
}

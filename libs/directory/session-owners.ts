// Who started each session through Drover. One that was started on its host has no owner.
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { hasCode } from '#api/error';
import type { SessionOwner } from '#api/sessions';
import { pause } from '#async/repeat';
import type { Db, Tx } from '#store/database';
import { DAY_MS, fromNow, NOW } from '#store/values';

const LOOKUP_MS = 1_000;

/** For a query that has `sessions`. */
export const OWNER = sql<SessionOwner | null>`(
  select json_strip_nulls(json_build_object('name', owner.name, 'tokenId', owner.token_id))
  from session_owners owner where owner.host = sessions.host and owner.id = sessions.id)`;

export function ownerOf({ name, token }: Actor): SessionOwner {
  return { name, tokenId: token?.id };
}

export async function saveOwner(tx: Tx, actor: Actor, host: string, id: string): Promise<void> {
  const owner = { name: actor.name, token_id: actor.token?.id ?? null, created_at: NOW };
  await tx
    .insertInto('session_owners')
    .values({ host, id, ...owner })
    .onConflict((conflict) => conflict.columns(['host', 'id']).doUpdateSet(owner))
    .execute();
}

/** Also undefined while Postgres is down, so that sessions can still be read then. */
export async function findOwner(
  db: Db,
  host: string,
  id: string,
): Promise<SessionOwner | undefined> {
  const query = db
    .selectFrom('session_owners')
    .select(['name', 'token_id'])
    .where('host', '=', host)
    .where('id', '=', id)
    .executeTakeFirst()
    .catch((error: unknown) => {
      if (!hasCode(error, 'store_unavailable')) throw error;
    });
  const done = new AbortController();
  const owner = await Promise.race([query, pause(LOOKUP_MS, done.signal)]).finally(() =>
    done.abort(),
  );
  return owner ? { name: owner.name, tokenId: owner.token_id ?? undefined } : undefined;
}

/** A session that has dropped off the list may be resumed, so its owner is kept as long as its events. */
export async function pruneOwners(db: Db, retentionDays: number): Promise<void> {
  await sql`delete from session_owners owner
    where created_at < ${fromNow(-retentionDays * DAY_MS)} and not exists (
      select from sessions where sessions.host = owner.host and sessions.id = owner.id)`.execute(
    db,
  );
}

// The sessions that a revoked token leaves running.
import { sql } from 'kysely';
import { familyOf } from '#access/ownership';
import type { Actor } from '#api/actor';
import { explain } from '#api/error';
import type { RevokedToken, TokenSession } from '#api/tokens';
import { formatRef } from '#appwire/refs';
import { mapConcurrently } from '#async/map-concurrently';
import { pause } from '#async/repeat';
import { sessionState } from '#directory/session-state';
import { IS_ATTACHED } from '#hosts/hosts';
import type { Db } from '#store/database';
import { json } from '#store/values';
import { InnerRpc } from './inner-rpc.ts';
import type { SessionServices } from './sessions.ts';

const MAX_NAMED = 1000;
const STOPS_AT_ONCE = 16;
/** A hub that does not answer must not hold up the stops on other hosts. */
const STOP_MS = 15_000;
const ALL_STOPS_MS = 10 * 60_000;

/** Those that are working come first. It asks no host. */
async function liveSessionsOf(db: Db, actor: Actor, tokenId: string): Promise<TokenSession[]> {
  const rows = await db
    .selectFrom('session_owners as owner')
    .innerJoin('sessions', (join) =>
      join.onRef('sessions.host', '=', 'owner.host').onRef('sessions.id', '=', 'owner.id'),
    )
    .innerJoin('hosts', (join) =>
      join
        .onRef('hosts.name', '=', 'sessions.host')
        .onRef('hosts.incarnation_id', '=', 'sessions.incarnation_id'),
    )
    .select(['owner.host', 'owner.id', 'owner.name', 'owner.token_id', IS_ATTACHED.as('attached')])
    .select('thread')
    .where('owner.token_id', 'in', familyOf(tokenId))
    .where('live', '=', true)
    .where('removed_at', 'is', null)
    .where(sql<boolean>`labels @> ${json(actor.selector)}::jsonb`)
    .orderBy(sql`status <> 'active', owner.host, owner.id`)
    .limit(MAX_NAMED + 1)
    .execute();
  return rows.map((row) => ({
    ref: formatRef(row.host, row.id),
    status: sessionState(JSON.parse(row.thread), undefined, { reachable: row.attached }).status,
    owner: { name: row.name, tokenId: row.token_id ?? undefined },
    stopped: false,
  }));
}

/** Resolves with what went wrong, if anything did. */
async function stop(rpc: InnerRpc, ref: string): Promise<string | undefined> {
  const done = new AbortController();
  return Promise.race([
    rpc.call('thread/shutdown', { ref }).then(() => undefined, explain),
    pause(STOP_MS, done.signal).then(() => `Its host did not answer in ${STOP_MS / 1000} s.`),
  ]).finally(() => done.abort());
}

/** The caller has checked that the actor manages the token. Each stop is the actor's own act. */
export async function sessionsOfToken(
  { db, relay }: SessionServices,
  actor: Actor,
  tokenId: string,
  { stopSessions = false }: { stopSessions?: boolean },
): Promise<Pick<RevokedToken, 'sessions' | 'hasMoreSessions'>> {
  const found = await liveSessionsOf(db, actor, tokenId);
  const [named, hasMoreSessions] = [
    found.slice(0, MAX_NAMED),
    found.length > MAX_NAMED || undefined,
  ];
  if (!stopSessions) return { sessions: named, hasMoreSessions };

  const deadline = performance.now() + ALL_STOPS_MS;
  const sessions = await mapConcurrently(named, STOPS_AT_ONCE, async (session) => {
    const error =
      performance.now() < deadline
        ? await stop(new InnerRpc(relay, actor), session.ref)
        : 'Time ran out before it was tried.';
    return { ...session, stopped: error === undefined, error };
  });
  return { sessions, hasMoreSessions };
}

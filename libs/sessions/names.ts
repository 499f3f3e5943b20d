// The short ways to say which session is meant: its name, or the start of its id.
import { sql } from 'kysely';
import { type Actor, hasScope, requireScope } from '#api/actor';
import { DroverError, hasCode } from '#api/error';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, isWholeRef, parseRef } from '#appwire/refs';
import { DELETED } from '#directory/session-table';
import type { Db } from '#store/database';
import { json, storable } from '#store/values';
import type { SessionServices } from './sessions.ts';

const MAX_SHOWN = 5;
const BY_PREFIX = 3;

/** Without a minimum, the name `db` of a deleted session would soon match another whose id begins with `db`. */
export const MIN_PREFIX = { usual: 4, toDelete: 6 };

interface Matches {
  refs: string[];
  isByPrefix: boolean;
}

/** The refs that fit best: by their whole id, else by their name, else by the start of their id. */
async function bestMatches(db: Db, actor: Actor, given: string, host: string): Promise<Matches> {
  const whole = storable(given);
  const rest = whole.slice(whole.indexOf(':') + 1);
  const onHost = sql`(${!whole.includes(':')} or sessions.host = ${storable(host)})`;
  // A title is the name or else the first prompt, and only a name may stand for a session.
  const isNamed = (name: string): unknown =>
    sql`(title = ${name} and strpos(thread, ${`"name":${JSON.stringify(name)}`}) > 0)`;
  // A deleted session's id must not lead to another whose id begins with it.
  const rank = sql<number>`case
    when ${onHost} and sessions.id = ${rest} then 1
    when subagent or status = ${DELETED} then null
    when ${isNamed(whole)} or (${onHost} and ${isNamed(rest)}) then 2
    when ${onHost} and ${rest !== ''} and starts_with(sessions.id, ${rest}) then ${sql.lit(BY_PREFIX)} end`;
  const rows = await db
    .selectFrom('sessions')
    .innerJoin('hosts', (join) =>
      join
        .onRef('hosts.name', '=', 'sessions.host')
        .onRef('hosts.incarnation_id', '=', 'sessions.incarnation_id'),
    )
    .select(['sessions.host', 'sessions.id', rank.as('rank')])
    .where('removed_at', 'is', null)
    .where(sql<boolean>`labels @> ${json(actor.selector)}::jsonb`)
    .where(rank, 'is not', null)
    .orderBy('rank')
    .orderBy('updated_sec', 'desc')
    .limit(MAX_SHOWN + 1)
    .execute();
  const best = rows.filter((row) => row.rank === rows[0]?.rank);
  return {
    refs: best.map((row) => formatRef(row.host, row.id)),
    isByPrefix: rows[0]?.rank === BY_PREFIX,
  };
}

/**
 * The ref of the one session that `given` means among those that the actor can list. What has the
 * form of a ref and matches nothing is left for its host to judge, since the table may be behind.
 */
export async function resolveSession(
  { db, hostCache }: SessionServices,
  actor: Actor,
  given: string,
  minPrefix: number = MIN_PREFIX.usual,
): Promise<string> {
  const isRef = parseRef(given) !== undefined;
  if (actor.share || isWholeRef(given) || (isRef && !hasScope(actor, 'read'))) return given;
  requireScope(actor, 'read');
  const [source = ''] = given.split(':', 1);
  const isLocal = isRef && source === LOCAL_SOURCE;
  const host = isLocal ? (await hostCache.requireDefault(actor)).name : source;
  const { refs, isByPrefix } = await bestMatches(db, actor, given, host).catch((error: unknown) => {
    if (isRef && hasCode(error, 'store_unavailable')) return { refs: [], isByPrefix: false };
    throw error;
  });
  const [only = isRef ? given : undefined, another] = refs;
  const quoted = JSON.stringify(given);
  if (only === undefined) {
    const message = `No session is named ${quoted} or has an id that begins so.`;
    throw new DroverError('not_found', message, '`drover session list` shows each as HOST:ID.');
  }
  if (another === undefined) {
    if (!isByPrefix || given.length - given.indexOf(':') - 1 >= minPrefix) return only;
    const message = `No session is named ${quoted}, and it is too little of an id to mean ${only}.`;
    throw new DroverError('not_found', message, `Give at least ${minPrefix} characters of the id.`);
  }
  const candidates = refs.slice(0, MAX_SHOWN);
  const list = candidates.join(', ') + (refs.length > MAX_SHOWN ? ' and more' : '');
  const message = `${quoted} could mean several sessions: ${list}.`;
  throw new DroverError('conflict', message, 'Give one of them as HOST:ID.', { candidates });
}

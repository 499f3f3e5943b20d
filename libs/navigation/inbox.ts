import { sql } from 'kysely';
import { Type } from 'typebox';
import { type Actor, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import type { InboxPage, InboxQuery, SessionCounts } from '#api/inbox';
import { MAX_PAGE } from '#api/pages';
import { requireSources } from '#directory/session-list';
import type { Db } from '#store/database';
import { Urgency } from './classify.ts';
import { decodeCursor, encodeCursor } from './cursor.ts';
import { refOf } from './keys.ts';
import { isVisibleTo } from './views.ts';

const Place = Type.Tuple([
  Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER }),
  Type.String(),
  Type.String(),
  Type.String(),
]);

/** The stored counts leave out a lost or failed turn whose session is not live with an error. */
const NEEDS_YOU = sql<number>`needs_you + errors + (
  select count(distinct id) from inbox_items item join navigation_rows using (host, id)
  where host = navigation_hosts.name and online and need ->> 'kind' = 'error' and tier is not null
    and (urgency is null or urgency > ${Urgency.warns}))`;

/** What needs a person, oldest first. It asks no host. */
export async function listInbox(db: Db, actor: Actor, asked: InboxQuery): Promise<InboxPage> {
  requireScope(actor, 'read');
  const { kind, host, cursor, limit = MAX_PAGE } = asked;
  const place = sql`since_ms, item.host, item.id, key`;
  let query = db
    .selectFrom('inbox_items as item')
    .innerJoin('navigation_hosts', 'name', 'item.host')
    .innerJoin('navigation_rows as session', (join) =>
      join.onRef('session.host', '=', 'item.host').onRef('session.id', '=', 'item.id'),
    )
    .select(['item.host', 'item.id', 'key', 'since_ms', 'need', 'online', 'value'])
    .where(isVisibleTo(actor.selector))
    .orderBy(place)
    .limit(limit + 1);
  if (host !== undefined) {
    await requireSources(db, actor, [host]);
    query = query.where('item.host', '=', host);
  }
  if (kind) query = query.where(sql`need ->> 'kind'`, '=', kind);
  if (cursor)
    query = query.where(sql<boolean>`(${place}) > (${sql.join(decodeCursor(Place, cursor))})`);

  const rows = await query.execute();
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit).map((row) => ({
      ref: refOf(row),
      host: row.host,
      title: row.value.title,
      project: row.value.project,
      since: timestamp(new Date(row.since_ms)),
      reachable: row.online,
      ...row.need,
    })),
    nextCursor: last && encodeCursor([last.since_ms, last.host, last.id, last.key]),
  };
}

export async function countSessions(db: Db, actor: Actor): Promise<SessionCounts> {
  requireScope(actor, 'read');
  const hosts = await db
    .selectFrom('navigation_hosts')
    .select(['name as host', 'live', 'working', NEEDS_YOU.as('needsYou')])
    .where(isVisibleTo(actor.selector))
    .orderBy('name')
    .execute();
  return { hosts };
}

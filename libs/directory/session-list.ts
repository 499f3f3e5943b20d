import { type RawBuilder, sql } from 'kysely';
import { type Static, Type } from 'typebox';
import { type Actor, canSee, requireScope } from '#api/actor';
import { parse, timestamp } from '#api/common';
import { invalidRequest } from '#api/error';
import type { SessionOwner, SessionState } from '#api/sessions';
import { hostNotFound, IS_ATTACHED } from '#hosts/hosts';
import type { Db } from '#store/database';
import { json, storable } from '#store/values';
import { OWNER } from './session-owners.ts';
import { HARVESTED_TURN, sessionState, UNKNOWN } from './session-state.ts';
import { DELETED } from './session-table.ts';

const DEFAULT_LIMIT = 500;
const MAX_LIMIT = 1000;

/** As `sessionState` gives it. */
const STATUS = sql<string>`case when status = 'active' and not (${IS_ATTACHED}) then ${UNKNOWN} else status end`;

const Name = Type.String({ maxLength: 256 });
const Seconds = Type.Integer({
  minimum: Number.MIN_SAFE_INTEGER,
  maximum: Number.MAX_SAFE_INTEGER,
});

export const SessionQuery = Type.Object({
  cursor: Type.Optional(Type.String({ maxLength: 16_384 })),
  limit: Type.Optional(Type.Integer({ minimum: 0 })),
  sortKey: Type.Optional(Name),
  sortDirection: Type.Optional(Name),
  searchTerm: Type.Optional(Type.String({ maxLength: 1024 })),
  statuses: Type.Optional(Type.Array(Name, { maxItems: 64 })),
  sourceIds: Type.Optional(Type.Array(Name, { maxItems: 10_000 })),
  includeSubagents: Type.Optional(Type.Boolean()),
});
export type SessionQuery = Static<typeof SessionQuery>;

/** The sort order that the cursor is for, then the last row's position in it. */
const Cursor = Type.Tuple([Name, Seconds, Seconds, Type.String(), Name, Name]);

export interface ListedSession {
  host: string;
  id: string;
  /** As the host sent it, with its refs not yet rewritten. */
  thread: unknown;
  features: Record<string, boolean>;
  /** Set when the host is not attached: when this row was last known to be true. */
  staleSince?: string;
  state: SessionState;
  owner?: SessionOwner;
}

function orderOf({ sortKey, sortDirection }: SessionQuery): {
  name: string;
  times: RawBuilder<number>[];
} {
  const key = (sortKey || 'updatedAt').toLowerCase().replace(/_?at$/, '');
  const direction = (sortDirection || 'desc').toLowerCase();
  if (key !== 'updated' && key !== 'created')
    throw invalidRequest('sortKey must be updatedAt or createdAt.');
  if (direction !== 'asc' && direction !== 'desc')
    throw invalidRequest('sortDirection must be asc or desc.');
  // Negated for newest first, so that one row comparison resumes any order.
  const sign = sql.raw(direction === 'desc' ? '-' : '');
  const columns =
    key === 'updated' ? ['updated_sec', 'created_sec'] : ['created_sec', 'created_sec'];
  return {
    name: `${key} ${direction}`,
    times: columns.map((column) => sql`${sign}${sql.ref(column)}`),
  };
}

function decodeCursor(cursor: string, order: string): unknown[] {
  try {
    const decoded: unknown = JSON.parse(Buffer.from(cursor, 'base64url').toString());
    const [cursorOrder, first, second, ...names] = parse(Cursor, 'cursor', decoded);
    if (cursorOrder === order) return [first, second, ...names.map(storable)];
  } catch {
    // Reported below, like a cursor of another order.
  }
  throw invalidRequest(
    'The cursor is malformed, or belongs to another order.',
    'List again without it.',
  );
}

/** A misspelt name must be an error, not look like a host without sessions. */
export async function requireSources(db: Db, actor: Actor, names: string[]): Promise<void> {
  if (names.length === 0) return;
  const hosts = await db
    .selectFrom('hosts')
    .select(['name', 'labels'])
    .where('name', 'in', names.map(storable))
    .execute();
  const known = new Set(
    hosts.filter(({ labels }) => canSee(actor, labels)).map(({ name }) => name),
  );
  const unknown = names.find((name) => !known.has(name));
  if (unknown !== undefined) throw hostNotFound(unknown);
}

/** Reads the session table and asks no host. A removed host's rows appear only when it is named. */
export async function listSessions(
  db: Db,
  actor: Actor,
  request: SessionQuery,
): Promise<{ sessions: ListedSession[]; nextCursor?: string }> {
  requireScope(actor, 'read');
  const order = orderOf(request);
  const place = sql.join([...order.times, sql.ref('title'), sql.ref('host'), sql.ref('id')]);
  const limit = Math.min(request.limit || DEFAULT_LIMIT, MAX_LIMIT);
  const { sourceIds, statuses, cursor } = request;
  const term = storable(request.searchTerm?.trim().toLowerCase() ?? '');

  await requireSources(db, actor, sourceIds ?? []);
  let query = db
    .selectFrom('sessions')
    .innerJoin('hosts', (join) =>
      join
        .onRef('hosts.name', '=', 'sessions.host')
        .onRef('hosts.incarnation_id', '=', 'sessions.incarnation_id'),
    )
    .select(['host', 'id', 'thread', 'facts', IS_ATTACHED.as('attached')])
    .select([OWNER.as('owner'), HARVESTED_TURN.as('harvested')])
    .select(sql<Date>`greatest(seen_at, last_seen_at)`.as('known_at'))
    .select(sql<unknown[]>`json_build_array(${place})`.as('place'))
    .where(sql<boolean>`labels @> ${json(actor.selector)}::jsonb`)
    .where('status', '<>', DELETED)
    .orderBy(place)
    .limit(limit + 1);
  query = sourceIds?.length
    ? query.where('host', 'in', sourceIds.map(storable))
    : query.where('removed_at', 'is', null);
  if (statuses?.length)
    query = query.where(
      STATUS,
      'in',
      statuses.map((status) => storable(status.toLowerCase())),
    );
  if (!request.includeSubagents) query = query.where('subagent', '=', false);
  if (term) query = query.where(sql<boolean>`strpos(search, ${term}) > 0`);
  if (cursor)
    query = query.where(sql<boolean>`(${place}) > (${sql.join(decodeCursor(cursor, order.name))})`);

  const rows = await query.execute();
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    sessions: rows.slice(0, limit).map((row) => {
      const thread: unknown = JSON.parse(row.thread);
      return {
        host: row.host,
        id: row.id,
        thread,
        state: sessionState(thread, row.harvested, { reachable: row.attached }),
        owner: row.owner ?? undefined,
        features: row.facts.features ?? {},
        staleSince: row.attached ? undefined : timestamp(row.known_at),
      };
    }),
    nextCursor:
      last && Buffer.from(JSON.stringify([order.name, ...last.place])).toString('base64url'),
  };
}

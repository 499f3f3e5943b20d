import { type Insertable, sql } from 'kysely';
import { maskFrame } from '#appwire/masked-frame';
import type { Masker } from '#appwire/masker';
import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { isLive, type Thread } from '#appwire/threads';
import { finish } from '#appwire/work';
import type { CachedHost } from '#connections/host-cache';
import type { Db } from '#store/database';
import type { Database } from '#store/schema';
import { type Moment, NOW, storable } from '#store/values';
import { withListFields } from './list-fields.ts';

const MAX_ROW_CHARS = 64 * 1024;
export const MAX_ID_CHARS = 256;
const INSERT_BATCH = 500;

/** The status of a row that only marks a deletion. */
export const DELETED = 'deleted';

export type SessionHost = Pick<CachedHost, 'name' | 'incarnation_id'>;
type Row = Omit<Insertable<Database['sessions']>, 'seen_at'>;

/** The id in a thread's ref, if the thread is the host's own. */
export function localIdOf(thread: unknown): string | undefined {
  const ref = isObject(thread) && isObject(thread.evener) ? parseRef(thread.evener.ref) : undefined;
  return ref?.source === LOCAL_SOURCE && ref.id.length <= MAX_ID_CHARS ? ref.id : undefined;
}

function text(value: unknown): string {
  return typeof value === 'string' ? storable(value.slice(0, 1024)) : '';
}

function seconds(value: unknown): number {
  return Number.isSafeInteger(value) ? (value as number) : 0;
}

export function toRow(host: SessionHost, given: unknown): Row[] {
  const id = localIdOf(given);
  if (id === undefined) return [];
  const { turns: _turns, ...thread } = given as Thread & { projectPath?: unknown };
  const { name, preview, sessionId, cwd, projectPath, modelProvider } = thread;
  let encoded = JSON.stringify(thread);
  if (encoded.length > MAX_ROW_CHARS) {
    const evener = { ...thread.evener, diagnostics: undefined, lastMessage: undefined };
    encoded = JSON.stringify({ ...thread, preview: text(preview), evener });
  }
  if (encoded.length > MAX_ROW_CHARS) return [];
  const status = text(isObject(thread.status) ? thread.status.type : '');
  const searchable = [id, thread.id, sessionId, name, preview, cwd, projectPath, modelProvider];
  return [
    {
      host: host.name,
      id,
      incarnation_id: host.incarnation_id,
      thread: encoded,
      status: status.toLowerCase(),
      live: isLive(status),
      subagent: (thread.evener as { kind?: unknown }).kind === 'subagent',
      created_sec: seconds(thread.createdAt),
      updated_sec: seconds(thread.updatedAt),
      title: text(name) || text(preview) || text(sessionId),
      search: searchable.map(text).join('\n').toLowerCase(),
    },
  ];
}

/**
 * Saves what a host reported about these sessions. `askedAt` is taken before the request, so a slow answer never
 * overwrites a later one.
 */
export async function upsert(db: Db, rows: Row[], askedAt: Moment | undefined): Promise<void> {
  const seen_at = askedAt ? sql<Date>`${askedAt}::timestamptz` : NOW;
  for (let start = 0; start < rows.length; start += INSERT_BATCH) {
    const batch = rows.slice(start, start + INSERT_BATCH).map((row) => ({ ...row, seen_at }));
    const columns = Object.keys(batch[0] ?? {}).map((name) => [name, sql.ref(`excluded.${name}`)]);
    await db
      .insertInto('sessions')
      .values(batch)
      .onConflict((conflict) =>
        conflict
          .columns(['host', 'id'])
          .doUpdateSet(Object.fromEntries(columns))
          .whereRef('sessions.seen_at', '<=', 'excluded.seen_at'),
      )
      .execute();
  }
}

/** Saves a thread from a read or a notification. Returns it with the fields that earlier lists added. */
export async function saveSession(
  db: Db,
  host: SessionHost,
  given: unknown,
  askedAt?: Moment,
): Promise<JsonObject | undefined> {
  const id = localIdOf(given);
  if (id === undefined) return undefined;
  const stored = await db
    .selectFrom('sessions')
    .select('thread')
    .where((row) => row.and({ host: host.name, id, incarnation_id: host.incarnation_id }))
    .executeTakeFirst();
  const thread = withListFields(given as JsonObject, stored && JSON.parse(stored.thread));
  await upsert(db, toRow(host, thread), askedAt);
  return thread;
}

/** Masks a stored row, unless a host has replaced it meanwhile. True if that changed it. */
export async function maskSavedSession(
  db: Db,
  masker: Masker,
  saved: Pick<Row, 'host' | 'id' | 'incarnation_id' | 'thread'>,
): Promise<boolean> {
  const masked = finish(maskFrame(masker, Buffer.from(saved.thread))).toString();
  const [row] = toRow(
    { name: saved.host, incarnation_id: saved.incarnation_id },
    JSON.parse(masked),
  );
  if (!row || row.thread === saved.thread) return false;
  const { thread, title, search } = row;
  await db
    .updateTable('sessions')
    .set({ thread, title, search })
    .where((columns) => columns.and(saved))
    .execute();
  return true;
}

/**
 * Leaves a marker, because an answer from before the deletion may still arrive and would bring the row back. The marker
 * is dated so that the next listing removes it.
 */
export function forgetSession(db: Db, host: SessionHost, id: string): Promise<void> {
  const marker = {
    evener: { ref: formatRef(LOCAL_SOURCE, id) },
    status: { type: DELETED },
    updatedAt: Number.MAX_SAFE_INTEGER,
  };
  return upsert(
    db,
    toRow(host, marker).map((row) => ({ ...row, live: false })),
    undefined,
  );
}

export async function pruneSessions(db: Db, perHost: number): Promise<void> {
  await sql`delete from sessions where not live and (host, id) in (select host, id from (
    select host, id, row_number() over (partition by host order by updated_sec desc) as position
    from sessions where host in (select host from sessions group by host having count(*) > ${perHost})
  ) ranked where position > ${perHost})`.execute(db);
  await sql`delete from sessions where not exists (select from hosts
    where hosts.name = sessions.host and hosts.incarnation_id = sessions.incarnation_id)`.execute(
    db,
  );
}

// Writes the search tables. Their rows go with a session's row, by a foreign key.
import { sql } from 'kysely';
import { isObject } from '#appwire/protocol';
import { type Db, transact, type Tx } from '#store/database';
import { json } from '#store/values';
import { type Harvest, MAX_MESSAGES, MAX_SESSION_CHARS, type Progress } from './harvest-read.ts';
import { saveHarvestedTurn } from './harvested-turn.ts';
import { DELETED } from './session-table.ts';
import { vectorOf } from './words.ts';

const PURGE_BATCH = 10_000;

export interface IndexedSession extends Progress {
  host: string;
  id: string;
  hasText: boolean;
  isLive: boolean;
  isActive: boolean;
  /** The stamp of the session as it is now, and as it was when its history was last read. */
  stamp: string;
  readStamp: string;
}

/** Stored in place of a stamp when the session was idle but its history still had an unfinished turn. */
export function unsettled(stamp: string): string {
  return `unsettled ${stamp}`;
}

/** A value that changes when a turn may have ended. The time alone would miss two turns in one second. */
function stampOf(threadText: string, status: string): string {
  const { id, updatedAt, evener } = JSON.parse(threadText) as Record<string, unknown>;
  const { turnCount, activeTurnId } = isObject(evener) ? evener : {};
  const marks = [id, turnCount, activeTurnId, status === 'active' ? 'active' : updatedAt];
  return JSON.stringify(marks.map((mark) => JSON.stringify(mark)?.slice(0, 100)));
}

/** Indexes these sessions' titles and other details, and returns how far each history has been read. */
export async function indexSessions(
  db: Db,
  host: string,
  ids: string[],
): Promise<IndexedSession[]> {
  const rows = await db
    .selectFrom('sessions')
    .leftJoin('search_sessions as indexed', (join) =>
      join.onRef('indexed.host', '=', 'sessions.host').onRef('indexed.id', '=', 'sessions.id'),
    )
    .select(['sessions.id', 'thread', 'status', 'live', 'search', 'words_digest'])
    .select(['stamp', 'transcript', 'through_entry', 'has_text'])
    .select(sql<string>`md5(search)`.as('digest'))
    .where('sessions.host', '=', host)
    .where('sessions.id', '=', sql<string>`any(${ids})`)
    .where('status', '<>', DELETED)
    .execute();

  const changed = rows
    .filter((row) => row.digest !== row.words_digest)
    // The last line is the model, whose name would match half the fleet.
    .map(({ id, digest, search }) => ({
      id,
      digest,
      words: vectorOf(search.replace(/\n.*$/, '')),
    }));
  if (changed.length > 0) {
    // Waiting for a locked row could deadlock. A skipped row is indexed after its writer commits.
    await sql`insert into search_sessions (host, id, words, words_digest)
      select host, id, words::tsvector, digest
      from jsonb_to_recordset(${json(changed)}::jsonb) as given (id text, digest text, words text)
      join sessions using (id) where host = ${host} order by id
      for key share of sessions skip locked
      on conflict (host, id) do update
        set words = excluded.words, words_digest = excluded.words_digest`.execute(db);
  }
  return rows.map((row) => ({
    host,
    id: row.id,
    isLive: row.live,
    isActive: row.status === 'active',
    stamp: stampOf(row.thread, row.status),
    readStamp: row.stamp ?? '',
    transcript: row.transcript ?? '',
    throughEntry: row.through_entry ?? 0,
    hasText: row.has_text ?? false,
  }));
}

async function addMessages(
  tx: Tx,
  { host, id }: IndexedSession,
  messages: object[],
): Promise<void> {
  await sql`insert into search_messages (host, id, entry, item, transcript_key, chars, words, text)
    select ${host}, ${id}, entry, item, "transcriptKey", length(text), words::tsvector, text
    from jsonb_to_recordset(${json(messages)}::jsonb)
      as given (entry bigint, item bigint, "transcriptKey" text, words text, text text)
    on conflict do nothing`.execute(tx);
  await sql`delete from search_messages where host = ${host} and id = ${id} and (entry, item) <= (
    select entry, item from (
      select entry, item, row_number() over newest as messages, sum(chars) over newest as chars
      from search_messages where host = ${host} and id = ${id}
      window newest as (order by entry desc, item desc)
    ) kept where messages > ${MAX_MESSAGES} or chars > ${MAX_SESSION_CHARS}
    order by entry desc, item desc limit 1)`.execute(tx);
}

/**
 * Commits a harvest, its progress and whatever `alongside` writes, or none of them. False if the stored progress has
 * changed since the harvest began, as when two watchers overlap.
 */
export function saveHarvest(
  db: Db,
  session: IndexedSession,
  harvest: Harvest,
  options: { keepsText: boolean; alongside: (tx: Tx) => Promise<void> },
): Promise<boolean> {
  const { host, id } = session;
  const { keepsText, alongside } = options;
  const kept = keepsText ? harvest.messages : [];
  const messages = kept.map((message) => ({ ...message, words: vectorOf(message.text) }));
  const isUnsettled = harvest.hasOpenTurn && session.isLive && !session.isActive;
  return transact(db, async (tx) => {
    const { numUpdatedRows } = await tx
      .updateTable('search_sessions')
      .set({
        stamp: isUnsettled ? unsettled(session.stamp) : session.stamp,
        transcript: harvest.transcript,
        through_entry: harvest.throughEntry,
        has_text: keepsText,
      })
      .where((row) =>
        row.and({
          host,
          id,
          transcript: session.transcript,
          through_entry: session.throughEntry,
          has_text: session.hasText,
        }),
      )
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) return false;
    if (!harvest.continues) {
      await tx
        .deleteFrom('search_messages')
        .where('host', '=', host)
        .where('id', '=', id)
        .execute();
    }
    if (messages.length > 0) await addMessages(tx, session, messages);
    await saveHarvestedTurn(tx, session, harvest.lastTurn);
    await alongside(tx);
    return true;
  });
}

/** Removes some of the copied text. */
export async function purgeMessages(db: Db): Promise<void> {
  await sql`
    with some_text as (select host, id, entry, item from search_messages limit ${PURGE_BATCH}),
    marked as (
      update search_sessions set has_text = false where (host, id) in (
        select host, id from search_sessions where (host, id) in (select host, id from some_text)
        for no key update skip locked)
      returning host, id)
    delete from search_messages where (host, id, entry, item) in (
      select host, id, entry, item from some_text join marked using (host, id))`.execute(db);
}

/** Deletes a deleted session's text now, although its marker stays in the session table for a while. */
export async function forgetIndexed(db: Db, host: string, ids: string[]): Promise<void> {
  await db
    .deleteFrom('search_sessions')
    .where('host', '=', host)
    .where('id', '=', sql<string>`any(${ids})`)
    .execute();
}

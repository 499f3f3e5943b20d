// Masks a key in the text that was copied from hosts before the key entered the vault.
import { sql } from 'kysely';
import type { Masker } from '#appwire/masker';
import type { Db } from '#store/database';
import { fromNow, type Moment, NOW } from '#store/values';
import type { Timer } from '#work/worker';
import type { DirectoryContext } from './context.ts';
import { indexSessions } from './search-index.ts';
import { maskSavedSession } from './session-table.ts';
import { vectorOf } from './words.ts';

const SESSIONS_AT_ONCE = 50;
/** If a replica dies while it scrubs, another starts over after this long. */
const CLAIM_MS = 10 * 60_000;
/** A replica may still store a key until it has heard of it, so a last pass runs this many leases later. */
const SETTLE_LEASES = 3;

interface SessionKey {
  host: string;
  id: string;
}

/** Postgres finds the rows that hold a key's first bytes, so only those are sent here. */
function mayHoldKey(masker: Masker, column: string) {
  return sql<boolean>`exists (select from unnest(${masker.heads}::bytea[]) as head
    where position(head in convert_to(${sql.ref(column)}, 'UTF8')) > 0)`;
}

function isAmong(sessions: SessionKey[]) {
  const [hosts, ids] = [sessions.map(({ host }) => host), sessions.map(({ id }) => id)];
  return sql<boolean>`(host, id) in (select * from unnest(${hosts}::text[], ${ids}::text[]))`;
}

async function scrubMessages(db: Db, masker: Masker, sessions: SessionKey[]): Promise<void> {
  const suspects = await db
    .selectFrom('search_messages')
    .select(['host', 'id', 'entry', 'item', 'text'])
    .where(isAmong(sessions))
    .where(mayHoldKey(masker, 'text'))
    .execute();
  for (const message of suspects) {
    const text = masker.excerpt(message.text);
    if (text === message.text) continue;
    await db
      .updateTable('search_messages')
      .set({ text, chars: text.length, words: vectorOf(text) })
      .where((row) => row.and(message))
      .execute();
  }
}

async function scrubRows(db: Db, masker: Masker, sessions: SessionKey[]): Promise<void> {
  const suspects = await db
    .selectFrom('sessions')
    .select(['host', 'id', 'incarnation_id', 'thread'])
    .where(isAmong(sessions))
    .where(mayHoldKey(masker, 'thread'))
    .execute();
  for (const row of suspects) {
    if (await maskSavedSession(db, masker, row)) await indexSessions(db, row.host, [row.id]);
  }
}

/** False if it was stopped before the end. */
async function scrubAll(db: Db, masker: Masker, stopping: AbortSignal): Promise<boolean> {
  for (let last: SessionKey = { host: '', id: '' }; !stopping.aborted;) {
    const sessions = await db
      .selectFrom('sessions')
      .select(['host', 'id'])
      .where(sql<boolean>`(host, id) > (${last.host}, ${last.id})`)
      .orderBy('host')
      .orderBy('id')
      .limit(SESSIONS_AT_ONCE)
      .execute();
    if (sessions.length === 0) return true;
    await scrubRows(db, masker, sessions);
    await scrubMessages(db, masker, sessions);
    last = sessions.at(-1)!;
  }
  return false;
}

async function scrubCopiedText(
  { db, masker, timing }: DirectoryContext,
  stopping: AbortSignal,
): Promise<void> {
  const settledAt = sql`(select max(updated_at) from credentials)
    + ${timing.leaseMs * SETTLE_LEASES} * interval '1 millisecond'`;
  const claim = await db
    .updateTable('installation')
    .set({ scrub_due_at: fromNow(CLAIM_MS) })
    .where('scrub_due_at', '<=', NOW)
    .returning([
      sql<Moment>`scrub_due_at::text`.as('until'),
      sql<Date | null>`case when ${settledAt} > ${NOW} then ${settledAt} end`.as('lastPassAt'),
    ])
    .executeTakeFirst();
  if (!claim) return;
  let isDone = false;
  try {
    await masker.refresh();
    isDone = await scrubAll(db, masker.current, stopping);
  } finally {
    // A key that was set meanwhile has replaced the claim, and gets a pass of its own.
    await db
      .updateTable('installation')
      .set({ scrub_due_at: isDone ? claim.lastPassAt : NOW })
      .where('scrub_due_at', '=', sql<Date>`${claim.until}::timestamptz`)
      .execute();
  }
}

/** Runs once a key has been set since the last scrub. */
export function scrubTimer(context: DirectoryContext): Timer {
  const when = sql<boolean>`(select scrub_due_at <= ${NOW} from installation)`;
  return { name: 'copied keys', when, run: (draining) => scrubCopiedText(context, draining) };
}

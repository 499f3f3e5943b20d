import { sql } from 'kysely';
import { SYSTEM } from '#api/actor';
import type { Need } from '#api/inbox';
import { recordEvent } from '#events/log';
import type { Tx } from '#store/database';
import { json, NOW } from '#store/values';
import { keyTable, refOf, type SessionKey } from './keys.ts';
import type { ThreadFacts } from './thread-facts.ts';

const MAX_DISMISSED = 64;

export interface InboxSession extends SessionKey {
  /** Absent if the session is gone, or was archived because of its age. */
  facts: ThreadFacts | undefined;
  archived: boolean | null;
  dismissed: string[] | null;
}

interface Item extends SessionKey {
  key: string;
  need: Need;
}

const idOf = (item: Item): string => `${refOf(item)} ${item.key}`;

/** The event leaves the text out: a command may hold a secret, and events are kept for long. */
function eventData(item: Item): object {
  const { kind, escalationId, outcome, turnId } = item.need;
  return { ref: refOf(item), kind, escalationId, outcome, turnId };
}

/** For a session that is being archived. What it needs later comes to the inbox as usual. */
export async function dismissItems(tx: Tx, { host, id }: SessionKey): Promise<void> {
  await sql`update session_marks set dismissed = (array(
      select key from inbox_items where (host, id) = (${host}, ${id})) || dismissed)[:${sql.lit(MAX_DISMISSED)}]
    where (host, id) = (${host}, ${id})`.execute(tx);
}

/** If an archive mark does not list what was dismissed, only approvals stay in the inbox. */
function needsOf({ facts, archived, dismissed }: InboxSession): [string, Need][] {
  return [...(facts?.needs ?? [])].filter(
    ([key, { kind }]) => !archived || (dismissed ? !dismissed.includes(key) : kind === 'approval'),
  );
}

/** Uses what hosts last reported, so a host that goes offline and comes back raises no alerts again. */
export async function updateInbox(tx: Tx, sessions: InboxSession[]): Promise<void> {
  const wanted = sessions.flatMap((session) =>
    needsOf(session).map(([key, need]) => {
      const { host, id, facts } = session;
      const isTurnEnd = need.kind !== 'approval' && need.outcome !== 'lost';
      const since_ms = (isTurnEnd && facts?.turnEndedMs) || undefined;
      return { host, id, key, need, since_ms };
    }),
  );
  const { rows: stored } = await sql<Item & { since_ms: number }>`delete from inbox_items
    where (host, id) in ${keyTable(sessions)} returning *`.execute(tx);
  const since = new Map(stored.map((item) => [idOf(item), item.since_ms]));
  if (wanted.length > 0) {
    const kept = wanted.map((item) => ({
      ...item,
      since_ms: since.get(idOf(item)) ?? item.since_ms,
    }));
    await sql`insert into inbox_items (host, id, key, need, since_ms)
      select host, id, key, need, least(since_ms, (extract(epoch from ${NOW}) * 1000)::bigint)
      from jsonb_populate_recordset(null::inbox_items, ${json(kept)})`.execute(tx);
  }

  const stillWanted = new Set(wanted.map(idOf));
  for (const item of stored.filter((each) => !stillWanted.has(idOf(each))))
    await recordEvent(tx, SYSTEM, {
      type: 'inbox.cleared',
      host: item.host,
      data: eventData(item),
    });
  for (const item of wanted.filter((each) => !since.has(idOf(each)))) {
    const type = `inbox.${item.need.kind}` as const;
    await recordEvent(tx, SYSTEM, { type, host: item.host, data: eventData(item) });
  }
}

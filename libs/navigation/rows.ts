// Brings navigation's rows in line with the session table.
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import type { JsonObject } from '#appwire/protocol';
import { HARVESTED_TURN } from '#directory/session-state';
import { DELETED } from '#directory/session-table';
import type { Tx } from '#store/database';
import { json, NOW } from '#store/values';
import { type Circumstances, type Row, rowOf, Urgency } from './classify.ts';
import { type InboxSession, updateInbox } from './inbox-items.ts';
import { keyTable, type SessionKey } from './keys.ts';
import { factsOf } from './thread-facts.ts';

export interface RowChange extends SessionKey {
  before: Row | undefined;
  after: Row | undefined;
}

interface Source extends SessionKey, Circumstances {
  before: Row | null;
  thread: string | null;
  harvested: unknown;
  dismissed: string[] | null;
  incarnationId: string;
}

async function loadSources(tx: Tx, keys: SessionKey[]): Promise<Source[]> {
  const { rows } = await sql<Source>`
    select asked.host, asked.id, to_jsonb(stored) as before, sessions.thread,
      ${HARVESTED_TURN} as harvested,
      known.incarnation_id as "incarnationId", known.online, marks.archived, marks.dismissed,
      marks.pin_section_id as "pinSectionId", marks.unread,
      greatest(marks.seen_through_ms,
        (select extract(epoch from marks_since) * 1000 from installation))::bigint as "seenThroughMs",
      ceil(extract(epoch from ${NOW}))::bigint as "nowSec"
    from ${keyTable(keys)} asked
    left join navigation_rows stored on (stored.host, stored.id) = (asked.host, asked.id)
    left join navigation_hosts known on known.name = asked.host
    left join sessions on (sessions.host, sessions.id) = (asked.host, asked.id)
      and sessions.incarnation_id = known.incarnation_id and sessions.status <> ${DELETED}
    left join session_marks marks on (marks.host, marks.id) = (asked.host, asked.id)`.execute(tx);
  return rows;
}

export function isChanged({ before, after }: RowChange): boolean {
  return !isDeepStrictEqual(before, after);
}

async function storeRows(tx: Tx, changes: RowChange[]): Promise<void> {
  const replaced = changes.filter(({ before }) => before);

  const fresh = changes.flatMap(({ after }) => after ?? []);
  if (replaced.length > 0)
    await sql`delete from navigation_rows where (host, id) in ${keyTable(replaced)}`.execute(tx);

  if (fresh.length > 0) {
    await sql`insert into navigation_rows
      select * from jsonb_populate_recordset(null::navigation_rows, ${json(fresh)})`.execute(tx);
  }
}

/** Counted afresh, which costs at most one host's sessions and cannot drift. */
async function recountProjects(tx: Tx, changes: RowChange[]): Promise<void> {
  const rows = changes.flatMap(({ before, after }) => [before ?? [], after ?? []].flat());
  const parts = keyTable(rows.map(({ host, project_key }) => ({ host, id: project_key })));
  await sql`delete from navigation_tallies where (host, project_key) in ${parts}`.execute(tx);
  await sql`insert into navigation_tallies
    (project_key, host, name, dir, current, recent, archived, tests, working, attention, urgency)
    select part.id, part.host, counted.* from ${parts} part, lateral (
      select min(value ->> 'project' collate "C"), min(project_dir collate "C"),
        count(*) filter (where tier = 'current'), count(*) filter (where tier = 'recent'),
        count(*) filter (where tier = 'archived'), count(*) filter (where is_test),
        count(*) filter (where urgency = ${Urgency.works}),
        count(*) filter (where urgency <= ${Urgency.warns}), min(urgency)
      from navigation_rows where host = part.host and project_key = part.id and tier is not null
      having count(*) > 0) counted`.execute(tx);
}

/** Returns each of these sessions as it was and as it is now, whether or not it changed. */
export async function refreshRows(tx: Tx, keys: SessionKey[]): Promise<RowChange[]> {
  const inboxSessions: InboxSession[] = [];
  const refreshed = (await loadSources(tx, keys)).map((source): RowChange => {
    const { host, id, thread, harvested, archived, dismissed } = source;
    const facts =
      thread === null ? undefined : factsOf(host, id, JSON.parse(thread) as JsonObject, harvested);
    const after = facts && rowOf(facts, source.incarnationId, source);
    // A session without a process leaves the inbox when it is archived because of its age.
    const hasLapsed = after?.tier === 'archived' && !after.running && !archived;
    inboxSessions.push({ host, id, facts: hasLapsed ? undefined : facts, archived, dismissed });
    return { host, id, before: source.before ?? undefined, after };
  });
  const changes = refreshed.filter(isChanged);
  if (changes.length > 0) {
    await storeRows(tx, changes);
    await recountProjects(tx, changes);
  }
  if (inboxSessions.length > 0) await updateInbox(tx, inboxSessions);
  return refreshed;
}

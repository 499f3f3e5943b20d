// What a search shows of the sessions that it found.
import { type RawBuilder, sql } from 'kysely';
import type { SessionValue } from '#api/navigation';
import type { SearchHit, SearchResult } from '#api/search';
import type { JsonObject } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import { IS_ATTACHED } from '#hosts/hosts';
import type { Db } from '#store/database';
import { type Found, hasWords } from './search-find.ts';
import { DELETED } from './session-table.ts';
import { snippetOf } from './words.ts';

const HITS_PER_SESSION = 3;
const MAX_SUBAGENT_DEPTH = 8;

/** Describes a host's thread as navigation does, so that a session looks the same in both. */
export type Describe = (
  host: string,
  id: string,
  thread: JsonObject,
) => { value: SessionValue; parentId: string | null; updatedSec: number };

interface Viewpoint {
  describe: Describe;
  nowSec: number;
  /** An ended session that was last active at or before this time counts as archived. */
  oldSec: number;
}

interface Described {
  result: SearchResult;
  parent?: Found;
}

type Hits = Required<Pick<SearchResult, 'hits' | 'hitCount'>>;

function refOf({ host, id }: Found): string {
  return formatRef(host, id);
}

function tableOf(found: Found[]): RawBuilder<unknown> {
  const [hosts, ids] = [found.map(({ host }) => host), found.map(({ id }) => id)];
  return sql`unnest(${hosts}::text[], ${ids}::text[]) as found (host, id)`;
}

function ageOf(seconds: number): string {
  if (seconds < 60) return 'now';
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

async function describeAll(db: Db, found: Found[], viewpoint: Viewpoint): Promise<Described[]> {
  const { rows } = await sql<Found & { thread: string; archived: boolean; online: boolean }>`
    select host, id, thread, ${IS_ATTACHED} as online,
      coalesce(marks.archived, not live and updated_sec <= ${viewpoint.oldSec}) as archived
    from ${tableOf(found)} join sessions using (host, id) join hosts on hosts.name = host
    left join session_marks marks using (host, id) where status <> ${DELETED}`.execute(db);
  return rows.map(({ host, id, thread, archived, online }) => {
    const facts = viewpoint.describe(host, id, JSON.parse(thread) as JsonObject);
    const { ref, title, project, state, updated_at, ask_pending, approval_pending } = facts.value;
    const result = {
      id,
      ref,
      title,
      project,
      state: facts.value.live ? state : 'ended',
      age: ageOf(viewpoint.nowSec - facts.updatedSec),
      host,
      updatedAt: updated_at,
      offline: !online || undefined,
      askPending: ask_pending,
      approvalPending: approval_pending,
      archived: archived || undefined,
    };
    return { result, parent: facts.parentId ? { host, id: facts.parentId } : undefined };
  });
}

export async function readResults(
  db: Db,
  found: Found[],
  viewpoint: Viewpoint,
): Promise<(session: Found) => SearchResult | undefined> {
  const known = new Map<string, Described>();
  let wanted = found;
  for (let depth = 0; wanted.length > 0 && depth <= MAX_SUBAGENT_DEPTH; depth++) {
    const described = await describeAll(db, wanted, viewpoint);
    for (const each of described) known.set(each.result.ref, each);
    wanted = described.flatMap(({ parent }) =>
      parent && !known.has(refOf(parent)) ? [parent] : [],
    );
  }
  return (session) => {
    const own = known.get(refOf(session));
    let top = own;
    for (let depth = 0; top?.parent && depth < MAX_SUBAGENT_DEPTH; depth++) {
      top = known.get(refOf(top.parent));
    }
    if (!own || !top || top === own || top.parent) return own?.result;
    const { id, ref, title, project, state, age } = top.result;
    return { ...own.result, topLevel: { id, ref, title, project, state, age } };
  };
}

export async function readHits(
  db: Db,
  found: Found[],
  words: string[],
): Promise<(session: Found) => Hits | undefined> {
  if (found.length === 0) return () => undefined;
  const { rows } = await sql<
    Found & SearchHit['position'] & { key: string; text: string; count: number }
  >`select found.*, hit.* from ${tableOf(found)}, lateral (
      select entry, item, transcript_key as key, text, count(*) over () as count
      from search_messages where host = found.host and id = found.id and ${hasWords(words)}
      order by entry desc, item desc limit ${HITS_PER_SESSION}
    ) hit order by entry desc, item desc`.execute(db);
  const bySession = new Map<string, Hits>();
  for (const { entry, item, key, text, count, ...session } of rows) {
    const hit = { transcriptKey: key, position: { entry, item }, snippet: snippetOf(text, words) };
    const earlier = bySession.get(refOf(session))?.hits ?? [];
    bySession.set(refOf(session), { hits: [...earlier, hit], hitCount: count });
  }
  return (session) => bySession.get(refOf(session));
}

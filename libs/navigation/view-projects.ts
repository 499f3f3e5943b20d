// Sums the hosts' tallies into the projects of one view.
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import type { Catalog, Manifest, ProjectValue, Tier } from '#api/navigation';
import type { Tx } from '#store/database';
import { batches } from './keys.ts';
import { loadResources, type Revision } from './resources.ts';
import { isVisibleTo, type View } from './views.ts';

export const TIER_PAGE = 50;
const MAX_SOURCES = 65;
const BATCH = 1000;
/** Indexed by `Urgency`. */
const ROLLUP_STATES = ['errored', 'awaiting', 'warning', 'active', 'awaiting', 'idle'];

export interface StoredProject {
  summary: ProjectValue;
  sizes: Record<Tier, number>;
}

interface Sum extends Record<Tier | 'tests' | 'working' | 'attention', number> {
  key: string;
  name: string;
  dir: string;
  urgency: number | null;
  favorite: boolean;
  isMarkedArchived: boolean;
  sources: string[];
}

async function sumProjects(tx: Tx, view: View, keys: string[]): Promise<Sum[]> {
  const { rows } = await sql<Sum>`
    select project_key as key, min(tally.name) as name, min(dir) as dir, min(urgency) as urgency,
      sum(current) as current, sum(recent) as recent, sum(tally.archived) as archived,
      sum(tests) as tests, sum(tally.working) as working, sum(attention) as attention,
      bool_or(favorite is true) as favorite, bool_and(marks.archived is true) as "isMarkedArchived",
      (array_agg(host order by host))[:${sql.lit(MAX_SOURCES)}] as sources
    from navigation_tallies tally
    join navigation_hosts on navigation_hosts.name = tally.host
    left join project_marks marks using (project_key, host)
    where project_key = any(${keys}) and ${isVisibleTo(view.selector)}
    group by project_key`.execute(tx);
  return rows;
}

function projectOf(sum: Sum): { catalog: Catalog; value: StoredProject } {
  const { current, recent, archived } = sum;
  const total = current + recent + archived;
  const isArchived = sum.isMarkedArchived || current + recent === 0;
  const summary: ProjectValue = {
    key: sum.key,
    name: sum.name,
    session_count: total,
    ...(sum.dir && { working_dir: sum.dir }),
    ...(sum.urgency !== null && { rollup_state: ROLLUP_STATES[sum.urgency] }),
    rollup_live: sum.working,
    rollup_attn: sum.attention,
    more_current: Math.max(0, current - TIER_PAGE),
    more_recent: Math.max(0, recent - TIER_PAGE),
    more_archived: archived,
    default_expanded: sum.working + sum.attention > 0,
    is_archived: isArchived,
    favorite: sum.favorite,
    sources: sum.sources,
  };
  const catalog = sum.tests === total ? 'test_runs' : isArchived ? 'archived_projects' : 'projects';
  return { catalog, value: { summary, sizes: { current, recent, archived } } };
}

/** Revises these projects and their catalogs, and updates `counts`. */
export async function reviseProjects(
  tx: Tx,
  view: View,
  revision: Revision,
  keys: string[],
  counts: Manifest['catalogs'],
): Promise<void> {
  for (const batch of batches(keys, BATCH)) {
    const stored = await loadResources<StoredProject | null>(tx, view, 'project', batch);
    const earlier = new Map(stored.map((resource) => [resource.key, resource]));
    const sums = new Map((await sumProjects(tx, view, batch)).map((sum) => [sum.key, sum]));
    for (const key of batch) {
      const [before, sum] = [earlier.get(key), sums.get(key)];
      const after = sum && projectOf(sum);
      if (after) revision.set('project', key, { ...after, sort_name: sum.name.toLowerCase() });
      else if (before?.catalog) revision.set('project', key, { gone: true });

      const isSame = isDeepStrictEqual(before?.value?.summary, after?.value.summary);
      if (isSame && before?.catalog === after?.catalog) continue;
      for (const [catalog, step] of [
        [before?.catalog, -1],
        [after?.catalog, 1],
      ] as const) {
        if (!catalog) continue;
        counts[catalog].count += step;
        revision.set('catalog', catalog);
      }
    }
  }
}

export function projectsOn(tx: Tx, hosts: string[]): Promise<{ host: string; key: string }[]> {
  return tx
    .selectFrom('navigation_tallies')
    .select(['host', 'project_key as key'])
    .where(sql<boolean>`host = any(${hosts})`)
    .execute();
}

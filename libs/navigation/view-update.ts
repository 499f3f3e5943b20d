// Works out what a projection changed for one view, and logs what its clients are to be told.
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import { type Labels, matches } from '#api/actor';
import type { AttentionPayload, Invalidation, Manifest } from '#api/navigation';
import type { Tx } from '#store/database';
import { json } from '#store/values';
import { attentionChanges } from './attention.ts';
import { needsYou } from './classify.ts';
import type { HostChange } from './host-changes.ts';
import { refOf } from './keys.ts';
import { emptyManifest, type KnownHost, withHosts } from './manifest.ts';
import { loadResources, Revision } from './resources.ts';
import { isChanged, type RowChange } from './rows.ts';
import { revisePins } from './view-pins.ts';
import { reviseProjects } from './view-projects.ts';
import { isVisibleTo, type View } from './views.ts';

/** A replica that falls further behind leaves a gap, and its clients reload. */
const LOG_LENGTH = 256;

/** What one projection changed, for the whole fleet. */
export interface Changes {
  /** Every host as it is now, in order of name. */
  hosts: ReadonlyMap<string, KnownHost>;
  changedHosts: ReadonlyMap<string, HostChange>;
  rows: RowChange[];
  /** Projects that changed on a host, apart from its rows. */
  projects: { host: string; key: string }[];
  pinSections: boolean;
}

interface Seen {
  hosts: HostChange[];
  rows: RowChange[];
  projects: Set<string>;
}

/** Leaves out what the selector could see neither before nor after. */
function seenBy(selector: Labels, changes: Changes): Seen {
  const isIn = (host: { labels: Labels } | null | undefined): boolean =>
    Boolean(host && matches(selector, host.labels));
  const sees = (name: string): boolean => isIn(changes.hosts.get(name));
  const saw = (name: string): boolean => {
    const change = changes.changedHosts.get(name);
    return change ? isIn(change.before) : sees(name);
  };
  const hosts = [...changes.changedHosts.values()].filter(({ name, before, after }) => {
    if (saw(name) !== sees(name)) return true;
    const isSame =
      before?.online === after?.online && before?.incarnation_id === after?.incarnation_id;
    return sees(name) && !isSame;
  });
  const rows = changes.rows
    .map((row) => ({
      ...row,
      before: saw(row.host) ? row.before : undefined,
      after: sees(row.host) ? row.after : undefined,
    }))
    .filter(isChanged);

  const moved = new Set(hosts.map(({ name }) => name));
  const counts = (host: string): boolean =>
    changes.changedHosts.has(host) ? moved.has(host) : sees(host);
  const projects = new Set(
    changes.projects.filter(({ host }) => counts(host)).map(({ key }) => key),
  );
  for (const row of rows.flatMap(({ before, after }) => [before, after]))
    if (row?.tier) projects.add(row.project_key);
  return { hosts, rows, projects };
}

function reviseLists(revision: Revision, view: View, seen: Seen): void {
  for (const { name, after } of seen.hosts)
    if (!after || !matches(view.selector, after.labels)) revision.set('host', name, { gone: true });
  for (const { before, after } of seen.rows) {
    if (before && !after) revision.set('location', refOf(before), { gone: true });
    if ((before?.urgency ?? after?.urgency ?? null) !== null) revision.set('section', 'live');
    if (needsYou(before) || needsYou(after)) revision.set('section', 'needs_you');
  }
}

function hostsOf(view: View, hosts: Changes['hosts']): KnownHost[] {
  return [...hosts.values()].filter(({ labels }) => matches(view.selector, labels));
}

async function announce(
  tx: Tx,
  view: View,
  invalidated: Invalidation | undefined,
  attention: AttentionPayload | undefined,
): Promise<void> {
  const serial = view.serial + 1;
  await sql`with
    logged as (insert into navigation_log (view_id, serial, invalidated, attention) values
      (${view.id}, ${serial}, ${invalidated ? json(invalidated) : null}, ${attention ? json(attention) : null})),
    trimmed as (delete from navigation_log where view_id = ${view.id} and serial = ${serial - LOG_LENGTH})
    update navigation_views set serial = ${serial}, sequence = ${invalidated?.sequence ?? view.sequence}
    where id = ${view.id}`.execute(tx);
}

/** Returns what the view's clients will be told, if anything. */
export async function updateView(
  tx: Tx,
  view: View,
  changes: Changes,
): Promise<Invalidation | undefined> {
  const seen = seenBy(view.selector, changes);
  if (seen.hosts.length + seen.rows.length + seen.projects.size === 0 && !changes.pinSections)
    return undefined;

  const revision = new Revision(view);
  const [stored] = await loadResources<Manifest>(tx, view, 'manifest');
  const earlier = stored?.value ?? emptyManifest();
  const manifest = withHosts(structuredClone(earlier), hostsOf(view, changes.hosts));
  reviseLists(revision, view, seen);
  await reviseProjects(tx, view, revision, [...seen.projects], manifest.catalogs);
  const pinned = new Set(
    seen.rows.flatMap(({ before, after }) =>
      [before, after].flatMap((row) => row?.pin_section_id ?? []),
    ),
  );
  if (pinned.size + seen.hosts.length > 0 || changes.pinSections) {
    const isTouched = (id: string): boolean => seen.hosts.length > 0 || pinned.has(id);
    manifest.sections.pin_sections.count = await revisePins(tx, view, revision, isTouched);
  }
  if (!isDeepStrictEqual(manifest, earlier)) revision.set('manifest', '', { value: manifest });
  await revision.store(tx);
  const { targets } = revision;
  if (targets.length === 0) return undefined;

  const invalidated = { generationId: view.id, sequence: view.sequence + 1, targets };
  const changed = attentionChanges(seen.rows);
  const attention =
    changed.length > 0 ? { changed, summary: manifest.attentionSummary } : undefined;
  await announce(tx, view, invalidated, attention);
  return invalidated;
}

/** Fills a new view from the tallies, without reading any session. No client has it yet, so nothing is announced. */
export async function buildView(tx: Tx, view: View, hosts: Changes['hosts']): Promise<View> {
  const revision = new Revision(view);
  const manifest = withHosts(emptyManifest(), hostsOf(view, hosts));
  const projects = await tx
    .selectFrom('navigation_tallies')
    .innerJoin('navigation_hosts', 'navigation_hosts.name', 'host')
    .select('project_key')
    .distinct()
    .where(isVisibleTo(view.selector))
    .execute();
  const keys = projects.map(({ project_key }) => project_key);
  await reviseProjects(tx, view, revision, keys, manifest.catalogs);
  manifest.sections.pin_sections.count = await revisePins(tx, view, revision, () => true);
  revision.set('manifest', '', { value: manifest });
  await revision.store(tx);
  await tx.updateTable('navigation_views').set({ built: true }).where('id', '=', view.id).execute();
  return { ...view, built: true };
}

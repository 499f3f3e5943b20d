// The eight resources of `evener/navigation/read`.
import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import { DroverError } from '#api/error';
import type { Manifest, PinSectionValue, SortKey, Tier } from '#api/navigation';
import type { Tx } from '#store/database';
import type { ResourceKind } from '#store/schema-navigation';
import { refOf, type SessionKey } from './keys.ts';
import { type Page, type ReadRequest, scopeOf } from './request.ts';
import { loadResources, type Resource } from './resources.ts';
import {
  findRow,
  inTier,
  type Listing,
  listValues,
  pinnedIn,
  SECTION_LISTINGS,
} from './session-pages.ts';
import { fitting, Snapshot } from './snapshot.ts';
import { type StoredProject, TIER_PAGE } from './view-projects.ts';
import { isVisibleTo, type View } from './views.ts';

/** What is left of a client's limits (2 MiB, and 512 KiB for a catalog) after the keys. */
const MAX_SESSION_BYTES = 768 * 1024;
const MAX_CATALOG_BYTES = 448 * 1024;
const MAX_SUBAGENT_DEPTH = 16;

export interface ReadResponse {
  status: 'ok' | 'not_modified' | 'gone';
  generationId: string;
  revision: number;
  etag: string;
  representation?: 'snapshot';
  data?: object;
}

interface Reading {
  tx: Tx;
  view: View;
  snapshot: Snapshot;
}

/** A resource without `metadata` has been removed. */
interface Found {
  revision: number;
  metadata?: object;
}

export class NeverExisted extends DroverError {
  constructor(what: string) {
    super('action_unavailable', `Navigation has no such ${what}.`, 'Read the manifest again.');
  }
}

async function find<Value>(
  { tx, view }: Reading,
  kind: ResourceKind,
  key = '',
): Promise<Resource<Value | null> | undefined> {
  return (await loadResources<Value | null>(tx, view, kind, [key]))[0];
}

/** One of the resources that every view has, which is stored once it has changed. */
async function revisionOf(reading: Reading, kind: ResourceKind, key = ''): Promise<number> {
  return (await find(reading, kind, key))?.revision ?? 1;
}

async function manifestOf(reading: Reading): Promise<Resource<Manifest>> {
  return (await find(reading, 'manifest')) as Resource<Manifest>;
}

function pageFacts({ offset, limit }: Page, shown: number, total: number): object {
  return { offset, limit, remaining: Math.max(0, total - offset - shown) };
}

async function sessionPage(
  { tx, view, snapshot }: Reading,
  listing: Listing,
  page: Page,
  total: number,
): Promise<object> {
  const all = total > page.offset ? await listValues(tx, view, listing, page) : [];
  const shown = fitting(all, MAX_SESSION_BYTES);
  snapshot.root('sessions', snapshot.sessions(shown));
  return { ...pageFacts(page, shown.length, total), truncated: shown.length < all.length };
}

async function namedPage<Value>(
  { tx, view }: Reading,
  where: ReturnType<typeof sql<boolean>>,
  { offset, limit }: Page,
): Promise<Value[]> {
  const rows = await tx
    .selectFrom('navigation_resources')
    .select('value')
    .where('view_id', '=', view.id)
    .where(where)
    .orderBy(sql`sort_name, key`)
    .offset(offset)
    .limit(limit)
    .execute();
  return rows.map(({ value }) => value as Value);
}

async function wholeProject(
  reading: Reading,
  { summary: { key }, sizes }: StoredProject,
): Promise<object> {
  const { tx, view, snapshot } = reading;
  const entity = snapshot.entity('project', key, { key });
  const metadata = {
    key,
    current_remaining: 0,
    recent_remaining: 0,
    archived_remaining: 0,
    truncated: false,
  };
  for (const tier of ['current', 'recent'] as const) {
    const page = { offset: 0, limit: TIER_PAGE };
    const all = sizes[tier] > 0 ? await listValues(tx, view, inTier(key, tier), page) : [];
    const shown = fitting(all, MAX_SESSION_BYTES);
    snapshot.owned(entity, tier, snapshot.sessions(shown));
    metadata[`${tier}_remaining`] = sizes[tier] - shown.length;
    metadata.truncated ||= shown.length < all.length;
  }
  snapshot.owned(entity, 'archived', []);
  return metadata;
}

async function projectPage(
  reading: Reading,
  project: StoredProject,
  page: Page & { tier: Tier; sortKey?: SortKey },
): Promise<object> {
  const [{ key }, { tier, sortKey }] = [project.summary, page];
  // Archived rows come from `evener/archived/list`.
  const total = tier === 'archived' ? 0 : project.sizes[tier];
  return { key, tier, ...(await sessionPage(reading, inTier(key, tier, sortKey), page, total)) };
}

/** The record that a host has left stays after the host returns, and must then be ignored. */
async function departureOf(reading: Reading, host: string): Promise<Resource | undefined> {
  const present = await reading.tx
    .selectFrom('navigation_hosts')
    .select('name')
    .where('name', '=', host)
    .where(isVisibleTo(reading.view.selector))
    .executeTakeFirst();
  return present ? undefined : find(reading, 'host', host);
}

async function location(
  reading: Reading,
  ref: string,
  key: SessionKey | undefined,
): Promise<Found> {
  const { tx, view, snapshot } = reading;
  if (!key) throw new NeverExisted('session');
  const row = await findRow(tx, view, key);
  if (!row) {
    const gone =
      (await find(reading, 'location', refOf(key))) ?? (await departureOf(reading, key.host));
    if (!gone) throw new NeverExisted('session');
    return { revision: Math.max(gone.revision, view.sequence + 1) };
  }
  let top: typeof row | undefined = row;
  for (let depth = 0; top?.parent_id && depth < MAX_SUBAGENT_DEPTH; depth++)
    top = await findRow(tx, view, { host: key.host, id: top.parent_id });
  const project = top?.tier && (await find(reading, 'project', top.project_key));
  if (!top || !project) throw new NeverExisted('session');

  snapshot.root('session', snapshot.sessions([row.value]));
  const metadata = {
    ref,
    top_level_ref: refOf(top),
    top_level: top === row,
    catalog: project.catalog,
    project_key: top.project_key,
    tier: top.tier,
    pin_section_id: top.pin_section_id ?? undefined,
  };
  // A change to a row gives its project a new revision. A subagent's row does not, so it gets the view's next revision,
  // which is at least as high as any at which it was reported gone.
  return { revision: top === row ? project.revision : view.sequence + 2, metadata };
}

async function resource(
  reading: Reading,
  request: ReadRequest,
  session?: SessionKey,
): Promise<Found> {
  const { snapshot } = reading;
  switch (request.resource) {
    case 'manifest': {
      const { revision, value } = await manifestOf(reading);
      snapshot.root('manifest', []);
      return { revision, metadata: value };
    }
    case 'section': {
      const { section } = request;
      const { count } = (await manifestOf(reading)).value.sections[section];
      const metadata = await sessionPage(reading, SECTION_LISTINGS[section], request, count);
      return { revision: await revisionOf(reading, 'section', section), metadata };
    }
    case 'pin_catalog': {
      const { count } = (await manifestOf(reading)).value.sections.pin_sections;
      const where = sql<boolean>`kind = 'pin_section' and gone_at is null`;
      const shown = await namedPage<PinSectionValue>(reading, where, request);
      snapshot.root(
        'pin_sections',
        shown.map((value) => snapshot.entity('pin_section', value.id, value)),
      );
      return {
        revision: await revisionOf(reading, 'pin_catalog'),
        metadata: pageFacts(request, shown.length, count),
      };
    }
    case 'pin_section': {
      const stored = await find<PinSectionValue>(reading, 'pin_section', request.sectionId);
      if (!stored) throw new NeverExisted('pin section');
      const { revision, value } = stored;
      if (!value) return { revision };
      return {
        revision,
        metadata: await sessionPage(reading, pinnedIn(value.id), request, value.count),
      };
    }
    case 'catalog': {
      const { catalog } = request;
      const { count } = (await manifestOf(reading)).value.catalogs[catalog];
      const all = await namedPage<StoredProject>(reading, sql`catalog = ${catalog}`, request);
      const shown = fitting(
        all.map(({ summary }) => summary),
        MAX_CATALOG_BYTES,
      );
      snapshot.root(
        'projects',
        shown.map((value) => snapshot.entity('project', value.key, value)),
      );
      return {
        revision: await revisionOf(reading, 'catalog', catalog),
        metadata: pageFacts(request, shown.length, count),
      };
    }
    case 'project':
    case 'project_page': {
      const stored = await find<StoredProject>(reading, 'project', request.projectKey);
      if (!stored) throw new NeverExisted('project');
      const { revision, value } = stored;
      if (!value) return { revision };
      const metadata =
        request.resource === 'project'
          ? wholeProject(reading, value)
          : projectPage(reading, value, request);
      return { revision, metadata: await metadata };
    }
    case 'location':
      return location(reading, request.ref, session);
  }
}

/** `session` is what a location's ref stands for. */
export async function readResource(
  tx: Tx,
  view: View,
  request: ReadRequest,
  session?: SessionKey,
): Promise<ReadResponse> {
  const scope = scopeOf(request);
  const snapshot = new Snapshot(scope);
  const { revision, metadata } = await resource({ tx, view, snapshot }, request, session);
  const { entities, containers } = snapshot;
  const data = metadata && {
    metadata: { generation_id: view.id, revision, ...metadata },
    entities,
    containers,
  };
  const etag = createHash('sha256')
    .update(JSON.stringify([scope, data]))
    .digest('base64url');
  const version = { generationId: view.id, revision, etag };
  if (!data) return { status: 'gone', ...version };
  const { base } = request;
  const isHeld = base?.generationId === view.id && base.revision === revision && base.etag === etag;
  return isHeld
    ? { status: 'not_modified', ...version }
    : { status: 'ok', representation: 'snapshot', ...version, data };
}

import { sql } from 'kysely';
import { type Static, Type } from 'typebox';
import { type Catalog, CATALOGS, type SessionValue } from '#api/navigation';
import type { Tx } from '#store/database';
import { decodeCursor, encodeCursor, foreignCursor } from './cursor.ts';
import { Id } from './request.ts';
import { loadResources } from './resources.ts';
import { inTier, listRows } from './session-pages.ts';
import { type StoredProject, TIER_PAGE } from './view-projects.ts';
import type { View } from './views.ts';

export const ArchivedParams = Type.Object({
  projectKey: Id,
  catalog: Type.Optional(Type.Enum([...CATALOGS, ''])),
  cursor: Type.Optional(Type.String({ maxLength: 8192 })),
  limit: Type.Optional(Type.Integer({ minimum: 0, maximum: TIER_PAGE })),
  revision: Type.Optional(Type.String({ maxLength: 1024 })),
});
export type ArchivedParams = Static<typeof ArchivedParams>;

export interface ArchivedPage {
  sessions: SessionValue[];
  total: number;
  nextCursor?: string;
  catalog?: Catalog;
  revision?: string;
  unchanged?: true;
}

/** The project and catalog hint that the cursor is for, then the last row. */
const Place = Type.Tuple([
  Type.String(),
  Type.String(),
  Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER }),
  Type.String(),
  Type.String(),
]);

export async function listArchived(
  tx: Tx,
  view: View,
  params: ArchivedParams,
): Promise<ArchivedPage> {
  const { projectKey, catalog: hint = '', cursor } = params;
  const listing = inTier(projectKey, 'archived');
  if (cursor) {
    const [key, catalog, updated, host, id] = decodeCursor(Place, cursor);
    if (key !== projectKey || catalog !== hint) throw foreignCursor();
    listing.where = sql`${listing.where} and updated_sec <= ${updated}
      and (updated_sec < ${updated} or (host, id) > (${host}, ${id}))`;
  }
  const [project] = await loadResources<StoredProject>(tx, view, 'project', [projectKey]);
  // A project moves between the other two catalogs as it is archived.
  const isElsewhere = hint !== '' && (hint === 'test_runs') !== (project?.catalog === 'test_runs');
  if (!project?.catalog || isElsewhere) return { sessions: [], total: 0 };

  const revision = `${view.id}.${project.revision}`;
  const whole = { total: project.value.sizes.archived, catalog: project.catalog, revision };
  if (!cursor && params.revision === revision) return { sessions: [], ...whole, unchanged: true };
  const limit = params.limit || TIER_PAGE;
  const rows = await listRows(tx, view, listing, { offset: 0, limit: limit + 1 });
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    sessions: rows.slice(0, limit).map(({ value }) => value),
    ...whole,
    nextCursor: last && encodeCursor([projectKey, hint, last.updated_sec, last.host, last.id]),
  };
}

// A view is navigation as one selector sees it, with a generation and a sequence of its own.
import { type RawBuilder, type Selectable, sql } from 'kysely';
import type { Labels } from '#api/actor';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { json } from '#store/values';

export type View = Selectable<Database['navigation_views']>;

/** For a query that has `navigation_hosts` in it. */
export function isVisibleTo(selector: Labels): RawBuilder<boolean> {
  return sql`navigation_hosts.labels @> ${json(selector)}::jsonb`;
}

export function findView(db: Db | Tx, selector: Labels): Promise<View | undefined> {
  return db
    .selectFrom('navigation_views')
    .selectAll()
    .where(sql<boolean>`selector = ${json(selector)}::jsonb`)
    .executeTakeFirst();
}

/** A new view is empty until the next projection builds it. */
export async function openView(db: Db | Tx, selector: Labels): Promise<View> {
  return (
    (await findView(db, selector)) ??
    db
      .insertInto('navigation_views')
      .values({ selector: json(selector) })
      .onConflict((conflict) => conflict.column('selector').doUpdateSet({ used_at: sql`now()` }))
      .returningAll()
      .executeTakeFirstOrThrow()
  );
}

import { type Expression, type RawBuilder, sql } from 'kysely';
import { coalesce } from '#async/repeat';
import type { Db } from './database.ts';

/** A sum, so that the order of the rows does not matter. */
const DIGEST = sql`sum(hashtextextended(cached::text, 0))`;

/** A query whose rows a replica keeps in memory. Postgres can tell if they changed without sending them. */
export class CachedQuery<Row> {
  readonly #query: Expression<Row>;
  #digest: string | null = null;

  /** Reads the rows and passes them to `keep`. Refreshes never overlap. */
  readonly refresh: () => Promise<void>;

  constructor(db: Db, query: Expression<Row>, keep: (rows: Row[]) => unknown) {
    this.#query = query;
    this.refresh = coalesce(async () => {
      const { rows } = await sql<Row & { rows_digest: string }>`
        select *, (${DIGEST} over ())::text as rows_digest from (${query}) cached`.execute(db);
      await keep(rows);
      this.#digest = rows[0]?.rows_digest ?? '0';
    });
  }

  /** True in SQL if a refresh would read other rows than the last one did. */
  readonly isStale = (): RawBuilder<boolean> =>
    sql`((select coalesce(${DIGEST}, 0)::text from (${this.#query}) cached)
      is distinct from ${this.#digest})`;
}

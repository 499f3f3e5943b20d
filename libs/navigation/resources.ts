// The stored side of one view: each resource's revision, and the values that lists are made of.
import { type Selectable, sql } from 'kysely';
import type { Catalog, Target } from '#api/navigation';
import type { Tx } from '#store/database';
import type { Database } from '#store/schema';
import type { ResourceKind } from '#store/schema-navigation';
import { json, NOW } from '#store/values';
import { batches } from './keys.ts';
import type { View } from './views.ts';

/** Past this, one target stands for every project. */
const MAX_PROJECT_TARGETS = 64;
const WRITE_BATCH = 2000;

export type Resource<Value = unknown> = Omit<
  Selectable<Database['navigation_resources']>,
  'value'
> & { value: Value };

interface Content {
  value?: unknown;
  catalog?: Catalog;
  sort_name?: string;
  gone?: true;
}

export async function loadResources<Value>(
  tx: Tx,
  view: View,
  kind: ResourceKind,
  keys?: string[],
): Promise<Resource<Value>[]> {
  const query = tx
    .selectFrom('navigation_resources')
    .selectAll()
    .where('view_id', '=', view.id)
    .where('kind', '=', kind);
  const chosen = keys ? query.where(sql<boolean>`key = any(${keys})`) : query;
  return (await chosen.execute()) as Resource<Value>[];
}

const SELECTOR_OF: Partial<Record<ResourceKind, keyof Target>> = {
  section: 'section',
  catalog: 'catalog',
  pin_section: 'sectionId',
  project: 'projectKey',
};

/**
 * The resources that one projection changes in one view. They all get the same revision from the view's sequence, so a
 * resource that is removed and comes back never has a lower revision than a client holds.
 */
export class Revision {
  readonly number: number;
  readonly #view: View;
  readonly #changed = new Map<string, Content & { kind: ResourceKind; key: string }>();

  constructor(view: View) {
    this.#view = view;
    this.number = view.built ? view.sequence + 2 : 1;
  }

  set(kind: ResourceKind, key = '', content: Content = {}): void {
    this.#changed.set(`${kind} ${key}`, { kind, key, ...content });
  }

  get targets(): Target[] {
    const all = [...this.#changed.values()]
      .filter(({ kind }) => kind !== 'location' && kind !== 'host')
      .map(({ kind, key }): Target => {
        const selector = SELECTOR_OF[kind];
        return { kind, ...(selector && { [selector]: key }), revision: this.number };
      });
    const others = all.filter(({ kind }) => kind !== 'project');
    const hasMany = all.length - others.length > MAX_PROJECT_TARGETS;
    return hasMany ? [...others, { kind: 'all_loaded_projects' }] : all;
  }

  async store(tx: Tx): Promise<void> {
    for (const batch of batches([...this.#changed.values()], WRITE_BATCH)) {
      await sql`insert into navigation_resources
          (view_id, kind, key, revision, catalog, sort_name, value, gone_at)
        select ${this.#view.id}, kind, key, ${this.number}, catalog, sort_name, value,
          case when gone then ${NOW} end
        from jsonb_to_recordset(${json(batch)})
          as given (kind text, key text, catalog text, sort_name text, value jsonb, gone boolean)
        on conflict (view_id, kind, key) do update set (revision, catalog, sort_name, value, gone_at) =
          (excluded.revision, excluded.catalog, excluded.sort_name, excluded.value, excluded.gone_at)
      `.execute(tx);
    }
  }
}

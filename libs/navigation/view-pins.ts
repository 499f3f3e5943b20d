import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import type { Labels } from '#api/actor';
import type { PinSectionValue } from '#api/navigation';
import type { Tx } from '#store/database';
import { loadResources, type Revision } from './resources.ts';
import { isVisibleTo, type View } from './views.ts';

/** A selector sees only the sections that hold one of its sessions. */
export async function visibleSections(tx: Tx, selector: Labels): Promise<PinSectionValue[]> {
  const { rows } = await sql<PinSectionValue>`
    select id, name, coalesce(count, 0) as count from pin_sections left join (
      select pin_section_id as id, count(*) from navigation_rows
      join navigation_hosts on navigation_hosts.name = host
      where pin_section_id is not null and ${isVisibleTo(selector)} group by pin_section_id
    ) members using (id)`.execute(tx);
  return Object.keys(selector).length > 0 ? rows.filter(({ count }) => count > 0) : rows;
}

/** Revises the sections that differ, and those in `touched`. Returns how many there are. */
export async function revisePins(
  tx: Tx,
  view: View,
  revision: Revision,
  isTouched: (id: string) => boolean,
): Promise<number> {
  const stored = await loadResources<PinSectionValue | null>(tx, view, 'pin_section');
  const left = new Map(stored.flatMap(({ key, value }) => (value ? [[key, value] as const] : [])));
  const sections = await visibleSections(tx, view.selector);
  for (const value of sections) {
    const differs = !isDeepStrictEqual(left.get(value.id), value);
    left.delete(value.id);
    if (differs) revision.set('pin_catalog');
    if (differs || isTouched(value.id))
      revision.set('pin_section', value.id, { value, sort_name: value.name.toLowerCase() });
  }
  for (const id of left.keys()) {
    revision.set('pin_catalog');
    revision.set('pin_section', id, { gone: true });
  }
  return sections.length;
}

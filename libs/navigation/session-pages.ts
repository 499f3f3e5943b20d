// Pages of session rows, each read in the order of an index.
import { type RawBuilder, sql } from 'kysely';
import type { Section, SessionValue, SortKey, Tier } from '#api/navigation';
import type { Tx } from '#store/database';
import { type Row, Urgency } from './classify.ts';
import type { SessionKey } from './keys.ts';
import type { Page } from './request.ts';
import { isVisibleTo, type View } from './views.ts';

export interface Listing {
  where: RawBuilder<unknown>;
  order: RawBuilder<unknown>;
}

export type ListedRow = Omit<Row, 'incarnation_id'>;

const NEWEST_FIRST = sql`updated_sec desc, host, id`;

const PROJECT_ORDERS: Record<SortKey, RawBuilder<unknown>> = {
  lastActivity: NEWEST_FIRST,
  // No index has this order, so it sorts one tier of one project.
  createdAt: sql`(select created_sec from sessions where sessions.host = navigation_rows.host
    and sessions.id = navigation_rows.id) desc nulls last, ${NEWEST_FIRST}`,
};

export const SECTION_LISTINGS: Record<Section, Listing> = {
  live: { where: sql`urgency is not null`, order: sql`urgency, ${NEWEST_FIRST}` },
  needs_you: {
    where: sql`urgency <= ${sql.lit(Urgency.warns)}`,
    order: sql`urgency, updated_sec, host, id`,
  },
};

export function pinnedIn(sectionId: string): Listing {
  return { where: sql`pin_section_id = ${sectionId}`, order: NEWEST_FIRST };
}

export function inTier(projectKey: string, tier: Tier, sortKey: SortKey = 'lastActivity'): Listing {
  return {
    where: sql`project_key = ${projectKey} and tier = ${tier}`,
    order: PROJECT_ORDERS[sortKey],
  };
}

export async function listRows(
  tx: Tx,
  view: Pick<View, 'selector'>,
  { where, order }: Listing,
  { offset, limit }: Page,
): Promise<ListedRow[]> {
  const { rows } = await sql<ListedRow & { online: boolean }>`
    select navigation_rows.*, online from navigation_rows
    join navigation_hosts on navigation_hosts.name = host
    where ${where} and ${isVisibleTo(view.selector)}
    order by ${order} offset ${offset} limit ${limit}`.execute(tx);
  // Added here, so that a host going offline does not rewrite each of its rows.
  return rows.map(({ online, ...row }) =>
    online ? row : { ...row, value: { ...row.value, offline: true } },
  );
}

export async function listValues(...args: Parameters<typeof listRows>): Promise<SessionValue[]> {
  return (await listRows(...args)).map(({ value }) => value);
}

export async function findRow(
  tx: Tx,
  view: Pick<View, 'selector'>,
  { host, id }: SessionKey,
): Promise<ListedRow | undefined> {
  const listing = { where: sql`host = ${host} and id = ${id}`, order: sql`id` };
  return (await listRows(tx, view, listing, { offset: 0, limit: 1 }))[0];
}

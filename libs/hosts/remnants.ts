import { type Selectable, sql } from 'kysely';
import { type Actor, canSee, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import type { Attestation, HostView, RemnantList, RemnantView } from '#api/hosts';
import { pageOf, type PageQuery } from '#api/pages';
import { recordEvent } from '#events/log';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { DAY_MS, fromNow, isUuid, json, NOW } from '#store/values';
import { busyTransient } from './gate.ts';
import { escalationAge, type Host } from './hosts.ts';
import type { Leftovers } from './leftovers.ts';

/** How long an update or remove waits for every replica to confirm that its link has closed. */
export const CONFIRM_WAIT_MS = 3_000;
export const CLEAN_UP_TIMEOUT_MS = 2 * 60_000;
const KEPT_PER_HOST = 64;

export type Remnant = Selectable<Database['remnants']> & { open: boolean; age_sec: number };

/** Names the replicas that may still forward on a link to this generation, or an older one. */
export function unconfirmedLinks(
  db: Db | Tx,
  host: string,
  generation: number,
): Promise<{ name: string; alive: boolean }[]> {
  return db
    .selectFrom('links')
    .innerJoin('replicas', 'replicas.id', 'links.replica_id')
    .select(['replicas.name', sql<boolean>`replicas.expires_at > ${NOW}`.as('alive')])
    .where('links.host', '=', host)
    .where('links.generation', '<=', generation)
    .where('replicas.silent_at', '>', NOW)
    .execute();
}

export function unconfirmedReason(links: { name: string }[]): string {
  const names = [...new Set(links.map((link) => link.name))].join(', ');
  return `Replica ${names} has not confirmed that its link is closed.`;
}

/**
 * Records what an update or removal must tear down, in that change's own transaction, so that it survives the caller's
 * death. It becomes an open remnant only if it is not finished within the wait.
 */
export async function beginTeardown(
  tx: Tx,
  old: Host,
  view: HostView,
  { uninstall = false, withdraw, providers }: Leftovers & { uninstall?: boolean },
): Promise<string | undefined> {
  const links = await unconfirmedLinks(tx, old.name, old.generation);
  const cleans = uninstall || withdraw;
  if (links.length === 0 && !cleans) return undefined;
  const { entry, host_key, facts, sealed_key, jumps } = old;
  const loginFor = withdraw &&
    !view.removed && {
      machine: json({ entry, host_key, facts }),
      sealed_key,
      jumps: json(jumps),
      undecided: true,
      former: links.length === 0,
    };
  const opens = fromNow(cleans ? CLEAN_UP_TIMEOUT_MS : CONFIRM_WAIT_MS + 1_000);
  const { id } = await tx
    .insertInto('remnants')
    .values({
      host: old.name,
      seam: view.removed ? 'remove-host' : 'update-host',
      generation: old.generation,
      incarnation_id: old.incarnation_id,
      host_view: json(view),
      uninstall,
      withdraw,
      providers: json(providers),
      ...loginFor,
      reason: cleans ? 'Drover has not finished cleaning the machine.' : unconfirmedReason(links),
      opens_at: opens,
      retry_at: opens,
    })
    .returning('id')
    .executeTakeFirstOrThrow();
  return id;
}

export function needsCleaning({ cleared_at, withdraw, uninstall, uninstalled }: Remnant): boolean {
  return !cleared_at && (withdraw || (uninstall && !uninstalled));
}

function selectRemnants(db: Db | Tx) {
  return db
    .selectFrom('remnants')
    .selectAll('remnants')
    .select([
      sql<boolean>`opens_at <= ${NOW}`.as('open'),
      sql<number>`extract(epoch from ${NOW} - created_at)::int`.as('age_sec'),
    ]);
}

export async function findRemnant(db: Db | Tx, id: string): Promise<Remnant | undefined> {
  return isUuid(id) ? selectRemnants(db).where('id', '=', id).executeTakeFirst() : undefined;
}

/** The remnants that hold a login for one of this host's former machines, locked until the commit. */
export function formerMachines(tx: Tx, name: string): Promise<Remnant[]> {
  return selectRemnants(tx)
    .where('host', '=', name)
    .where('machine', 'is not', null)
    .forUpdate()
    .execute();
}

/** Throws while an earlier update or remove of this name is not known to be torn down. */
export async function refuseIfRemnant(db: Db | Tx, name: string, caller?: 'add'): Promise<void> {
  const remnant = await selectRemnants(db)
    .where('host', '=', name)
    .where('cleared_at', 'is', null)
    .where('former', '=', false)
    .executeTakeFirst();
  if (!remnant) return;
  if (!remnant.open) {
    const busy = busyTransient(name, 'an update or remove is finishing');
    throw caller === 'add' ? new DroverError('conflict', busy.message, busy.next) : busy;
  }
  throw new DroverError(
    'remnant_open',
    `${name} has an open remnant. ${remnant.reason}`,
    `Run \`drover remnant retry ${remnant.id}\`.`,
    { remnantId: remnant.id },
  );
}

/** Ends a teardown. One that never opened as a remnant leaves no record. */
export async function clearRemnant(
  tx: Tx,
  actor: Actor,
  remnant: Remnant,
  attestation?: Attestation,
): Promise<void> {
  const { id, host } = remnant;
  if (remnant.seam === 'remove-host') {
    await tx
      .updateTable('hosts')
      .set({ sealed_key: null, jumps: '[]' })
      .where('name', '=', host)
      .where('incarnation_id', '=', remnant.incarnation_id)
      .where('removed_at', 'is not', null)
      .execute();
  }
  if (!remnant.open) {
    await tx.deleteFrom('remnants').where('id', '=', id).execute();
    return;
  }
  const { numUpdatedRows } = await tx
    .updateTable('remnants')
    .set({ cleared_at: NOW, attestation: attestation ? json(attestation) : null })
    .set({ machine: null, sealed_key: null, jumps: '[]', undecided: false })
    .where('id', '=', id)
    .where('cleared_at', 'is', null)
    .executeTakeFirstOrThrow();
  if (numUpdatedRows === 0n) return;
  const type = attestation ? 'remnant.recovered' : 'remnant.cleared';
  await recordEvent(tx, actor, { type, host, data: { remnantId: id, attestation } });
}

export function viewRemnant(remnant: Remnant): RemnantView {
  const { id, host, seam, uninstall, reason, cleared_at, attestation } = remnant;
  return {
    id,
    host,
    seam,
    uninstall,
    providers: remnant.providers.length > 0 ? remnant.providers : undefined,
    formerAddress: remnant.former ? remnant.machine?.entry.address : undefined,
    state: cleared_at ? (attestation ? 'recovered' : 'cleared') : 'open',
    reason: cleared_at ? '' : reason,
    createdAt: timestamp(remnant.created_at),
    clearedAt: cleared_at ? timestamp(cleared_at) : undefined,
    escalationAgeSec: cleared_at ? undefined : escalationAge(remnant.age_sec),
  };
}

/** Open remnants first, oldest first; then resolved ones, newest first. */
function listingOrder({ cleared_at, created_at, id }: Remnant): string {
  return cleared_at
    ? `1 ${Number.MAX_SAFE_INTEGER - cleared_at.getTime()} ${id}`
    : `0 ${created_at.toISOString()} ${id}`;
}

export async function listRemnants(
  db: Db,
  actor: Actor,
  page: PageQuery = {},
): Promise<RemnantList> {
  requireScope(actor, 'read');
  const remnants = await selectRemnants(db)
    .leftJoin('hosts', 'hosts.name', 'remnants.host')
    .select('hosts.labels')
    .where('opens_at', '<=', NOW)
    .execute();
  const visible = remnants.filter((remnant) => canSee(actor, remnant.labels ?? {}));
  const { items, nextCursor } = pageOf(visible, listingOrder, page);
  return { remnants: items.map(viewRemnant), nextCursor };
}

export async function pruneRemnants(db: Db, days: number): Promise<void> {
  await sql`
    delete from remnants where cleared_at < ${fromNow(-days * DAY_MS)} or id in (
      select id from (
        select id, row_number() over (partition by host order by cleared_at desc) as position
        from remnants where cleared_at is not null
      ) ranked where position > ${KEPT_PER_HOST})`.execute(db);
}

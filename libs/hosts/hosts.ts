import { type Selectable, sql } from 'kysely';
import { type Actor, canSee, type Labels, matches, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import type { Cordon } from '#api/cordons';
import { DroverError } from '#api/error';
import type { HostView } from '#api/hosts';
import { formatOperationId } from '#api/operations';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import type { Database, Pair } from '#store/schema';
import type { Store } from '#store/store';
import { NOW, timestampOf } from '#store/values';
import { Topic } from './context.ts';
import { isHostName } from './entry.ts';
import { viewJumps } from './jumps.ts';

const ESCALATION_AGE_SEC = 60 * 60;

export type Host = Selectable<Database['hosts']>;

/**
 * What the watcher last reported, as long as its replica is alive. An expired lease gets a few seconds' grace, so that
 * a host does not flicker while its watcher moves.
 */
export const IS_ATTACHED = sql<boolean>`(hosts.online and exists (
  select from replicas where replicas.id = hosts.watcher_id
  and replicas.expires_at > clock_timestamp() - interval '5 seconds'))`;

/** Not a join, because the planner assumes hundreds of rows in a table that was never analysed. */
export const DEFAULT_HOST = sql<string | null>`(select default_host from installation)`;

/** A host's cordons, oldest first, or null if it has none. */
export const CORDONS = sql<Cordon[] | null>`(select json_agg(json_strip_nulls(json_build_object(
  'holder', holder, 'actor', cordons.actor, 'reason', cordons.reason,
  'since', ${timestampOf(sql`cordons.created_at`)}
)) order by cordons.created_at) from cordons where cordons.host = hosts.name)`;

export function isSamePair(a: Pair, b: Pair): boolean {
  return a.generation === b.generation && a.incarnation_id === b.incarnation_id;
}

export function hostNotFound(name: string): DroverError {
  return new DroverError(
    'host_not_found',
    `There is no host named ${JSON.stringify(name.slice(0, 300))}.`,
    '`drover host list` shows the names.',
  );
}

export function staleEntry(binding: string, message: string, next: string): DroverError {
  return new DroverError('stale_entry', message, next, { binding });
}

export function staleGeneration(name: string): DroverError {
  return staleEntry('generation', `${name} has been edited since.`, 'Read it again, then retry.');
}

export function escalationAge(ageSec: number | null): number | undefined {
  return ageSec !== null && ageSec >= ESCALATION_AGE_SEC ? ageSec : undefined;
}

/** Finds a tombstone too. */
export async function findHost(db: Db | Tx, name: string): Promise<Host | undefined> {
  if (!isHostName(name)) return undefined;
  return db.selectFrom('hosts').selectAll().where('name', '=', name).executeTakeFirst();
}

/** A removed host, and one that the actor may not see, is unknown. */
export async function requireHost(db: Db | Tx, actor: Actor, name: string): Promise<Host> {
  const host = await findHost(db, name.trim());
  if (!host || host.removed_at || !canSee(actor, host.labels)) throw hostNotFound(name);
  return host;
}

function stateOf(
  host: Pick<Host, 'removed_at' | 'blocked' | 'intent'>,
  attached: boolean,
): HostView['state'] {
  if (host.removed_at) return 'removed';
  if (host.blocked) return 'blocked';
  if (host.intent !== 'attached') return host.intent;
  return attached ? 'online' : 'offline';
}

export async function countHosts(db: Db): Promise<Map<HostView['state'], number>> {
  const hosts = await db
    .selectFrom('hosts')
    .select(['removed_at', 'blocked', 'intent', IS_ATTACHED.as('attached')])
    .execute();
  const counts = new Map<HostView['state'], number>();
  for (const host of hosts) {
    const state = stateOf(host, host.attached);
    counts.set(state, (counts.get(state) ?? 0) + 1);
  }
  return counts;
}

async function readViews(db: Db | Tx, actor: Actor, name?: string): Promise<HostView[]> {
  const rows = await db
    .selectFrom('hosts')
    .leftJoin('gates', 'gates.host', 'hosts.name')
    .leftJoin('replicas as watcher', 'watcher.id', 'hosts.watcher_id')
    .leftJoin('remnants', (join) =>
      join
        .onRef('remnants.host', '=', 'hosts.name')
        .on('remnants.cleared_at', 'is', null)
        .on('remnants.former', '=', false)
        .on('remnants.opens_at', '<=', NOW),
    )
    .selectAll('hosts')
    .select([
      IS_ATTACHED.as('attached'),
      sql<boolean | null>`gates.purpose = 'attach' and gates.expires_at > ${NOW}`.as('mid_attach'),
      sql<number | null>`extract(epoch from ${NOW} - remnants.created_at)::int`.as('remnant_age'),
      DEFAULT_HOST.as('default_host'),
      CORDONS.as('cordons'),
      'gates.operation_id',
      'watcher.name as watcher',
      'remnants.id as remnant_id',
    ])
    .$if(name !== undefined, (query) => query.where('hosts.name', '=', name ?? ''))
    .orderBy('hosts.name')
    .execute();

  return rows
    .filter((row) => canSee(actor, row.labels))
    .map((row) => ({
      name: row.name,
      ...row.entry,
      origin: 'hub.toml',
      generation: row.generation,
      incarnationId: row.incarnation_id,
      attached: row.attached,
      serverName: row.facts.serverName,
      serverVersion: row.facts.serverVersion,
      hubVersion: row.facts.hubVersion,
      os: row.facts.os,
      arch: row.facts.arch,
      lastAttachError: row.last_attach_error ?? undefined,
      midAttach: row.mid_attach === true,
      removed: row.removed_at !== null,
      retainedRows: row.retained_rows ?? undefined,
      rowsTruncated: row.rows_truncated || undefined,
      openRemnantId: row.remnant_id ?? undefined,
      escalationAgeSec: escalationAge(row.remnant_age),
      state: stateOf(row, row.attached),
      isDefault: row.default_host === row.name,
      labels: row.labels,
      cordons: row.cordons ?? undefined,
      hostKey: row.host_key?.fingerprint,
      usesDroverKey: row.sealed_key === null && row.removed_at === null,
      jumps: viewJumps(row.jumps),
      lastSeenAt: row.last_seen_at ? timestamp(row.last_seen_at) : undefined,
      watcher: row.watcher ?? undefined,
      operationId: row.operation_id ? formatOperationId(row.operation_id) : undefined,
    }));
}

/** The view of a host or its tombstone, for a caller that has already checked the actor's scope. */
export async function viewHost(
  db: Db | Tx,
  actor: Actor,
  name: string,
): Promise<HostView | undefined> {
  return isHostName(name) ? (await readViews(db, actor, name))[0] : undefined;
}

export async function requireView(tx: Tx, actor: Actor, name: string): Promise<HostView> {
  const view = await viewHost(tx, actor, name);
  if (!view) throw hostNotFound(name);
  return view;
}

/** Sorted by name, tombstones included. */
export async function listHosts(db: Db, actor: Actor, selector: Labels = {}): Promise<HostView[]> {
  requireScope(actor, 'read');
  return (await readViews(db, actor)).filter(({ labels }) => matches(selector, labels));
}

export async function hostStatus(db: Db, actor: Actor, name: string): Promise<HostView> {
  requireScope(actor, 'read');
  const view = await viewHost(db, actor, name.trim());
  if (!view || view.removed) throw hostNotFound(name);
  return view;
}

/** Makes a change that keeps the host's generation, for a caller that has checked the actor's scope. */
export async function changeHost(
  { db, wakeups }: Store,
  actor: Actor,
  name: string,
  change: (tx: Tx, host: Host) => Promise<void>,
): Promise<HostView> {
  const view = await transact(db, async (tx) => {
    await lockUntilCommit(tx, 'registry');
    const host = await requireHost(tx, actor, name);
    await change(tx, host);
    return requireView(tx, actor, host.name);
  });
  wakeups.publish(Topic.hosts);
  return view;
}

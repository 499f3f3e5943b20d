import { sql } from 'kysely';
import { type Actor, requireScope, SYSTEM } from '#api/actor';
import { DroverError, explain, hasCode } from '#api/error';
import type { HostView } from '#api/hosts';
import { recordEvent } from '#events/log';
import { type Db, transact, type Tx } from '#store/database';
import type { HostFacts } from '#store/schema';
import type { Store } from '#store/store';
import { fromNow, json, NOW, storable } from '#store/values';
import { Topic, type WatchContext } from './context.ts';
import { takeGateUntilCommit } from './gate.ts';
import { type Host, hostStatus, IS_ATTACHED, requireHost, staleGeneration } from './hosts.ts';

const WATCHER_WAIT_MS = 40_000;

type Generation = Pick<Host, 'name' | 'generation'>;

/** Changes nothing once the entry has been edited or removed. */
function updateGeneration(db: Db | Tx, { name, generation }: Generation) {
  return db
    .updateTable('hosts')
    .where('name', '=', name)
    .where('generation', '=', generation)
    .where('removed_at', 'is', null);
}

function withFacts(facts: HostFacts) {
  return sql<string>`facts || ${json(facts)}::jsonb`;
}

/** Retrying these would not help, and could get Drover's address banned by the host. */
function isBlocking(error: unknown): boolean {
  return hasCode(error, 'host_auth_failed', 'host_key_changed', 'host_key_unknown');
}

export async function saveFacts(db: Db | Tx, host: Generation, facts: HostFacts): Promise<void> {
  await updateGeneration(db, host).set('facts', withFacts(facts)).execute();
}

export async function saveAttachError(db: Db, host: Generation, error: unknown): Promise<void> {
  await updateGeneration(db, host)
    .set('last_attach_error', storable(explain(error)))
    .$if(isBlocking(error), (query) => query.set('blocked', sql<boolean>`not online`))
    .execute();
}

/** Marks the host as one to keep attached, and asks its watcher to connect now. */
export async function requestWatcher(
  tx: Tx,
  { replicaId, timing }: WatchContext,
  actor: Actor,
  host: Host,
): Promise<number> {
  const row = await updateGeneration(tx, host)
    .set({
      intent: 'attached',
      blocked: false,
      revivals: 0,
      attach_requests: sql`attach_requests + 1`,
      // A watcher's replica that has missed renewals is probably dead, so this one takes over.
      watcher_id: sql`coalesce((select id from replicas where id = hosts.watcher_id
        and expires_at > ${fromNow(timing.leaseMs / 2)}), ${replicaId})`,
    })
    .returning('attach_requests')
    .executeTakeFirst();
  if (!row) throw staleGeneration(host.name);
  if (host.intent !== 'attached') {
    await tx
      .updateTable('installation')
      .set({ default_host: host.name })
      .where('default_host', 'is', null)
      .execute();
    await recordEvent(tx, actor, { type: 'host.attached', host: host.name });
  }
  return row.attach_requests;
}

/** Waits until every replica would report the host as attached. */
export async function awaitWatcher(
  { db, wakeups }: Store,
  host: Generation,
  request: number,
  signal: AbortSignal,
): Promise<void> {
  wakeups.publish(Topic.hosts);
  let cause: string | null | undefined;
  const attached = await wakeups.until(Topic.hosts, WATCHER_WAIT_MS, async () => {
    signal.throwIfAborted();
    const row = await db
      .selectFrom('hosts')
      .select(['attach_served', 'blocked', 'intent', 'last_attach_error'])
      .select(IS_ATTACHED.as('attached'))
      .where('name', '=', host.name)
      .where('generation', '=', host.generation)
      .executeTakeFirst();
    cause = row?.last_attach_error;
    if (row?.intent !== 'attached' || row.blocked) return false;
    return (row.attached && row.attach_served >= request) || undefined;
  });
  if (attached) return;
  throw new DroverError(
    'hub_unavailable',
    `${host.name} answered, but its watcher did not connect. ${cause ?? ''}`.trim(),
    `See \`drover host status ${host.name}\`.`,
  );
}

export type WatcherReport =
  { online: true; served: number; facts: HostFacts } | { online: false; error: unknown };

/** Ignored unless this replica still holds the host's watcher. */
export async function reportWatch(
  { db, wakeups, replicaId }: WatchContext,
  host: Generation,
  report: WatcherReport,
): Promise<void> {
  const changed = await transact(db, async (tx) => {
    const before = await tx
      .selectFrom('hosts')
      .select(['online', 'attach_served'])
      .where('name', '=', host.name)
      .where('generation', '=', host.generation)
      .where('watcher_id', '=', replicaId)
      .forUpdate()
      .executeTakeFirst();
    if (!before) return false;

    const error = report.online ? null : storable(explain(report.error));
    await updateGeneration(tx, host)
      .set({ online: report.online, last_attach_error: error })
      .set(
        report.online
          ? {
              last_seen_at: NOW,
              facts: withFacts(report.facts),
              attach_served: Math.max(before.attach_served, report.served),
            }
          : { blocked: isBlocking(report.error) },
      )
      .execute();
    if (before.online !== report.online) {
      const type = report.online ? 'host.online' : 'host.offline';
      await recordEvent(tx, SYSTEM, { type, host: host.name, data: error ? { error } : {} });
      return true;
    }
    return report.online ? report.served > before.attach_served : isBlocking(report.error);
  });
  if (changed) wakeups.publish(Topic.hosts);
}

/** Drops every link and stops reconnecting and reviving. The hub and its sessions run on. */
export async function detachHost(store: Store, actor: Actor, name: string): Promise<HostView> {
  requireScope(actor, 'hosts:operate');
  await transact(store.db, async (tx) => {
    const host = await requireHost(tx, actor, name);
    if (host.intent === 'detached') return;
    await takeGateUntilCommit(tx, host.name, 'detach');
    await updateGeneration(tx, host)
      .set({ intent: 'detached', online: false, blocked: false, watcher_id: null })
      .execute();
    await recordEvent(tx, actor, { type: 'host.detached', host: host.name });
  });
  store.wakeups.publish(Topic.hosts);
  return hostStatus(store.db, actor, name);
}

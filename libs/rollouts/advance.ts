// Decides which hosts go next and when a rollout ends. It runs in the transaction of every change,
// and touches no host, so a rollout needs no leader.
import { sql, type UpdateObject } from 'kysely';
import { SYSTEM } from '#api/actor';
import { ACTIVE_HOST_STATES, isActive, type RolloutHostState } from '#api/rollouts';
import { recordEvent } from '#events/log';
import { liftCordons, rolloutHolder } from '#hosts/cordon';
import { lockReleases } from '#releases/releases';
import { transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import type { Store } from '#store/store';
import { NOW } from '#store/values';
import { wake } from '#work/worker';
import { requireRollout, type Rollout, type RolloutHost } from './records.ts';
import { adoptTargets } from './targets.ts';

type HostChange = UpdateObject<Database, 'rollout_hosts'> & { state: RolloutHostState };
type HostProgress = Pick<
  RolloutHost,
  'position' | 'batch' | 'state' | 'changed' | 'operation_id'
> & {
  /** Whether its own soak or check failed. */
  faulted: boolean;
};

/** One change at a time, under the lock that also keeps a release from going meanwhile. */
export async function changeRollouts<Result>(
  { db, wakeups }: Store,
  change: (tx: Tx) => Promise<Result>,
): Promise<Result> {
  const result = await transact(db, async (tx) => {
    await lockReleases(tx);
    return change(tx);
  });
  wake(wakeups, 'rollouts');
  return result;
}

/** Changes the state of the hosts that match `from`. Any worker that is running a step on one loses it. */
export async function moveHosts(
  tx: Tx,
  { id, actor }: Rollout,
  which: { from: readonly RolloutHostState[]; positions?: number[] },
  change: HostChange,
): Promise<void> {
  const { state } = change;
  const moved = await tx
    .updateTable('rollout_hosts')
    .set({
      message: null,
      since: NOW,
      due_at: isActive(state) ? NOW : null,
      turns: sql`turns + 1`,
      ...change,
    })
    .where('rollout_id', '=', id)
    .where('state', 'in', which.from)
    .where(sql<boolean>`coalesce(position = any(${which.positions ?? null}::int[]), true)`)
    .returning(['host', 'message'])
    .execute();
  for (const { host, message } of moved) {
    const data = { id, state, message: message ?? undefined };
    await recordEvent(tx, actor, { type: 'rollout.host_changed', host, data });
  }
}

export async function updateRollout(
  tx: Tx,
  { id }: Rollout,
  change: UpdateObject<Database, 'rollouts'>,
): Promise<Rollout> {
  return tx
    .updateTable('rollouts')
    .set(change)
    .where('id', '=', id)
    .returningAll()
    .executeTakeFirstOrThrow();
}

function progressOf(tx: Tx, { id }: Rollout): Promise<HostProgress[]> {
  return tx
    .selectFrom('rollout_hosts')
    .select(['position', 'batch', 'state', 'changed', 'operation_id'])
    .select(sql<boolean>`notes ->> 'failure' is not null`.as('faulted'))
    .where('rollout_id', '=', id)
    .where('batch', 'is not', null)
    .orderBy('position')
    .execute();
}

function positionsOf(hosts: HostProgress[]): number[] {
  return hosts.map(({ position }) => position);
}

function failuresIn(hosts: HostProgress[]): HostProgress[] {
  return hosts.filter(({ state, faulted }) => state === 'failed' || faulted);
}

function reasonToFail({ pace }: Rollout, failures: HostProgress[]): string | undefined {
  if (failures.some(({ batch }) => batch === 0)) return 'A canary failed.';
  if (failures.length <= pace.maxFailures) return undefined;
  return `More hosts failed than the limit of ${pace.maxFailures}.`;
}

/** A release that one canary could not run is taken off the others too. */
async function revertCanaries(tx: Tx, rollout: Rollout, hosts: HostProgress[]): Promise<void> {
  const canaries = hosts.filter(({ batch }) => batch === 0);
  if (!failuresIn(canaries).some((canary) => canary.operation_id !== null)) return;
  const positions = positionsOf(canaries.filter(({ changed }) => changed));
  const change = { state: 'reverting', message: 'Another canary failed.' } as const;
  await moveHosts(tx, rollout, { from: ['checking', 'soaking', 'done'], positions }, change);
}

/** Stops further work. Hosts whose operation has been created, or that are being reverted, are left to finish. */
async function stopFurtherWork(tx: Tx, rollout: Rollout): Promise<void> {
  if (rollout.state === 'paused') {
    await moveHosts(tx, rollout, { from: ['draining', 'waiting'] }, { state: 'pending' });
    return;
  }
  // A retry or a restore can leave a host waiting that an earlier attempt has changed.
  const message = sql<string>`case when changed then 'It was changed earlier.' else 'It was not touched.' end`;
  const untouched = { state: 'cancelled', message } as const;
  await moveHosts(tx, rollout, { from: ['pending', 'draining', 'waiting'] }, untouched);
  const untried = { state: 'cancelled', message: 'Its soak or check was cut short.' } as const;
  await moveHosts(tx, rollout, { from: ['checking', 'soaking'] }, untried);
}

async function startNextBatch(tx: Tx, rollout: Rollout, hosts: HostProgress[]): Promise<void> {
  const { canary, drain } = rollout.pace;
  const change = { state: drain ? 'draining' : 'waiting', notes: '{}' } as const;
  const pending = hosts.filter(({ state }) => state === 'pending');
  // A skipped canary has tested nothing, so the next host takes its place.
  const canaries = hosts.filter(({ batch, state }) => batch === 0 && state !== 'skipped');
  const standIns = pending.filter(({ batch }) => batch !== 0).slice(0, canary - canaries.length);
  const unfinished = hosts.filter(({ state }) => state === 'pending' || isActive(state));
  const batch = standIns.length > 0 ? 0 : Math.min(...unfinished.map((host) => host.batch ?? 0));
  const positions = positionsOf([...standIns, ...pending.filter((host) => host.batch === batch)]);
  if (positions.length > 0)
    await moveHosts(tx, rollout, { from: ['pending'], positions }, { ...change, batch });
}

/** Lifts the rollout's cordons on the hosts that it is no longer working on. */
async function liftSpentCordons(tx: Tx, { id, actor }: Rollout): Promise<void> {
  const holder = rolloutHolder(id);
  const active = tx
    .selectFrom('rollout_hosts')
    .select('host')
    .where('rollout_id', '=', id)
    .where('state', 'in', ACTIVE_HOST_STATES);
  const spent = await tx
    .selectFrom('cordons')
    .select('host')
    .where('holder', '=', holder)
    .where('host', 'not in', active)
    .execute();
  for (const { host } of spent) await liftCordons(tx, actor, { host, holder });
}

async function finish(tx: Tx, rollout: Rollout, failures: number): Promise<void> {
  const { id, kind, actor } = rollout;
  // A rollback continues past failures, but then does not count as a success.
  const isPartial = kind === 'rollback' && failures > 0;
  const state = rollout.ending ?? (isPartial ? 'failed' : 'complete');
  const reason = rollout.ending ? rollout.reason : isPartial ? 'Some hosts did not go back.' : null;
  if (state === 'complete') await adoptTargets(tx, rollout);
  await updateRollout(tx, rollout, { state, reason, ending: null, finished_at: NOW });
  await tx
    .updateTable('rollout_hosts')
    .set({ claimed: false })
    .where('rollout_id', '=', id)
    .execute();
  const data = { id, kind, version: rollout.version ?? undefined, state, reason, failures };
  await recordEvent(tx, actor, { type: 'rollout.finished', data });
}

export async function advance(tx: Tx, id: number): Promise<void> {
  let rollout = await requireRollout(tx, SYSTEM, id);
  if (rollout.finished_at) return;
  const before = await progressOf(tx, rollout);
  const failures = failuresIn(before);
  const reason = reasonToFail(rollout, failures);
  if (reason && rollout.state !== 'stopping')
    rollout = await updateRollout(tx, rollout, { state: 'stopping', ending: 'failed', reason });

  await revertCanaries(tx, rollout, before);
  if (rollout.state === 'running') await startNextBatch(tx, rollout, before);
  else await stopFurtherWork(tx, rollout);
  if (rollout.pace.drain) await liftSpentCordons(tx, rollout);

  const after = await progressOf(tx, rollout);
  if (!after.some(({ state }) => state === 'pending' || isActive(state)))
    await finish(tx, rollout, failures.length);
}

import { sql } from 'kysely';
import { type Actor, requireScope, SYSTEM } from '#api/actor';
import { DroverError } from '#api/error';
import type { RolloutView } from '#api/rollouts';
import { recordEvent } from '#events/log';
import { chooseVersion } from '#releases/releases';
import type { Tx } from '#store/database';
import type { Store } from '#store/store';
import { json } from '#store/values';
import { advance, changeRollouts, moveHosts, updateRollout } from './advance.ts';
import { hostsOf, requireRollout, type Rollout, viewRollout } from './records.ts';
import { requireRights } from './spec.ts';
import { refuseIfClaimed } from './start.ts';

const RETRIED = ['failed', 'reverted', 'cancelled'] as const;
const ANOTHER_ATTEMPT = {
  state: 'pending',
  attempt: sql<number>`attempt + 1`,
  operation_id: null,
  notes: '{}',
} as const;

async function control(
  store: Store,
  actor: Actor,
  given: string,
  change: (tx: Tx, rollout: Rollout) => Promise<void>,
): Promise<RolloutView> {
  requireScope(actor, 'hosts:operate');
  const id = Number(given);
  await changeRollouts(store, async (tx) => {
    await change(tx, await requireRollout(tx, actor, id));
    await advance(tx, id);
  });
  return viewRollout(store.db, actor, id);
}

export function wrongState({ id, state }: Rollout, verb: string, next: string): DroverError {
  return new DroverError('conflict', `Rollout ${id} is ${state}, so it cannot be ${verb}.`, next);
}

/** The caller then advances it. */
export async function markPaused(
  tx: Tx,
  actor: Actor,
  rollout: Rollout,
  reason: string,
): Promise<void> {
  await updateRollout(tx, rollout, { state: 'paused', reason });
  await recordEvent(tx, actor, { type: 'rollout.paused', data: { id: rollout.id, reason } });
}

/** No further host begins. Running operations, and a canary's check and soak, continue to their end. */
export function pauseRollout(store: Store, actor: Actor, id: string): Promise<RolloutView> {
  return control(store, actor, id, async (tx, rollout) => {
    if (rollout.state === 'paused') return;
    if (rollout.state !== 'running')
      throw wrongState(rollout, 'paused', 'It begins no further host.');
    await markPaused(tx, actor, rollout, `${actor.name} paused it.`);
  });
}

/** From here on it acts with this actor's rights. */
export function resumeRollout(store: Store, actor: Actor, id: string): Promise<RolloutView> {
  return control(store, actor, id, async (tx, rollout) => {
    requireRights(actor, rollout.pace);
    if (rollout.state === 'running') return;
    if (rollout.state !== 'paused')
      throw wrongState(
        rollout,
        'resumed',
        `\`drover rollout retry ${id}\` takes up one that has ended.`,
      );
    await updateRollout(tx, rollout, { state: 'running', reason: null, actor: json(actor) });
    await recordEvent(tx, actor, { type: 'rollout.resumed', data: { id: rollout.id } });
  });
}

/** The caller then advances it. */
export async function markCancelled(tx: Tx, actor: Actor, rollout: Rollout): Promise<void> {
  if (rollout.state !== 'running' && rollout.state !== 'paused') return;
  const reason = `${actor.name} cancelled it.`;
  await updateRollout(tx, rollout, { state: 'stopping', ending: 'cancelled', reason });
  await recordEvent(tx, actor, { type: 'rollout.cancel_requested', data: { id: rollout.id } });
}

/** The rollout ends once its running operations have. No host is rolled back. */
export function cancelRollout(store: Store, actor: Actor, id: string): Promise<RolloutView> {
  return control(store, actor, id, (tx, rollout) => markCancelled(tx, actor, rollout));
}

/** Refuses if a later rollout has included one of its hosts, because this one must not undo that. */
async function refuseIfOvertaken(tx: Tx, rollout: Rollout): Promise<void> {
  if (rollout.kind === 'restart') return;
  const later = await tx
    .selectFrom('rollout_hosts as own')
    .innerJoin('rollout_hosts as other', 'other.host', 'own.host')
    .select(['other.rollout_id', 'other.host'])
    .where('own.rollout_id', '=', rollout.id)
    .where('own.state', '<>', 'blocked')
    .where('other.rollout_id', '>', rollout.id)
    .where('other.state', '<>', 'blocked')
    .where('other.version', 'is not', null)
    .executeTakeFirst();
  if (!later) return;
  const message = `Rollout ${later.rollout_id} has had ${later.host} since.`;
  throw new DroverError('conflict', message, 'Start a new rollout.');
}

/** Retries the hosts of an ended rollout that failed or were not reached, under the same confirmation. */
export function retryRollout(store: Store, actor: Actor, id: string): Promise<RolloutView> {
  return control(store, actor, id, async (tx, rollout) => {
    requireRights(actor, rollout.pace);
    if (!rollout.finished_at) throw wrongState(rollout, 'retried', 'Wait until it has ended.');
    const hosts = (await hostsOf(tx, rollout.id)).filter(({ state }) => state !== 'blocked');
    if (!hosts.some((host) => RETRIED.some((state) => state === host.state))) {
      const next = 'A new rollout takes the hosts that were blocked or skipped.';
      throw new DroverError('conflict', `Rollout ${id} has no host left to try.`, next);
    }
    await refuseIfClaimed(tx, hosts);
    await refuseIfOvertaken(tx, rollout);
    if (rollout.version !== null) await chooseVersion(tx, rollout.version);

    const change = {
      state: 'running',
      reason: null,
      finished_at: null,
      rollback_request: null,
    } as const;
    const reopened = await updateRollout(tx, rollout, { ...change, actor: json(actor) });
    await recordEvent(tx, actor, { type: 'rollout.retried', data: { id: rollout.id } });
    await tx
      .updateTable('rollout_hosts')
      .set({ claimed: true })
      .where('rollout_id', '=', rollout.id)
      .where('state', '<>', 'blocked')
      .execute();
    await moveHosts(tx, reopened, { from: RETRIED }, ANOTHER_ATTEMPT);
  });
}

/** After a restore, rollouts are paused, because the original installation may have continued them since the backup. */
export async function pauseRestoredRollouts(tx: Tx): Promise<void> {
  await tx
    .updateTable('rollouts')
    .set({ rollback_request: null })
    .where('rollback_request', 'is not', null)
    .execute();
  const unfinished = await tx
    .selectFrom('rollouts')
    .selectAll()
    .where('finished_at', 'is', null)
    .execute();
  const reason = 'Drover was restored from a backup. Check and adopt its hosts, then resume it.';
  const unknown = 'The outcome is unknown: the backup was taken while this was under way.';
  for (const rollout of unfinished) {
    await moveHosts(tx, rollout, { from: ['reverting'] }, { state: 'failed', message: unknown });
    const from = ['updating', 'checking', 'soaking'] as const;
    const changed = sql<boolean>`coalesce(from_digest <> digest, false)`;
    await moveHosts(tx, rollout, { from }, { ...ANOTHER_ATTEMPT, changed, message: unknown });
    if (rollout.state !== 'stopping') await markPaused(tx, SYSTEM, rollout, reason);
    await advance(tx, rollout.id);
  }
}

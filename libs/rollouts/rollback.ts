import { randomUUID } from 'node:crypto';
import { type Actor, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import type { RolloutView } from '#api/rollouts';
import type { Tx } from '#store/database';
import type { DraftHost, RolloutDraft } from '#store/schema-rollouts';
import type { Store } from '#store/store';
import { changeRollouts } from './advance.ts';
import { wrongState } from './control.ts';
import { requireRollout, type Rollout, viewRollout } from './records.ts';
import { batchOf } from './spec.ts';
import { createRollout, findStarted } from './start.ts';
import { restoreTargets } from './targets.ts';

async function draftRollback(tx: Tx, original: Rollout): Promise<RolloutDraft> {
  const { id, selector } = original;
  const changed = await tx
    .selectFrom('rollout_hosts as row')
    .leftJoin('hosts', 'hosts.incarnation_id', 'row.incarnation_id')
    .selectAll('row')
    .select('hosts.generation as present_generation')
    .where('row.rollout_id', '=', id)
    .where('row.changed', '=', true)
    .orderBy('row.position')
    .execute();
  if (changed.length === 0) {
    const message = `Rollout ${id} has left no host with another file than it had.`;
    throw new DroverError('conflict', message, 'There is nothing to roll back.');
  }
  const trial = { canary: 0, soakSec: 0, check: undefined, checkHarness: undefined };
  const pace = { ...original.pace, ...trial, maxFailures: changed.length };
  const hosts = changed.map((row, index): DraftHost => ({
    host: row.host,
    generation: row.present_generation ?? row.generation,
    incarnation_id: row.incarnation_id,
    state: 'pending',
    batch: batchOf(index, pace),
    version: row.from_version ?? undefined,
    digest: row.from_digest ?? undefined,
    from_version: row.version ?? undefined,
    from_digest: row.digest ?? undefined,
  }));
  return { kind: 'rollback', rollbackOf: id, selector, pace, hosts };
}

/** Starts a rollout that returns each host which this one changed to the file that it had. */
export async function rollBackRollout(
  store: Store,
  actor: Actor,
  given: string,
  retryId: string = randomUUID(),
): Promise<RolloutView> {
  requireScope(actor, 'hosts:operate');
  const clientId = `rollback ${retryId}`;
  const id = await changeRollouts(store, async (tx) => {
    const original = await requireRollout(tx, actor, Number(given));
    const started = await findStarted(tx, clientId);
    if (started !== undefined) return started;
    if (original.kind !== 'deploy') {
      const message = `Rollout ${given} is a ${original.kind}, which cannot be rolled back.`;
      throw new DroverError('conflict', message, 'Start a rollout of the release that you want.');
    }
    if (!original.finished_at)
      throw wrongState(original, 'rolled back', 'Cancel it, and wait until it has ended.');
    // At once, so that no plan chooses the release again even if some host does not go back.
    await restoreTargets(tx, actor, original);
    return createRollout(tx, actor, await draftRollback(tx, original), clientId);
  });
  return viewRollout(store.db, actor, id);
}

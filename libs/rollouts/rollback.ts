import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { findActor } from '#access/tokens';
import { type Actor, requireScope, SYSTEM } from '#api/actor';
import { DroverError, explain, isRetryable } from '#api/error';
import type { RollbackBody, RolloutView } from '#api/rollouts';
import type { Tx } from '#store/database';
import type { DraftHost, RolloutDraft } from '#store/schema-rollouts';
import type { Store } from '#store/store';
import { json } from '#store/values';
import type { Timer } from '#work/worker';
import { advance, changeRollouts, updateRollout } from './advance.ts';
import { markCancelled, wrongState } from './control.ts';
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

async function startRollback(
  tx: Tx,
  actor: Actor,
  original: Rollout,
  clientId: string,
): Promise<number> {
  await updateRollout(tx, original, { rollback_request: null });
  // At once, so that no plan chooses the release again even if some host does not go back.
  await restoreTargets(tx, actor, original);
  return createRollout(tx, actor, await draftRollback(tx, original), clientId);
}

/**
 * Starts a rollout that returns each host which this one changed to the file that it had. With
 * `cancel`, one that has not ended is cancelled and returned, and its rollback starts once it ends.
 */
export async function rollBackRollout(
  store: Store,
  actor: Actor,
  given: string,
  { cancel }: RollbackBody,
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
    if (original.finished_at) return startRollback(tx, actor, original, clientId);
    if (!cancel)
      throw wrongState(original, 'rolled back', 'Ask again with `cancel`, which cancels it first.');
    await markCancelled(tx, actor, original);
    await updateRollout(tx, original, { rollback_request: json({ actor, clientId }) });
    await advance(tx, original.id);
    return original.id;
  });
  return viewRollout(store.db, actor, id);
}

/** Starts the rollback with the rights that the token which asked for it has now. */
async function startRequested(tx: Tx, id: number): Promise<void> {
  const { rollback_request: request, finished_at } = await requireRollout(tx, SYSTEM, id);
  // Another replica was first, or someone has retried the rollout.
  if (!request || !finished_at) return;
  const { token, name, requestId } = request.actor;
  const actor = token ? await findActor(tx, token.id) : request.actor;
  if (!actor) {
    const message = `The token ${name} was revoked or has expired.`;
    throw new DroverError('forbidden', message, `Run \`drover rollout rollback ${id}\`.`);
  }
  requireScope(actor, 'hosts:operate');
  const original = await requireRollout(tx, actor, id);
  await startRollback(tx, { ...actor, requestId }, original, request.clientId);
}

/** Starts the rollbacks that were waiting for their rollouts to end. */
export function rollbackTimer(store: Store): Timer {
  const { db } = store;
  const isDue = sql<boolean>`rollback_request is not null and finished_at is not null`;
  return {
    name: 'rollbacks',
    when: sql`exists (select from rollouts where ${isDue})`,
    async run() {
      for (const { id } of await db.selectFrom('rollouts').select('id').where(isDue).execute()) {
        try {
          await changeRollouts(store, (tx) => startRequested(tx, id));
        } catch (error) {
          if (!(error instanceof DroverError) || isRetryable(error)) throw error;
          const why = `It was not rolled back. ${explain(error)}`;
          await db
            .updateTable('rollouts')
            .set({ rollback_request: null, reason: sql`concat_ws(' ', reason, ${why}::text)` })
            .where('id', '=', id)
            .where(isDue)
            .execute();
        }
      }
    },
  };
}

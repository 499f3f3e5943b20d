import { sql } from 'kysely';
import { SYSTEM } from '#api/actor';
import { isActive } from '#api/rollouts';
import { recordEvent } from '#events/log';
import { Topic } from '#hosts/context';
import { rolloutHolder, setCordon } from '#hosts/cordon';
import { transact, type Tx } from '#store/database';
import { fromNow, json, NOW, storable } from '#store/values';
import { Superseded } from '#work/lease';
import { advance, changeRollouts } from './advance.ts';
import { markPaused } from './control.ts';
import { requireRollout } from './records.ts';
import type { Outcome, Step } from './step.ts';

const MAX_MESSAGE_CHARS = 4096;

/** Saves a step's outcome. Throws if this worker no longer has the host, as after a pause. */
export async function writeOutcome(
  tx: Tx,
  { rollout, row }: Step,
  outcome: Outcome,
): Promise<void> {
  const { state = row.state, waitMs = 0, columns } = outcome;
  const message = outcome.message && storable(outcome.message.slice(0, MAX_MESSAGE_CHARS));
  const moves = state !== row.state;
  const { numUpdatedRows } = await tx
    .updateTable('rollout_hosts')
    .set({
      ...columns,
      ...(moves && { state, since: NOW }),
      message: message ?? (moves ? null : row.message),
      notes: json({ ...row.notes, troubleAtMs: undefined, ...outcome.notes }),
      due_at: isActive(state) ? fromNow(waitMs) : null,
      turns: sql`turns + 1`,
    })
    .where((it) => it.and({ rollout_id: rollout.id, position: row.position, turns: row.turns }))
    .executeTakeFirstOrThrow();
  if (numUpdatedRows === 0n) throw new Superseded(`${row.host} is no longer this worker's`);
  if (!moves) return;
  const data = { id: rollout.id, state, message };
  await recordEvent(tx, rollout.actor, { type: 'rollout.host_changed', host: row.host, data });
}

export async function saveOutcome(step: Step, outcome: Outcome): Promise<void> {
  const { services, rollout, row } = step;
  const { db, wakeups } = services;
  const { state, pause, cordon } = outcome;
  if (!state && !pause && !cordon) return transact(db, (tx) => writeOutcome(tx, step, outcome));

  await changeRollouts(services, async (tx) => {
    await writeOutcome(tx, step, outcome);
    if (cordon) await setCordon(tx, rollout.actor, row.host, rolloutHolder(rollout.id));
    if (pause) {
      const now = await requireRollout(tx, SYSTEM, rollout.id);
      const isSameActor = now.actor.token?.id === rollout.actor.token?.id;
      if (now.state === 'running' && isSameActor) await markPaused(tx, SYSTEM, now, pause);
    }
    await advance(tx, rollout.id);
  });
  if (rollout.pace.drain) wakeups.publish(Topic.hosts);
}

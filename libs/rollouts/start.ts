import { sql } from 'kysely';
import { type Actor, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import { formatSelector } from '#api/labels';
import type { RolloutSpec, RolloutView } from '#api/rollouts';
import { recordEvent } from '#events/log';
import { chooseVersion } from '#releases/releases';
import type { Db, Tx } from '#store/database';
import type { RolloutDraft } from '#store/schema-rollouts';
import type { Store } from '#store/store';
import { isUuid, json, NOW, storable } from '#store/values';
import { advance, changeRollouts } from './advance.ts';
import type { RolloutContext } from './context.ts';
import { keepLaterReleases } from './later-releases.ts';
import { draftRollout } from './plan.ts';
import { listClaims, viewRollout } from './records.ts';
import { requireRights } from './spec.ts';

export async function findStarted(db: Db | Tx, clientId: string): Promise<number | undefined> {
  const started = await db
    .selectFrom('rollouts')
    .select('id')
    .where('client_id', '=', clientId)
    .executeTakeFirst();
  return started?.id;
}

export async function refuseIfClaimed(tx: Tx, hosts: { host: string }[]): Promise<void> {
  const claims = await listClaims(tx);
  const taken = hosts.find(({ host }) => claims.has(host))?.host;
  if (taken === undefined) return;
  const id = claims.get(taken);
  throw new DroverError(
    'conflict',
    `Rollout ${id} has ${taken}, and has not ended.`,
    `Wait for it, or run \`drover rollout cancel ${id}\`.`,
  );
}

/** Returns the new rollout's id. Runs inside `changeRollouts`. */
export async function createRollout(
  tx: Tx,
  actor: Actor,
  { kind, version, rollbackOf, selector, pace, hosts }: RolloutDraft,
  clientId: string,
): Promise<number> {
  requireRights(actor, pace);
  const claimed = hosts.filter(({ state }) => state !== 'blocked');
  if (claimed.length === 0) {
    const [first] = hosts;
    throw new DroverError(
      'conflict',
      'Every host is blocked.',
      `${first?.host}: ${first?.message}`,
    );
  }
  await refuseIfClaimed(tx, claimed);
  if (version !== undefined) await chooseVersion(tx, version);
  const { id } = await tx
    .insertInto('rollouts')
    .values({
      client_id: clientId,
      kind,
      version,
      rollback_of: rollbackOf,
      selector: json(selector),
      pace: json(pace),
      actor: json(actor),
    })
    .returning('id')
    .executeTakeFirstOrThrow();
  const rows = hosts.map((host, position) => ({
    rollout_id: id,
    position,
    host: host.host,
    generation: host.generation,
    incarnation_id: host.incarnation_id,
    batch: host.batch,
    state: host.state,
    message: host.message && storable(host.message),
    claimed: host.state !== 'blocked',
    version: host.version,
    digest: host.digest,
    from_version: host.from_version && storable(host.from_version),
    from_digest: host.from_digest,
  }));
  await tx.insertInto('rollout_hosts').values(rows).execute();
  const data = { id, kind, version, rollbackOf, selector: formatSelector(selector) };
  await recordEvent(tx, actor, { type: 'rollout.started', data });
  await advance(tx, id);
  return id;
}

async function takePlan(tx: Tx, actor: Actor, planId: string): Promise<RolloutDraft> {
  const plan =
    isUuid(planId) &&
    (await tx
      .deleteFrom('rollout_plans')
      .where('id', '=', planId)
      .where(sql<boolean>`token_id is not distinct from ${actor.token?.id ?? null}::uuid`)
      .where('expires_at', '>', NOW)
      .returning('draft')
      .executeTakeFirst());
  if (plan) return plan.draft;
  const message = 'This token has no such plan. A plan lasts 15 minutes.';
  throw new DroverError('token_expired', message, 'Plan again.');
}

/** Carries out a plan. Sending its id again returns the same rollout. */
export async function startRollout(
  store: Store,
  actor: Actor,
  planId: string,
): Promise<RolloutView> {
  requireScope(actor, 'hosts:operate');
  const clientId = `plan ${actor.token?.id} ${storable(planId)}`;
  const id = await changeRollouts(
    store,
    async (tx) =>
      (await findStarted(tx, clientId)) ??
      createRollout(tx, actor, await takePlan(tx, actor, planId), clientId),
  );
  return viewRollout(store.db, actor, id);
}

/**
 * Plans and starts with nobody to confirm, and returns without waiting for the end. However often
 * and wherever it is called with one `idempotencyId`, there is one rollout. Throws `conflict` if
 * every host is blocked, as by an earlier rollout, and `not_found` if none matches.
 * `alongside` runs in the transaction that starts it, and can prevent that by throwing.
 */
export async function startUnattendedRollout(
  context: RolloutContext,
  actor: Actor,
  spec: RolloutSpec,
  { idempotencyId, decidedAt }: { idempotencyId: string; decidedAt: Date },
  alongside: (tx: Tx, id: number) => Promise<void>,
): Promise<RolloutView> {
  requireRights(actor, spec);
  const clientId = `unattended ${idempotencyId}`;
  const draft = await keepLaterReleases(
    context.db,
    await draftRollout(context, actor, spec),
    decidedAt,
  );
  const id = await changeRollouts(context, async (tx) => {
    const started =
      (await findStarted(tx, clientId)) ?? (await createRollout(tx, actor, draft, clientId));
    await alongside(tx, started);
    return started;
  });
  return viewRollout(context.db, actor, id);
}

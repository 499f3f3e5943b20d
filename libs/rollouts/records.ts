import { type Selectable, type SelectQueryBuilder, sql } from 'kysely';
import { type Actor, type Labels, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import { formatSelector } from '#api/labels';
import { formatOperationId } from '#api/operations';
import type {
  RolloutHostView,
  RolloutList,
  RolloutQuery,
  RolloutSummary,
  RolloutView,
} from '#api/rollouts';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { DAY_MS, fromNow, json, NOW } from '#store/values';

export type Rollout = Selectable<Database['rollouts']>;
export type RolloutHost = Selectable<Database['rollout_hosts']>;

/** The labels that its hosts must still have. A rollback also covers hosts that have been relabelled. */
export function reachOf({ kind, selector, actor }: Rollout): Labels {
  return kind === 'rollback' ? actor.selector : selector;
}

/** A token with a selector sees only the rollouts whose own selector is at least as narrow. */
function selectRollouts(
  db: Db | Tx,
  actor: Actor,
): SelectQueryBuilder<Database, 'rollouts', Rollout> {
  return db
    .selectFrom('rollouts')
    .selectAll()
    .where(sql<boolean>`selector @> ${json(actor.selector)}::jsonb`);
}

/** A host may have been relabelled since, so that the actor can no longer see it. */
function visibleHosts(db: Db | Tx, actor: Actor, ids: number[]) {
  return db
    .selectFrom('rollout_hosts')
    .leftJoin('hosts', 'hosts.incarnation_id', 'rollout_hosts.incarnation_id')
    .where(sql<boolean>`rollout_id = any(${ids})`)
    .where(sql<boolean>`coalesce(hosts.labels, '{}') @> ${json(actor.selector)}::jsonb`);
}

export async function requireRollout(db: Db | Tx, actor: Actor, id: number): Promise<Rollout> {
  const rollout = await selectRollouts(db, actor).where('id', '=', id).executeTakeFirst();
  if (rollout) return rollout;
  throw new DroverError('not_found', `There is no rollout ${id}.`, 'See `drover rollout list`.');
}

export function hostsOf(tx: Tx, id: number): Promise<RolloutHost[]> {
  return tx
    .selectFrom('rollout_hosts')
    .selectAll()
    .where('rollout_id', '=', id)
    .orderBy('position')
    .execute();
}

function summarise(rollout: Rollout, counts: Record<string, number>): RolloutSummary {
  return {
    id: String(rollout.id),
    kind: rollout.kind,
    state: rollout.state,
    ok: rollout.finished_at ? rollout.state === 'complete' && !counts.blocked : undefined,
    reason: rollout.reason ?? undefined,
    release: rollout.version ?? undefined,
    rollbackOf: rollout.rollback_of?.toString(),
    rollbackPending: rollout.rollback_request ? true : undefined,
    selector: formatSelector(rollout.selector),
    pace: rollout.pace,
    counts,
    actor: rollout.actor.name,
    createdAt: timestamp(rollout.created_at),
    finishedAt: rollout.finished_at ? timestamp(rollout.finished_at) : undefined,
  };
}

function viewHost(row: RolloutHost): RolloutHostView {
  return {
    host: row.host,
    batch: row.batch ?? undefined,
    state: row.state,
    message: row.message ?? undefined,
    from: row.from_version ?? undefined,
    to: row.version ?? undefined,
    digest: row.digest ?? undefined,
    changed: row.changed,
    operationId: row.operation_id ? formatOperationId(row.operation_id) : undefined,
    checkRef: row.notes.checkRef,
    since: timestamp(row.since),
  };
}

/** For a caller that has checked the actor's scope. */
export async function viewRollout(db: Db, actor: Actor, id: number): Promise<RolloutView> {
  // Read in this order, so that a rollout which has ended never shows a host in progress.
  const rollout = await requireRollout(db, actor, id);
  const rows = await visibleHosts(db, actor, [id])
    .selectAll('rollout_hosts')
    .orderBy('position')
    .execute();
  const counts: Record<string, number> = {};
  for (const { state } of rows) counts[state] = (counts[state] ?? 0) + 1;
  const rollback = await selectRollouts(db, actor)
    .where('rollback_of', '=', id)
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
  return {
    ...summarise(rollout, counts),
    rollbackId: rollback?.id.toString(),
    hosts: rows.map(viewHost),
  };
}

export function getRollout(db: Db, actor: Actor, id: string): Promise<RolloutView> {
  requireScope(actor, 'read');
  return viewRollout(db, actor, Number(id));
}

export async function listRollouts(
  db: Db,
  actor: Actor,
  { state, cursor, limit = 50 }: RolloutQuery,
): Promise<RolloutList> {
  requireScope(actor, 'read');
  let query = selectRollouts(db, actor)
    .orderBy('id', 'desc')
    .limit(limit + 1);
  if (state) query = query.where('state', '=', state);
  if (cursor) query = query.where('id', '<', Number(cursor));
  const rows = await query.execute();
  const ids = rows.map(({ id }) => id);
  const tallies = await visibleHosts(db, actor, ids)
    .select(['rollout_id', 'state', sql<number>`count(*)`.as('count')])
    .groupBy(['rollout_id', 'state'])
    .execute();
  const rollouts = rows.slice(0, limit).map((rollout) => {
    const own = tallies.filter((tally) => tally.rollout_id === rollout.id);
    return summarise(rollout, Object.fromEntries(own.map((tally) => [tally.state, tally.count])));
  });
  return { rollouts, nextCursor: rows.length > limit ? rollouts.at(-1)?.id : undefined };
}

/** For each host that a rollout has claimed, that rollout's id. */
export async function listClaims(db: Db | Tx): Promise<Map<string, number>> {
  const claims = await db
    .selectFrom('rollout_hosts')
    .select(['host', 'rollout_id'])
    .where('claimed', '=', true)
    .execute();
  return new Map(claims.map((claim) => [claim.host, claim.rollout_id]));
}

export async function pruneRollouts(db: Db, days: number): Promise<void> {
  await db.deleteFrom('rollout_plans').where('expires_at', '<', NOW).execute();
  await db
    .deleteFrom('rollouts')
    .where('finished_at', '<', fromNow(-days * DAY_MS))
    .execute();
}

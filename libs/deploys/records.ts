import {
  type Nullable,
  type RawBuilder,
  type Selectable,
  type SelectQueryBuilder,
  sql,
} from 'kysely';
import { type Actor, requireScope } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import {
  formatOperationId,
  type OperationList,
  type OperationQuery,
  type OperationView,
} from '#api/operations';
import { recordEvent } from '#events/log';
import { isHostName } from '#hosts/entry';
import { deleteGate, type GateClaim, handGateToOperation } from '#hosts/gate';
import type { Host } from '#hosts/hosts';
import { type Db, lockUntilCommit, type Tx } from '#store/database';
import type { Database, Deployment, OperationResult } from '#store/schema';
import { DAY_MS, fromNow, json, NOW, timestampOf } from '#store/values';

const PROGRESS_LINES = 50;
const MAX_LINE_CHARS = 8192;

export type Operation = Selectable<Database['operations']> & { host_removed: boolean };

type WithHost = Omit<Database, 'hosts'> & { hosts: Nullable<Database['hosts']> };

export interface NewOperation {
  clientOperationId: string;
  /** Absent for a restart. */
  deployment?: Deployment;
}

export function parseOperationId(text: string): number | undefined {
  const id = /^\d{1,20}$/.test(text) ? Number(text) : NaN;
  return Number.isSafeInteger(id) ? id : undefined;
}

/** Operations on the hosts that this actor may see. */
export function selectOperations(
  db: Db | Tx,
  actor: Actor,
): SelectQueryBuilder<WithHost, 'operations' | 'hosts', Operation> {
  return db
    .selectFrom('operations')
    .leftJoin('hosts', 'hosts.name', 'operations.host')
    .selectAll('operations')
    .select(
      sql<boolean>`(hosts.incarnation_id is distinct from operations.incarnation_id
        or hosts.removed_at is not null)`.as('host_removed'),
    )
    .where(sql<boolean>`coalesce(hosts.labels, '{}') @> ${json(actor.selector)}::jsonb`);
}

export function viewOperation(operation: Operation): OperationView {
  const { result } = operation;
  return {
    id: formatOperationId(operation.id),
    clientOperationId: operation.client_operation_id,
    host: operation.host,
    generation: operation.generation,
    incarnationId: operation.incarnation_id,
    kind: operation.kind,
    state: operation.state,
    progress: operation.progress,
    result: result ? { ok: result.ok, message: result.message } : undefined,
    createdAt: timestamp(operation.created_at),
    updatedAt: timestamp(operation.updated_at),
    hostRemoved: operation.host_removed,
    compacted: operation.compaction === null ? undefined : true,
    progressTotal: operation.progress_total,
    step: operation.checkpoint?.step,
    version: operation.deployment?.version,
    actor: operation.actor.name,
    errorCode: result?.errorCode,
    rolledBack: result?.rolledBack ?? false,
    cancelRequested: operation.cancel_requested,
  };
}

export async function requireOperation(
  db: Db | Tx,
  actor: Actor,
  id: number | undefined,
): Promise<Operation> {
  const operation = await selectOperations(db, actor)
    .where('operations.id', '=', id ?? 0)
    .executeTakeFirst();
  if (operation) return operation;
  throw new DroverError('not_found', 'There is no such operation.', 'See `drover operation list`.');
}

export async function getOperation(db: Db, actor: Actor, id: string): Promise<OperationView> {
  requireScope(actor, 'read');
  return viewOperation(await requireOperation(db, actor, parseOperationId(id)));
}

/** Newest first, across every generation of each host. */
export async function listOperations(
  db: Db,
  actor: Actor,
  { host, state, cursor, limit = 50 }: OperationQuery,
): Promise<OperationList> {
  requireScope(actor, 'read');
  if (host !== undefined && !isHostName(host)) return { operations: [] };
  let query = selectOperations(db, actor)
    .orderBy('operations.id', 'desc')
    .limit(limit + 1);
  if (host !== undefined) query = query.where('operations.host', '=', host);
  if (state) query = query.where('state', '=', state);
  if (cursor) query = query.where('operations.id', '<', parseOperationId(cursor) ?? 0);
  const rows = await query.execute();
  const operations = rows.slice(0, limit).map(viewOperation);
  return { operations, nextCursor: rows.length > limit ? operations.at(-1)?.id : undefined };
}

/** Zero if there has been none. */
export async function lastFinishedOperation(db: Db, host: string): Promise<number> {
  const { id } = await db
    .selectFrom('operations')
    .select(sql<number>`coalesce(max(id), 0)`.as('id'))
    .where('host', '=', host)
    .where('result', 'is not', null)
    .executeTakeFirstOrThrow();
  return id;
}

/** Ids then commit in order, so a reader that pages by id misses none. */
export function lockOperations(tx: Tx): Promise<void> {
  return lockUntilCommit(tx, 'operations');
}

/** Creates the record and gives it the caller's gate. From this commit on, it will be run. */
export async function createOperation(
  tx: Tx,
  actor: Actor,
  host: Host,
  gate: GateClaim,
  { clientOperationId, deployment }: NewOperation,
): Promise<Operation> {
  await lockOperations(tx);
  const operation = await tx
    .insertInto('operations')
    .values({
      client_operation_id: clientOperationId,
      host: host.name,
      generation: host.generation,
      incarnation_id: host.incarnation_id,
      kind: deployment ? 'deploy' : 'restart',
      actor: json(actor),
      deployment: deployment ? json(deployment) : null,
    })
    .returningAll()
    .executeTakeFirstOrThrow();
  await handGateToOperation(tx, gate, operation.id);
  const data = { id: operation.id, kind: operation.kind, version: deployment?.version };
  await recordEvent(tx, actor, { type: 'operation.created', host: host.name, data });
  return { ...operation, host_removed: false };
}

/** The columns to set for one more line of progress. */
export function withProgress(message: string): {
  progress: RawBuilder<string>;
  progress_total: RawBuilder<number>;
  updated_at: RawBuilder<Date>;
} {
  const line = sql`jsonb_build_object('ts', ${timestampOf(NOW)})
    || ${json({ message: message.slice(0, MAX_LINE_CHARS) })}::jsonb`;
  return {
    progress: sql`(case when jsonb_array_length(progress) >= ${PROGRESS_LINES}
      then progress - 0 else progress end) || jsonb_build_array(${line})`,
    progress_total: sql`progress_total + 1`,
    updated_at: NOW,
  };
}

/** Ends the operation and frees its gate. The caller has confirmed that it holds the gate. */
export async function finishOperation(
  tx: Tx,
  { id, host, actor }: Operation,
  gate: GateClaim,
  state: 'complete' | 'failed' | 'interrupted',
  result: OperationResult,
): Promise<void> {
  await tx
    .updateTable('operations')
    .set({ state, result: json(result), updated_at: NOW })
    .where('id', '=', id)
    .execute();
  await deleteGate(tx, gate);
  await recordEvent(tx, actor, {
    type: 'operation.finished',
    host,
    data: { id, state, ...result },
  });
}

/** Old records lose their progress and leave the listings, but still answer a replay. */
export async function compactOperations(db: Db, days: number, perHost: number): Promise<void> {
  const past = (kept: number): RawBuilder<number> => sql`(select id from (
    select id, row_number() over (partition by host order by id desc) as position
    from operations where result is not null) ranked where position > ${kept})`;
  await sql`delete from operations where id in ${past(perHost * 2)}
    or (compaction is not null and host not in (select name from hosts))`.execute(db);
  await sql`update operations set progress = '[]', compaction = nextval('operation_compactions')
    where compaction is null and result is not null
    and (updated_at < ${fromNow(-days * DAY_MS)} or id in ${past(perHost)})`.execute(db);
}

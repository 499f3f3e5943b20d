import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import { type Static, Type } from 'typebox';
import { type Actor, canSee, requireScope } from '#api/actor';
import { parse } from '#api/common';
import { DroverError, invalidRequest } from '#api/error';
import { OPERATION_STATES, type OperationState, type OperationView } from '#api/operations';
import { staleEntry } from '#hosts/hosts';
import type { Db } from '#store/database';
import { storable } from '#store/values';
import { parseOperationId, selectOperations, viewOperation } from './records.ts';

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 200;
const STATES: readonly string[] = [...OPERATION_STATES, 'orphan-unverified'];

const Count = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
const text = Type.Optional(Type.String());

export const PageRequest = Type.Object({
  name: text,
  operationId: text,
  state: text,
  generation: Type.Optional(Count),
  incarnationId: text,
  id: text,
  limit: Type.Optional(Count),
  cursor: text,
});
type PageRequest = Static<typeof PageRequest>;

/** Holds a digest of the boundaries, so that its size is the same for any fleet. */
const Cursor = Type.Object({
  after: Count,
  hostsThrough: Count,
  compaction: Count,
  basis: Type.String(),
});
type Cursor = Static<typeof Cursor>;

type Boundary = { generation: number; incarnationId: string; presenceEpoch: number } | 'absent';

export interface Page {
  operations: OperationView[];
  generation?: number;
  incarnationId?: string;
  hostBoundaries?: Record<string, Boundary>;
  nextCursor?: string;
}

function decodeCursor(cursor: string): Cursor {
  try {
    return parse(Cursor, 'cursor', JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch {
    throw invalidRequest('The cursor is malformed.', 'List again without one.');
  }
}

function checkRequest({ name, state, generation, incarnationId }: PageRequest): void {
  if (state && !STATES.includes(state))
    throw invalidRequest(`state must be one of ${STATES.join(', ')}.`);
  if (generation && !name) throw invalidRequest('generation needs name.');
  if (incarnationId && !generation) throw invalidRequest('incarnationId needs generation.');
}

async function readHosts(db: Db, actor: Actor, name: string | undefined, cursor?: Cursor) {
  let query = db
    .selectFrom('hosts')
    .select([
      'name',
      'generation',
      'incarnation_id',
      'presence_epoch',
      'first_generation',
      'labels',
    ])
    .select(sql<boolean>`exists (select from operations where host = hosts.name)`.as('has_records'))
    .orderBy('name');
  if (name) query = query.where('name', '=', storable(name));
  if (cursor) query = query.where('first_generation', '<=', cursor.hostsThrough);
  const hosts = (await query.execute()).filter((host) => canSee(actor, host.labels));
  return hosts.map((host) => {
    const { generation, incarnation_id: incarnationId, presence_epoch: presenceEpoch } = host;
    const boundary: Boundary = host.has_records
      ? { generation, incarnationId, presenceEpoch }
      : 'absent';
    return { ...host, boundary };
  });
}

/** `evener/host/operations`: oldest first, and by default only each host's current pair. */
export async function pageOperations(db: Db, actor: Actor, given: PageRequest): Promise<Page> {
  requireScope(actor, 'read');
  const request = { ...given, name: given.name?.trim() };
  checkRequest(request);
  const { name, id, operationId, state } = request;
  const cursor = request.cursor ? decodeCursor(request.cursor) : undefined;
  const hosts = await readHosts(db, actor, name, cursor);

  const named = name ? hosts[0] : undefined;
  if (
    named &&
    request.generation &&
    request.generation !== named.generation &&
    !request.incarnationId
  ) {
    throw invalidRequest('An earlier generation needs its incarnationId.');
  }
  const pair = named && {
    generation: request.generation || named.generation,
    incarnationId: request.incarnationId || named.incarnation_id,
  };
  const boundaries = Object.fromEntries(hosts.map((host) => [host.name, host.boundary]));
  const basis = createHash('sha256')
    .update(JSON.stringify([name, pair, boundaries]))
    .digest('base64url');
  if (cursor && cursor.basis !== basis) {
    throw staleEntry('generation', 'A host has changed since this listing began.', 'List again.');
  }
  if (name && !named) return { operations: [] };

  const hostsThrough =
    cursor?.hostsThrough ?? Math.max(0, ...hosts.map((host) => host.first_generation));
  let inScope = selectOperations(db, actor);
  if (name) inScope = inScope.where('operations.host', '=', name);
  if (id) inScope = inScope.where('operations.id', '=', parseOperationId(id) ?? 0);
  else inScope = inScope.where('hosts.first_generation', '<=', hostsThrough);
  if (pair && (request.generation || !id)) {
    inScope = inScope
      .where('operations.generation', '=', pair.generation)
      .where(sql`operations.incarnation_id::text`, '=', storable(pair.incarnationId));
  } else if (!id) {
    inScope = inScope.whereRef('operations.generation', '=', 'hosts.generation');
  }

  const { compaction } = await db
    .selectFrom('operations')
    .select(sql<number>`coalesce(max(compaction), 0)`.as('compaction'))
    .executeTakeFirstOrThrow();
  const lost =
    cursor &&
    (await inScope
      .where('compaction', '>', cursor.compaction)
      .where('operations.id', '<=', cursor.after)
      .executeTakeFirst());
  if (lost) {
    throw new DroverError(
      'cursor_invalidated',
      'Old records were compacted meanwhile.',
      'List again.',
      {
        compactSeq: lost.compaction,
        host: lost.host,
        bounds: boundaries[lost.host],
      },
    );
  }

  let query = inScope.where('operations.id', '>', cursor?.after ?? 0);
  if (operationId) query = query.where('client_operation_id', '=', storable(operationId));
  else if (!id) query = query.where('compaction', 'is', null);
  if (state) query = query.where('state', '=', state as OperationState);
  const limit = Math.min(request.limit || DEFAULT_LIMIT, MAX_LIMIT);
  const rows = await query.orderBy('operations.id').limit(limit).execute();

  const after = rows.at(-1)?.id;
  const next = after && JSON.stringify({ after, hostsThrough, compaction, basis } satisfies Cursor);
  return {
    operations: rows.map(viewOperation),
    ...(pair ?? { hostBoundaries: boundaries }),
    nextCursor: next ? Buffer.from(next).toString('base64url') : undefined,
  };
}

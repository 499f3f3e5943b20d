import { type Selectable, sql } from 'kysely';
import { DroverError } from '#api/error';
import type { HostView } from '#api/hosts';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { DAY_MS, fromNow, json } from '#store/values';
import { staleEntry } from './hosts.ts';

const KEPT_SUPERSEDED = 8;
const KEPT_MARKERS = 64;

const IS_CURRENT = sql<boolean>`exists (select from hosts where hosts.name = host_receipts.host
  and hosts.generation = host_receipts.generation
  and hosts.incarnation_id = host_receipts.incarnation_id)`;

export interface MutationKey {
  mutationId: string | undefined;
  name: string;
  method: Selectable<Database['host_receipts']>['method'];
}

export interface Receipt {
  host: HostView;
  remnantId?: string;
  /** For an update: whether Drover was keeping the host attached, or trying to, before it. */
  wasAttached?: boolean;
}

/** The recorded result if this call has been made before. Payloads are never compared. */
export async function findReceipt(tx: Tx, key: MutationKey): Promise<Receipt | undefined> {
  if (key.mutationId === undefined) return undefined;
  const rows = await tx
    .selectFrom('host_receipts')
    .select(['host', 'method', 'result', 'remnant_id', 'was_attached', IS_CURRENT.as('current')])
    .where('mutation_id', '=', key.mutationId)
    .execute();
  const own = rows.find((row) => row.host === key.name && row.method === key.method);
  const other = rows.find((row) => row !== own && row.current);

  if (other && !own?.current) {
    throw new DroverError(
      'conflicting_mutation_id',
      `This mutationId was already used for another call (${other.method}).`,
      'Give each change an id of its own.',
    );
  }
  if (!own) return undefined;
  if (own.result)
    return {
      host: own.result,
      remnantId: own.remnant_id ?? undefined,
      wasAttached: own.was_attached || undefined,
    };
  throw staleEntry(
    'pruned-generation',
    'This mutation was applied long ago, and its result is no longer kept.',
    'Read the host again.',
  );
}

export async function saveReceipt(tx: Tx, key: MutationKey, receipt: Receipt): Promise<void> {
  if (key.mutationId !== undefined) {
    await tx
      .insertInto('host_receipts')
      .values({
        mutation_id: key.mutationId,
        host: key.name,
        method: key.method,
        generation: receipt.host.generation,
        incarnation_id: receipt.host.incarnationId,
        result: json(receipt.host),
        remnant_id: receipt.remnantId,
        was_attached: receipt.wasAttached,
      })
      .execute();
  }
  const supersededPast = (kept: number) =>
    tx
      .selectFrom('host_receipts')
      .select('id')
      .where('host', '=', key.name)
      .where(sql<boolean>`not ${IS_CURRENT}`)
      .orderBy('id', 'desc')
      .offset(kept);
  await tx
    .deleteFrom('host_receipts')
    .where('id', 'in', supersededPast(KEPT_SUPERSEDED + KEPT_MARKERS))
    .execute();
  await tx
    .updateTable('host_receipts')
    .set({ result: null })
    .where('id', 'in', supersededPast(KEPT_SUPERSEDED))
    .execute();
}

export async function pruneReceipts(db: Db, days: number): Promise<void> {
  await db
    .deleteFrom('host_receipts')
    .where('created_at', '<', fromNow(-days * DAY_MS))
    .where(sql<boolean>`not ${IS_CURRENT}`)
    .execute();
}

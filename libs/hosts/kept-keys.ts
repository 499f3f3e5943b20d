// What Drover remembers of a removed host's API keys, for when its name or its machine comes back.
import { sql } from 'kysely';
import { type Actor, canSee } from '#api/actor';
import type { HostEntry } from '#api/hosts';
import type { Tx } from '#store/database';
import { placeOf } from './dial.ts';
import { isSameMachine } from './entry.ts';

/** Only the host's revokes stay on record. */
export async function forgetPushes(tx: Tx, host: string): Promise<void> {
  await sql`with forgotten as (delete from credential_deliveries where host = ${host} and not withheld)
    update credential_deliveries set state = 'revoked', may_hold = false, reason = null
    where host = ${host} and withheld`.execute(tx);
}

function selectKeptKeys(tx: Tx) {
  return tx
    .selectFrom('credential_deliveries')
    .innerJoin('hosts', 'hosts.name', 'credential_deliveries.host')
    .where('may_hold', '=', true)
    .where('removed_at', 'is not', null);
}

/** The hosts that were removed with this key still on them. */
export async function removedHolders(tx: Tx, actor: Actor, provider: string): Promise<string[]> {
  const rows = await selectKeptKeys(tx)
    .select(['name', 'labels'])
    .where('provider', '=', provider)
    .execute();
  return rows.filter(({ labels }) => canSee(actor, labels)).map(({ name }) => name);
}

function isSameAccount(a: HostEntry, b: HostEntry): boolean {
  return (
    isSameMachine(a, b) && placeOf(a).user === placeOf(b).user && a.configPath === b.configPath
  );
}

/**
 * Gives a new host the revokes recorded under its name, and the keys that were left on its machine under any name. A
 * later revoke or removal must still find those.
 */
export async function inheritKeys(
  tx: Tx,
  name: string,
  entry: HostEntry,
  incarnationId: string,
): Promise<void> {
  const kept = (
    await selectKeptKeys(tx).select(['host', 'entry', 'provider', 'state', 'withheld']).execute()
  ).filter((row) => isSameAccount(row.entry, entry));
  for (const host of new Set([name, ...kept.map((row) => row.host)])) await forgetPushes(tx, host);
  for (const { provider, state, withheld } of kept) {
    await tx
      .insertInto('credential_deliveries')
      .values({
        host: name,
        incarnation_id: incarnationId,
        provider,
        state,
        withheld,
        may_hold: true,
      })
      .onConflict((conflict) =>
        conflict
          .columns(['host', 'provider'])
          .doUpdateSet({ state, may_hold: true, revision: null }),
      )
      .execute();
  }
}

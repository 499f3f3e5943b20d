// The record of which hosts must lose a key, and must not be given it again.
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { recordEvent } from '#events/log';
import type { Db, Tx } from '#store/database';
import { NOW } from '#store/values';

/** Keeps pushes from giving these hosts the key until it is set again, unless the push is forced. */
export async function withhold(tx: Tx, provider: string, hosts: string[]): Promise<void> {
  await sql`
    insert into credential_deliveries (host, incarnation_id, provider, state, may_hold, withheld)
    select name, incarnation_id, ${provider}, 'revoked', false, true
    from hosts where name = any(${hosts})
    on conflict (host, provider) do update set withheld = true`.execute(tx);
}

export async function withheldFrom(db: Db | Tx, host: string): Promise<string[]> {
  const rows = await db
    .selectFrom('credential_deliveries')
    .select('provider')
    .where('host', '=', host)
    .where('withheld', '=', true)
    .execute();
  return rows.map(({ provider }) => provider);
}

/** The hosts that Drover may have given this key, and has not cleared since. */
export async function holdersOf(tx: Tx, provider: string): Promise<string[]> {
  const rows = await tx
    .selectFrom('credential_deliveries')
    .select('host')
    .where('provider', '=', provider)
    .where('may_hold', '=', true)
    .execute();
  return rows.map(({ host }) => host);
}

/** A worker clears the key on each of these hosts, now or when it is next online. */
export async function requestRevokes(
  tx: Tx,
  actor: Actor,
  provider: string,
  hosts: string[],
): Promise<void> {
  await withhold(tx, provider, hosts);
  await tx
    .updateTable('credential_deliveries')
    .set({ state: 'revoking', may_hold: true, reason: null, at: NOW })
    .where('provider', '=', provider)
    .where(sql<boolean>`host = any(${hosts})`)
    .execute();
  const asked = { type: 'credential.revoke_requested', data: { provider } } as const;
  for (const host of hosts) await recordEvent(tx, actor, { ...asked, host });
}

export async function stopWithholding(tx: Tx, provider: string): Promise<void> {
  await tx
    .updateTable('credential_deliveries')
    .set({ withheld: false })
    .where('provider', '=', provider)
    .where('withheld', '=', true)
    .execute();
}

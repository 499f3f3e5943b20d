// A backup cannot know what was revoked after it was taken, so a restore suspends its tokens, links and keys.
import { sql } from 'kysely';
import { IS_OPEN_SHARE } from '#access/share-secrets';
import { IS_KEPT_TOKEN, IS_LIVE_TOKEN } from '#access/tokens';
import type { Tx } from '#store/database';
import { NOW } from '#store/values';

/** A release without this migration would treat suspended rows as active. */
const SUSPENSION_MIGRATION = '0018-suspensions';

/** What becomes of the backup's tokens. Only `keep` leaves share links and API keys usable. */
export type TokenChoice = 'suspend' | 'revoke' | 'keep';

export interface RestoredAccess {
  activeTokens: number;
  revokedTokens: number;
  suspendedTokens: number;
  suspendedShares: number;
  suspendedCredentials: number;
}

async function revokeTokens(tx: Tx): Promise<number> {
  const { numUpdatedRows } = await tx
    .updateTable('tokens')
    .set({ revoked_at: NOW })
    .where(IS_KEPT_TOKEN)
    .executeTakeFirstOrThrow();
  return Number(numUpdatedRows);
}

async function suspendAll(tx: Tx): Promise<void> {
  // The secret from before a rotation does not come back with its token.
  await sql`update tokens set suspended = true, old_expires_at = null where ${IS_KEPT_TOKEN};
    update shares set suspended = true;
    update credentials set suspended = true`.execute(tx);
}

export async function settleAccess(tx: Tx, choice: TokenChoice): Promise<RestoredAccess> {
  const revokedTokens = choice === 'revoke' ? await revokeTokens(tx) : 0;
  if (choice !== 'keep') await suspendAll(tx);
  const { rows } = await sql<Omit<RestoredAccess, 'revokedTokens'>>`select
    (select count(*) from tokens where ${IS_LIVE_TOKEN}) as "activeTokens",
    (select count(*) from tokens where suspended and ${IS_KEPT_TOKEN}) as "suspendedTokens",
    (select count(*) from shares join tokens on tokens.id = shares.owner_id
      where shares.suspended and ${IS_OPEN_SHARE}) as "suspendedShares",
    (select count(*) from credentials where suspended) as "suspendedCredentials"`.execute(tx);
  const left = rows[0]!;
  if (left.suspendedTokens + left.suspendedShares + left.suspendedCredentials > 0) {
    await sql`update migrations set requires = name where name = ${SUSPENSION_MIGRATION}`.execute(
      tx,
    );
  }
  return { ...left, revokedTokens };
}

// Checks a share link's secret, and decides what it gives access to.
import { randomBytes } from 'node:crypto';
import { type RawBuilder, sql } from 'kysely';
import type { Actor } from '#api/actor';
import { SHARE_PREFIX } from '#api/constants';
import { DroverError } from '#api/error';
import type { ShareView } from '#api/shares';
import { formatRef } from '#appwire/refs';
import type { Db } from '#store/database';
import { fromNow, NOW } from '#store/values';
import { hashToken, IS_KEPT_TOKEN, USE_RESOLUTION_MS } from './tokens.ts';

/** For a query that has `shares`, and its owner as `tokens`. */
export const SHARE_STATE = sql<ShareView['state']>`(case
  when shares.revoked_at is not null or tokens.revoked_at is not null then 'revoked'
  when shares.expires_at <= ${NOW} or not ${IS_KEPT_TOKEN} then 'expired'
  when shares.suspended then 'suspended'
  when exists (select from hosts where hosts.name = shares.host and hosts.removed_at is null
    and hosts.incarnation_id = shares.incarnation_id and hosts.labels @> tokens.selector)
  then 'active' else 'lapsed' end)`;

/** Includes links that may work again: a lapsed one does if its host returns to its creator's selector. */
export const IS_OPEN_SHARE = sql<boolean>`${SHARE_STATE} in ('active', 'lapsed', 'suspended')`;

const ENDINGS = {
  revoked: 'was revoked',
  expired: 'has expired',
  suspended: 'is suspended, because Drover was restored from a backup',
  lapsed: "has lapsed with its creator's rights",
};

export function mintShareSecret(): string {
  return SHARE_PREFIX + randomBytes(32).toString('base64url');
}

export function shareEnded(how: string): DroverError {
  const next = 'Ask whoever gave it to you for another.';
  return new DroverError('unauthenticated', `This share link ${how}.`, next);
}

export function beyondShare(): DroverError {
  const message = 'A share link only reads the session that it was made for.';
  return new DroverError('forbidden', message, 'Use a token for anything else.');
}

/** The actor has no scopes, so every call refuses it unless it has gone through `readerOf`. */
export async function authenticateShare(db: Db, secret: string): Promise<Actor> {
  const row = await db
    .selectFrom('shares')
    .innerJoin('tokens', 'tokens.id', 'shares.owner_id')
    .select(['shares.id', 'host', 'session_id', 'selector', SHARE_STATE.as('state')])
    .select(sql<boolean | null>`shares.last_used_at > ${fromNow(-USE_RESOLUTION_MS)}`.as('lately'))
    .where('shares.hash', '=', hashToken(secret))
    .executeTakeFirst();
  if (!row) throw shareEnded('is not known here');
  if (row.state !== 'active') throw shareEnded(ENDINGS[row.state]);
  const { id, selector } = row;
  if (!row.lately)
    await db.updateTable('shares').set({ last_used_at: NOW }).where('id', '=', id).execute();
  const share = { id, ref: formatRef(row.host, row.session_id) };
  return { name: 'share link', scopes: [], selector, share };
}

/** Selects the ids of those that are active. */
export function activeShares(ids: string[]): RawBuilder<unknown> {
  return sql`select shares.id::text from shares join tokens on tokens.id = shares.owner_id
    where shares.id = any(${ids}) and ${SHARE_STATE} = 'active'`;
}

/**
 * The actor for one read of `ref`. A share link's holder gets the `read` scope, but only for the shared session, so the
 * caller must not use this actor for any other.
 */
export function readerOf(actor: Actor, ref: unknown): Actor {
  if (!actor.share) return actor;
  if (ref !== actor.share.ref) throw beyondShare();
  return { ...actor, scopes: ['read'] };
}

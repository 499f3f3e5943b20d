import { createHash, randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError } from '#api/error';
import type { Db, Tx } from '#store/database';
import { fromNow, NOW } from '#store/values';

export const TOKEN_PREFIX = 'drv_';

/** A secret's last use is written at most this often. */
export const USE_RESOLUTION_MS = 60_000;

/**
 * SQL condition on `tokens`: it has not ended, though it may be suspended. A token is revoked with its owner and never
 * outlives it, so its own row is enough to tell.
 */
export const IS_KEPT_TOKEN = sql<boolean>`(tokens.revoked_at is null
  and coalesce(tokens.expires_at > ${NOW}, true))`;

/** SQL condition on `tokens`: it can be used now. */
export const IS_LIVE_TOKEN = sql<boolean>`(${IS_KEPT_TOKEN} and not tokens.suspended)`;

export const IS_IN_OVERLAP = sql<boolean>`coalesce(tokens.old_expires_at > ${NOW}, false)`;

/** Tokens are random, so a plain hash is enough to make a stolen table useless. */
export function hashToken(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

export function mintToken(): string {
  return TOKEN_PREFIX + randomBytes(32).toString('base64url');
}

export function unauthenticated(message: string): DroverError {
  const next = 'Use another; `drover token create` and `drover token bootstrap` make one.';
  return new DroverError('unauthenticated', message, next);
}

/** The rights that a token has now, for work that it started earlier. Undefined unless it is live. */
export async function findActor(db: Db | Tx, tokenId: string): Promise<Actor | undefined> {
  const row = await db
    .selectFrom('tokens')
    .select(['id', 'name', 'scopes', 'selector', 'generation', 'rate_key'])
    .where('id', '=', tokenId)
    .where(IS_LIVE_TOKEN)
    .executeTakeFirst();
  if (!row) return undefined;
  const { id, name, scopes, selector, generation } = row;
  return { name, scopes, selector, token: { id, generation, rateKey: row.rate_key ?? id } };
}

function suspended(id: string): DroverError {
  return new DroverError(
    'unauthenticated',
    'This token is suspended, because Drover was restored from a backup.',
    `An admin can run \`drover token reinstate ${id}\`. \`drover token bootstrap\` makes an admin's token.`,
  );
}

/** Turns a token into the actor behind it. */
export function authenticate(db: Db, token: string): Promise<Actor> {
  return authenticateHash(db, hashToken(token));
}

export async function authenticateHash(db: Db, hash: Buffer): Promise<Actor> {
  const row = await db
    .selectFrom('tokens')
    .select(['id', 'name', 'scopes', 'selector', 'hash', 'rate_key', 'revoked_at', 'suspended'])
    .select(['generation', 'old_generation', IS_KEPT_TOKEN.as('kept'), IS_IN_OVERLAP.as('overlap')])
    .select(sql<boolean | null>`last_used_at > ${fromNow(-USE_RESOLUTION_MS)}`.as('used_lately'))
    .where((where) => where.or([where('hash', '=', hash), where('old_hash', '=', hash)]))
    .executeTakeFirst();
  if (!row) throw unauthenticated('This token is not known here.');
  if (!row.kept)
    throw unauthenticated(`This token ${row.revoked_at ? 'was revoked' : 'has expired'}.`);
  const isNewest = row.hash.equals(hash);
  if (!isNewest && !row.overlap) throw unauthenticated('This token was replaced by a rotation.');
  if (row.suspended) throw suspended(row.id);

  const { id, name, scopes, selector } = row;
  if (!row.used_lately) {
    await db.updateTable('tokens').set({ last_used_at: NOW }).where('id', '=', id).execute();
  }
  const generation = isNewest ? row.generation : (row.old_generation ?? 0);
  return { name, scopes, selector, token: { id, generation, rateKey: row.rate_key ?? id } };
}

// A browser's cookie holds a sign-in's secret, not the token itself. Signing out ends the sign-in, so every copy of the
// cookie stops working, while the token stays valid.
import { randomBytes, randomUUID } from 'node:crypto';
import { type RawBuilder, sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError } from '#api/error';
import type { Db } from '#store/database';
import { DAY_MS, fromNow, NOW } from '#store/values';
import { authenticateHash, hashToken, TOKEN_PREFIX, USE_RESOLUTION_MS } from './tokens.ts';

export const SIGN_IN_PREFIX = 'drc_';
/** A sign-in that goes unused for this long ends, and so does its cookie. */
export const SIGN_IN_MS = 365 * DAY_MS;
const MAX_PER_TOKEN = 100;

const LAST_ACTIVE = sql<Date>`coalesce(last_used_at, created_at)`;
const IS_SIGNED_IN = sql<boolean>`(ended_at is null and ${LAST_ACTIVE} > ${fromNow(-SIGN_IN_MS)})`;

/**
 * Drover 0.1.0 put the token itself in the cookie, and a paired browser has no other copy. Such a cookie becomes a
 * sign-in when first seen. Its row is never deleted, or the cookie would work again after a sign-out.
 */
const HOLDS_TOKEN = sql<boolean>`hash = token_hash`;

async function adoptTokenCookies(db: Db, secrets: string[]): Promise<void> {
  for (const hash of secrets.filter((held) => held.startsWith(TOKEN_PREFIX)).map(hashToken)) {
    await sql`insert into sign_ins (hash, browser_id, token_id, token_hash)
      select ${hash}, gen_random_uuid(), id, ${hash} from tokens
      where hash = ${hash} or old_hash = ${hash} on conflict do nothing`.execute(db);
  }
}

export interface SignIn {
  secret: string;
  browserId: string;
  tokenHash: Buffer;
  usedLately: boolean;
}

export function signedOut(): DroverError {
  return new DroverError('unauthenticated', 'This browser was signed out.', 'Sign in again.');
}

/** Those of a browser's secrets that are still signed in, newest first. */
export async function findSignIns(db: Db, secrets: string[]): Promise<SignIn[]> {
  if (secrets.length === 0) return [];
  await adoptTokenCookies(db, secrets);
  const hashes = secrets.map(hashToken);
  const rows = await db
    .selectFrom('sign_ins')
    .select(['hash', 'browser_id', 'token_hash'])
    .select(sql<boolean | null>`last_used_at > ${fromNow(-USE_RESOLUTION_MS)}`.as('lately'))
    .where('hash', 'in', hashes)
    .where(IS_SIGNED_IN)
    .orderBy(HOLDS_TOKEN)
    .orderBy('created_at', 'desc')
    .execute();
  return rows.map((row) => ({
    secret: secrets[hashes.findIndex((hash) => hash.equals(row.hash))]!,
    browserId: row.browser_id,
    tokenHash: row.token_hash,
    usedLately: row.lately === true,
  }));
}

/** Authenticates as the token's secret, so revoking or rotating the token also ends the sign-in. */
export async function authenticateSignIn(db: Db, signIn: SignIn): Promise<Actor> {
  const actor = await authenticateHash(db, signIn.tokenHash);
  if (!signIn.usedLately) {
    const hash = hashToken(signIn.secret);
    await db.updateTable('sign_ins').set({ last_used_at: NOW }).where('hash', '=', hash).execute();
  }
  return { ...actor, browserId: signIn.browserId };
}

/**
 * Returns the new sign-in's secret. It shares a browser id with those in `held`, so one sign-out also ends an earlier
 * cookie that a late response puts back.
 */
export async function startSignIn(db: Db, token: string, held: string[]): Promise<string> {
  const [earlier] = await findSignIns(db, held);
  const secret = SIGN_IN_PREFIX + randomBytes(32).toString('base64url');
  const hash = hashToken(token);
  // Unused sign-ins have their own limit, so that a program which keeps no cookies signs nobody out.
  await sql`with token as (select id from tokens where hash = ${hash} or old_hash = ${hash}),
    surplus as (delete from sign_ins where hash in (
      select hash from (
        select hash, row_number() over (
          partition by last_used_at is null order by ${LAST_ACTIVE} desc) as place
        from sign_ins where token_id in (select id from token) and not ${HOLDS_TOKEN}) ranked
      where place >= ${MAX_PER_TOKEN}))
    insert into sign_ins (hash, browser_id, token_id, token_hash)
    select ${hashToken(secret)}, ${earlier?.browserId ?? randomUUID()}, id, ${hash} from token
  `.execute(db);
  return secret;
}

export async function endSignIns(db: Db, held: string[]): Promise<void> {
  const browserIds = (await findSignIns(db, held)).map(({ browserId }) => browserId);
  if (browserIds.length === 0) return;
  await db
    .updateTable('sign_ins')
    .set({ ended_at: NOW })
    .where('browser_id', 'in', browserIds)
    .execute();
}

/** Selects the ids of those that are signed in. */
export function signedInBrowsers(ids: string[]): RawBuilder<unknown> {
  return sql`select browser_id::text from sign_ins where browser_id = any(${ids}) and ${IS_SIGNED_IN}`;
}

export async function pruneSignIns(db: Db): Promise<void> {
  await sql`delete from sign_ins where not (${IS_SIGNED_IN} or ${HOLDS_TOKEN}) or not exists (
    select from tokens where id = token_id and token_hash in (tokens.hash, old_hash))`.execute(db);
}

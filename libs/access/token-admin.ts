import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import {
  type Actor,
  hasScope,
  type Labels,
  requireScope,
  requireWholeFleet,
  SYSTEM,
} from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError, invalidRequest } from '#api/error';
import { bothGiven, fieldError } from '#api/field-errors';
import { checkLabels, formatSelector, parseSelector } from '#api/labels';
import { oldestFirst, pageOf } from '#api/pages';
import {
  type CreateTokenBody,
  DEFAULT_OVERLAP_SEC,
  type IssuedToken,
  type TokenList,
  type TokenQuery,
  type TokenView,
} from '#api/tokens';
import { recordEvent } from '#events/log';
import { type Db, transact, type Tx } from '#store/database';
import { DAY_MS, fromNow, isUuid, json, NOW } from '#store/values';
import { familyOf, isManagedBy, lockOwner, type Token } from './ownership.ts';
import { hashToken, IS_IN_OVERLAP, IS_KEPT_TOKEN, IS_LIVE_TOKEN, mintToken } from './tokens.ts';

const MAX_TOKENS = 10_000;
/** Keeps a non-admin token from using up the limit for everyone. */
const MAX_TOKENS_PER_FAMILY = 1000;

type Found = Token & { kept: boolean; overlap: boolean };

function selectTokens(db: Db | Tx, actor: Actor) {
  return db
    .selectFrom('tokens')
    .selectAll()
    .select([IS_KEPT_TOKEN.as('kept'), IS_IN_OVERLAP.as('overlap')])
    .where(isManagedBy(actor, 'tokens.id'));
}

function stateOf({ kept, suspended, revoked_at }: Found): TokenView['state'] {
  if (kept) return suspended ? 'suspended' : 'active';
  return revoked_at ? 'revoked' : 'expired';
}

function viewToken(token: Found): TokenView {
  const at = (date: Date | null): string | undefined => (date ? timestamp(date) : undefined);
  return {
    id: token.id,
    name: token.name,
    scopes: token.scopes,
    selector: formatSelector(token.selector),
    state: stateOf(token),
    ownerId: token.owner_id ?? undefined,
    createdAt: timestamp(token.created_at),
    expiresAt: at(token.expires_at),
    revokedAt: at(token.revoked_at),
    lastUsedAt: at(token.last_used_at),
    overlapEndsAt: token.kept && token.overlap ? at(token.old_expires_at) : undefined,
  };
}

async function requireToken(db: Db | Tx, actor: Actor, given: string): Promise<Found> {
  const id = given === 'self' ? (actor.token?.id ?? '') : given;
  const token = isUuid(id) && (await selectTokens(db, actor).where('id', '=', id).execute())[0];
  if (token) return token;
  throw new DroverError('not_found', 'There is no such token.', 'See `drover token list`.');
}

async function requireKeptToken(tx: Tx, actor: Actor, id: string): Promise<Found> {
  const token = await requireToken(tx, actor, id);
  if (token.kept) return token;
  throw new DroverError('conflict', `Token "${token.name}" has ended.`, 'Create another.');
}

export async function getToken(db: Db, actor: Actor, id: string): Promise<TokenView> {
  return viewToken(await requireToken(db, actor, id));
}

/** Oldest first. */
export async function listTokens(db: Db, actor: Actor, query: TokenQuery): Promise<TokenList> {
  const rows = await selectTokens(db, actor)
    .$if(!query.all, (tokens) => tokens.where(IS_KEPT_TOKEN))
    .execute();
  const { items, nextCursor } = pageOf(rows, oldestFirst, query);
  return { tokens: items.map(viewToken), nextCursor };
}

function beyondOwn(actor: Actor, what: string): DroverError {
  const message = `Token "${actor.name}" cannot grant ${what}.`;
  return new DroverError('forbidden', message, 'Ask for less, or use a token that has it.');
}

export function narrowedSelector(actor: Actor, given: CreateTokenBody['selector'] = ''): Labels {
  const asked = typeof given === 'string' ? parseSelector(given) : given;
  const selector = checkLabels({ ...actor.selector, ...asked });
  const clash = Object.keys(actor.selector).find((key) => selector[key] !== actor.selector[key]);
  if (clash === undefined) return selector;
  throw beyondOwn(actor, `${clash}=${selector[clash]}, outside its own selector`);
}

function checkWithinLife(actor: Actor, { expires_at: own }: Token, expiry: Date | null): void {
  if (!own || (expiry && expiry <= own)) return;
  throw beyondOwn(actor, `time past its own expiry, ${timestamp(own)}`);
}

async function expiryOf(
  tx: Tx,
  actor: Actor,
  owner: Token,
  { expiresAt, expiresInSec }: CreateTokenBody,
): Promise<Date | null> {
  if (expiresAt === undefined && expiresInSec === undefined) return owner.expires_at;
  if (expiresAt !== undefined && expiresInSec !== undefined) {
    throw bothGiven('expiresAt', 'expiresInSec');
  }
  const { now } = await tx.selectNoFrom(NOW.as('now')).executeTakeFirstOrThrow();
  const expiry = new Date(expiresAt ?? now.getTime() + (expiresInSec ?? 0) * 1000);
  if (!(expiry > now)) throw fieldError('expiresAt', 'expiresAt is not in the future.');
  if (expiry.getUTCFullYear() > 9999)
    throw fieldError('expiresAt', 'expiresAt is past the year 9999.');
  checkWithinLife(actor, owner, expiry);
  return expiry;
}

/** Enforces the limits on tokens. Ended ones are deleted to make room, oldest first, and stay in the event log. */
async function makeRoom(tx: Tx, rateKey: string | null): Promise<void> {
  const limits = [{ limit: MAX_TOKENS, among: sql<boolean>`true`, holder: 'Drover' }];
  if (rateKey) {
    const among = sql<boolean>`rate_key = ${rateKey}`;
    limits.unshift({ limit: MAX_TOKENS_PER_FAMILY, among, holder: "This token's family" });
  }
  for (const { limit, among, holder } of limits) {
    const { all, kept } = await tx
      .selectFrom('tokens')
      .select(sql<number>`count(*)`.as('all'))
      .select(sql<number>`count(*) filter (where ${IS_KEPT_TOKEN})`.as('kept'))
      .where(among)
      .executeTakeFirstOrThrow();
    if (kept >= limit) {
      throw new DroverError('conflict', `${holder} holds ${limit} tokens.`, 'Revoke one.');
    }
    if (all < limit) continue;
    await sql`delete from tokens where id in (select id from tokens
      where ${among} and not ${IS_KEPT_TOKEN} order by created_at limit 1)`.execute(tx);
  }
}

/** A second call with the same `id` finds the first one's token, and has no secret to show. */
export async function issueToken(
  tx: Tx,
  actor: Actor,
  request: CreateTokenBody,
  id: string = randomUUID(),
): Promise<IssuedToken> {
  const scopes = [...new Set(request.scopes)];
  const lacking = scopes.find((scope) => !hasScope(actor, scope));
  if (lacking) throw beyondOwn(actor, `the ${lacking} scope, which it lacks`);
  const selector = narrowedSelector(actor, request.selector);
  const [name, token] = [request.name.trim(), mintToken()];
  if (name.toLowerCase() === SYSTEM.name) {
    const message = `In the event log, "${SYSTEM.name}" is Drover acting by itself.`;
    throw invalidRequest(message, 'Give the token another name.');
  }

  const owner = await lockOwner(tx, actor);
  const [earlier] = await selectTokens(tx, actor).where('id', '=', id).execute();
  if (earlier) return viewToken(earlier);
  const expires_at = await expiryOf(tx, actor, owner, request);
  // A family shares one rate limit. Otherwise a token could create more tokens to get round it.
  const rate_key = hasScope(actor, 'admin') ? null : (owner.rate_key ?? owner.id);
  await makeRoom(tx, rate_key);
  await tx
    .insertInto('tokens')
    .values({
      id,
      name,
      scopes,
      expires_at,
      rate_key,
      owner_id: owner.id,
      hash: hashToken(token),
      selector: json(selector),
    })
    .execute();
  const view = viewToken(await requireToken(tx, actor, id));
  const data = { id, name, scopes, selector: view.selector, expiresAt: view.expiresAt };
  await recordEvent(tx, actor, { type: 'token.created', data });
  return { ...view, token };
}

export function createToken(
  db: Db,
  actor: Actor,
  request: CreateTokenBody,
  id?: string,
): Promise<IssuedToken> {
  return transact(db, (tx) => issueToken(tx, actor, request, id));
}

/** The token keeps its id, and so still owns everything that it created. */
export function rotateToken(
  db: Db,
  actor: Actor,
  id: string,
  overlapSec: number = DEFAULT_OVERLAP_SEC,
): Promise<IssuedToken> {
  const token = mintToken();
  return transact(db, async (tx) => {
    const caller = await lockOwner(tx, actor);
    const old = await requireKeptToken(tx, actor, id);
    checkWithinLife(actor, caller, old.expires_at);
    // A caller that never got the last rotation's answer has only the secret from before it.
    const isRetry = actor.token?.id === old.id && actor.token.generation !== old.generation;
    const overlap = {
      old_hash: old.hash,
      old_generation: old.generation,
      // A suspended token's secret may be one that was replaced after the backup.
      old_expires_at: fromNow(old.suspended ? 0 : overlapSec * 1000),
    };
    await tx
      .updateTable('tokens')
      .set({ hash: hashToken(token), generation: old.generation + 1, ...(!isRetry && overlap) })
      .where('id', '=', old.id)
      .execute();
    const view = viewToken(await requireToken(tx, actor, old.id));
    const data = { id: old.id, name: old.name, overlapEndsAt: view.overlapEndsAt };
    await recordEvent(tx, actor, { type: 'token.rotated', data });
    return { ...view, token };
  });
}

/** Also ends every token in its family, and what they own. Revoking again changes nothing. */
export function revokeToken(db: Db, actor: Actor, id: string): Promise<TokenView> {
  return transact(db, async (tx) => {
    await lockOwner(tx, actor);
    const token = await requireToken(tx, actor, id);
    const revoked = await tx
      .updateTable('tokens')
      .set({ revoked_at: NOW })
      .where('id', 'in', familyOf(token.id))
      .where(IS_KEPT_TOKEN)
      .returning('id')
      .execute();
    if (revoked.length > 0) {
      const alsoRevoked = revoked.map((row) => row.id).filter((other) => other !== token.id);
      const data = { id: token.id, name: token.name, alsoRevoked };
      await recordEvent(tx, actor, { type: 'token.revoked', data });
    }
    return viewToken(await requireToken(tx, actor, token.id));
  });
}

/** Lifts a restore's suspension from this token only, not from the tokens that it created. */
export function reinstateToken(db: Db, actor: Actor, id: string): Promise<TokenView> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Reinstating a token');
  return transact(db, async (tx) => {
    await lockOwner(tx, actor);
    const token = await requireKeptToken(tx, actor, id);
    if (!token.suspended) return viewToken(token);
    await tx.updateTable('tokens').set({ suspended: false }).where('id', '=', token.id).execute();
    const data = { id: token.id, name: token.name };
    await recordEvent(tx, actor, { type: 'token.reinstated', data });
    return viewToken({ ...token, suspended: false });
  });
}

/** Makes the admin its owner, so that it outlives the token that created it. */
export function takeOverToken(db: Db, actor: Actor, id: string): Promise<TokenView> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Taking over a token');
  return transact(db, async (tx) => {
    const owner = await lockOwner(tx, actor);
    const token = await requireKeptToken(tx, actor, id);
    const family = familyOf(token.id);
    if (
      await selectTokens(tx, actor)
        .where('id', '=', owner.id)
        .where('id', 'in', family)
        .executeTakeFirst()
    ) {
      const message = `The caller is "${token.name}", or ends with it.`;
      throw new DroverError('conflict', message, 'Use a token from `drover token bootstrap`.');
    }
    checkWithinLife(actor, owner, token.expires_at);
    await tx.updateTable('tokens').set({ owner_id: owner.id }).where('id', '=', token.id).execute();
    const data = { id: token.id, name: token.name, formerOwnerId: token.owner_id ?? undefined };
    await recordEvent(tx, actor, { type: 'token.taken_over', data });
    return viewToken(await requireToken(tx, actor, token.id));
  });
}

/** Stores an admin token that has no owner. False if it was stored before and no longer works. */
export async function registerAdminToken(
  db: Db,
  actor: Actor,
  name: string,
  token: string,
): Promise<boolean> {
  requireScope(actor, 'admin');
  const hash = hashToken(token);
  return transact(db, async (tx) => {
    const known = await tx
      .selectFrom('tokens')
      .select(sql<boolean>`hash = ${hash} and ${IS_LIVE_TOKEN}`.as('usable'))
      .where((where) => where.or([where('hash', '=', hash), where('old_hash', '=', hash)]))
      .executeTakeFirst();
    if (known) return known.usable;
    const { id } = await tx
      .insertInto('tokens')
      .values({ name, hash, scopes: ['admin'] })
      .returning('id')
      .executeTakeFirstOrThrow();
    await recordEvent(tx, actor, { type: 'token.created', data: { id, name, scopes: ['admin'] } });
    return true;
  });
}

export async function pruneTokens(db: Db, days: number): Promise<void> {
  await db
    .deleteFrom('tokens')
    .where(sql`least(revoked_at, expires_at)`, '<', fromNow(-days * DAY_MS))
    .execute();
}

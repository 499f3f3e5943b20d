import { randomUUID } from 'node:crypto';
import { type Selectable, sql } from 'kysely';
import { isManagedBy, lockOwner } from '#access/ownership';
import { beyondShare, IS_OPEN_SHARE, mintShareSecret, SHARE_STATE } from '#access/share-secrets';
import { hashToken } from '#access/tokens';
import { type Actor, requireScope, requireWholeFleet } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import { oldestFirst, pageOf } from '#api/pages';
import {
  type CreateShareBody,
  DEFAULT_SHARE_SEC,
  type IssuedShare,
  type ShareList,
  type ShareQuery,
  type ShareView,
} from '#api/shares';
import { formatRef } from '#appwire/refs';
import { readThread } from '#client/session-calls';
import { threadIdOf } from '#directory/harvest-read';
import { recordEvent } from '#events/log';
import { requireRef } from '#relay/address';
import { type Db, transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { DAY_MS, fromNow, isUuid, NOW } from '#store/values';
import { InnerRpc } from './inner-rpc.ts';
import type { SessionServices } from './sessions.ts';
import { blameHost } from './views.ts';

const MAX_SHARES = 10_000;
/** Keeps one token and its descendants from using up the limit for everyone. */
const MAX_SHARES_PER_FAMILY = 1000;

type Found = Selectable<Database['shares']> & Pick<ShareView, 'state'>;

function selectShares(db: Db | Tx) {
  return db.selectFrom('shares').innerJoin('tokens', 'tokens.id', 'shares.owner_id');
}

function selectManaged(db: Db | Tx, actor: Actor) {
  return selectShares(db)
    .selectAll('shares')
    .select(SHARE_STATE.as('state'))
    .where(
      actor.share
        ? sql<boolean>`shares.id = ${actor.share.id}`
        : isManagedBy(actor, 'shares.owner_id'),
    );
}

function viewShare(share: Found): ShareView {
  return {
    id: share.id,
    ref: formatRef(share.host, share.session_id),
    name: share.name ?? undefined,
    state: share.state,
    ownerId: share.owner_id,
    createdAt: timestamp(share.created_at),
    expiresAt: timestamp(share.expires_at),
    revokedAt: share.revoked_at ? timestamp(share.revoked_at) : undefined,
    lastUsedAt: share.last_used_at ? timestamp(share.last_used_at) : undefined,
  };
}

async function requireShare(db: Db | Tx, actor: Actor, id: string): Promise<Found> {
  const share =
    isUuid(id) && (await selectManaged(db, actor).where('shares.id', '=', id).execute());
  if (share && share[0]) return share[0];
  throw new DroverError('not_found', 'There is no such share link.', 'See `drover share list`.');
}

export async function getShare(db: Db, actor: Actor, id: string): Promise<ShareView> {
  if (!actor.share) {
    requireScope(actor, 'read');
    return viewShare(await requireShare(db, actor, id));
  }
  if (id !== 'self') throw beyondShare();
  const own = viewShare(await requireShare(db, actor, actor.share.id));
  return { ...own, name: undefined, ownerId: undefined, lastUsedAt: undefined };
}

/** Oldest first. */
export async function listShares(db: Db, actor: Actor, query: ShareQuery): Promise<ShareList> {
  requireScope(actor, 'read');
  let selected = selectManaged(db, actor).$if(!query.all, (shares) => shares.where(IS_OPEN_SHARE));
  if (query.ref !== undefined) {
    const { source, id } = requireRef(query.ref);
    selected = selected.where('host', '=', source).where('session_id', '=', id);
  }
  const rows = await selected.execute();
  const { items, nextCursor } = pageOf(rows, oldestFirst, query);
  return { shares: items.map(viewShare), nextCursor };
}

/** Enforces the limits. Ended links are deleted to make room, oldest first, and stay in the event log. */
async function makeRoom(tx: Tx, family: string): Promise<void> {
  const isKin = sql<boolean>`coalesce(tokens.rate_key, tokens.id) = ${family}`;
  const { all, open, kin } = await selectShares(tx)
    .select(sql<number>`count(*)`.as('all'))
    .select(sql<number>`count(*) filter (where ${IS_OPEN_SHARE})`.as('open'))
    .select(sql<number>`count(*) filter (where ${isKin} and ${IS_OPEN_SHARE})`.as('kin'))
    .executeTakeFirstOrThrow();
  const full = (message: string): DroverError =>
    new DroverError('conflict', message, 'End one with `drover share revoke`.');
  if (kin >= MAX_SHARES_PER_FAMILY)
    throw full(`This token's family holds ${MAX_SHARES_PER_FAMILY} share links.`);
  if (open >= MAX_SHARES) throw full(`Drover holds ${MAX_SHARES} share links.`);
  if (all < MAX_SHARES) return;
  const ended = selectShares(tx)
    .select('shares.id')
    .where(sql<boolean>`not ${IS_OPEN_SHARE}`);
  await tx
    .deleteFrom('shares')
    .where('id', 'in', ended.orderBy('shares.created_at').limit(1))
    .execute();
}

export interface NewShare extends CreateShareBody {
  ref: string;
  /** Where the link's readers reach Drover. */
  baseUrl: string;
  /** A second call with the same id finds the first one's link, and has no secret to show. */
  id?: string;
}

export async function createShare(
  { db, relay, hostCache }: SessionServices,
  actor: Actor,
  { ref: given, baseUrl, id = randomUUID(), name, expiresInSec = DEFAULT_SHARE_SEC }: NewShare,
): Promise<IssuedShare> {
  // A link shows images, which `read` alone may not fetch.
  requireScope(actor, 'sessions:write');
  // The host proves that the session exists, and says which ref its events carry.
  const {
    source,
    id: sessionId,
    threadId,
  } = await readThread(new InnerRpc(relay, actor), given)
    .then((thread) => ({ ...requireRef(thread.evener.ref), threadId: thread.id }))
    .catch(blameHost);
  const host = await hostCache.require(actor, source);
  const secret = mintShareSecret();

  return transact(db, async (tx) => {
    const owner = await lockOwner(tx, actor);
    const [earlier] = await selectManaged(tx, actor).where('shares.id', '=', id).execute();
    if (earlier) return viewShare(earlier);
    await makeRoom(tx, owner.rate_key ?? owner.id);
    await tx
      .insertInto('shares')
      .values({
        id,
        name: name?.trim(),
        hash: hashToken(secret),
        owner_id: owner.id,
        host: host.name,
        incarnation_id: host.incarnation_id,
        session_id: sessionId,
        thread_id: threadIdOf(threadId, sessionId),
        expires_at: sql`least(${fromNow(expiresInSec * 1000)}, ${owner.expires_at})`,
      })
      .execute();
    const view = viewShare(await requireShare(tx, actor, id));
    const data = { id, ref: view.ref, name: view.name, expiresAt: view.expiresAt };
    await recordEvent(tx, actor, { type: 'share.created', host: host.name, data });
    return { ...view, secret, url: `${baseUrl}/share#${secret}` };
  });
}

/** Revoking again changes nothing. */
export function revokeShare(db: Db, actor: Actor, id: string): Promise<ShareView> {
  requireScope(actor, 'sessions:write');
  return transact(db, async (tx) => {
    const { ref, name } = viewShare(await requireShare(tx, actor, id));
    const revoked = await tx
      .updateTable('shares')
      .set({ revoked_at: NOW })
      .where('id', '=', id)
      .where('revoked_at', 'is', null)
      .returning(['id', 'host'])
      .executeTakeFirst();
    if (revoked) {
      const data = { id: revoked.id, ref, name };
      await recordEvent(tx, actor, { type: 'share.revoked', host: revoked.host, data });
    }
    return viewShare(await requireShare(tx, actor, id));
  });
}

/** Lifts a restore's suspension, whether or not the link's creator is still suspended. */
export function reinstateShare(db: Db, actor: Actor, id: string): Promise<ShareView> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Reinstating a share link');
  return transact(db, async (tx) => {
    await lockOwner(tx, actor);
    const share = await requireShare(tx, actor, id);
    if (share.state === 'revoked' || share.state === 'expired') {
      const next = 'Make another with `drover session share`.';
      throw new DroverError('conflict', 'This share link has ended.', next);
    }
    if (!share.suspended) return viewShare(share);
    await tx.updateTable('shares').set({ suspended: false }).where('id', '=', id).execute();
    const view = viewShare(await requireShare(tx, actor, id));
    const data = { id: view.id, ref: view.ref, name: view.name };
    await recordEvent(tx, actor, { type: 'share.reinstated', host: share.host, data });
    return view;
  });
}

export async function pruneShares(db: Db, days: number): Promise<void> {
  await db
    .deleteFrom('shares')
    .where(sql`least(revoked_at, expires_at)`, '<', fromNow(-days * DAY_MS))
    .execute();
}

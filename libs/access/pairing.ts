// Gives a device a token of its own. Each step is a transaction, so any replica can take any step.
import { randomBytes } from 'node:crypto';
import { type Selectable, sql } from 'kysely';
import { type Actor, requireScope, SYSTEM } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import { recordEvent } from '#events/log';
import { type Db, transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { fromNow, json, NOW } from '#store/values';
import { isManagedBy, lockOwner } from './ownership.ts';
import { comparisonOf, isLowOrder, reachableOrigin, sealEnvelope } from './pairing-bytes.ts';
import { issueToken } from './token-admin.ts';
import { hashToken, IS_KEPT_TOKEN, IS_LIVE_TOKEN } from './tokens.ts';

const INVITATION_MS = 10 * 60_000;
const FIRST_USE_MS = 60 * 60_000;
const MAX_INVITATIONS = 16;
const MAX_CLAIMS = 8;

const UNREACHABLE = 'Pairing needs an http or https origin that is not loopback, without a path.';
const GIVE_AN_ORIGIN =
  'Give the address at which the device reaches Drover, or set DROVER_PUBLIC_URL.';

type Pairing = Selectable<Database['pairings']>;

export interface PairingStatus {
  state: 'pending' | 'approved' | 'expired';
  claims: { publicKey: string; client: string; comparison: string }[];
  approvedKey?: string;
}

export interface Claim {
  invitation: string;
  publicKey: string;
  client: string;
}

export interface ClaimReply {
  state: PairingStatus['state'] | 'rejected';
  comparison?: string;
  envelope?: string;
}

function selectOpen(db: Db | Tx) {
  return db
    .selectFrom('pairings')
    .innerJoin('tokens', 'tokens.id', 'pairings.owner_id')
    .where('pairings.expires_at', '>', NOW)
    .where(IS_LIVE_TOKEN);
}

function selectPairing(db: Db | Tx, invitation: string) {
  return selectOpen(db).selectAll('pairings').where('pairings.hash', '=', hashToken(invitation));
}

/** Anyone nearby can see an invitation on screen, so knowing it does not give the right to manage it. */
function selectManaged(db: Db | Tx, actor: Actor, invitation: string) {
  return selectPairing(db, invitation).where(isManagedBy(actor, 'pairings.owner_id'));
}

function statusOf(invitation: string, pairing: Pairing | undefined): PairingStatus {
  if (!pairing) return { state: 'expired', claims: [] };
  return {
    state: pairing.approved_key ? 'approved' : 'pending',
    claims: pairing.claims.map(({ publicKey, client }) => ({
      publicKey,
      client,
      comparison: comparisonOf(invitation, publicKey),
    })),
    approvedKey: pairing.approved_key ?? undefined,
  };
}

/** The device's token has the actor's scopes, selector and expiry, and ends with the actor's token. */
async function issueDeviceToken(tx: Tx, actor: Actor, name: string): Promise<string> {
  const { id, token } = await issueToken(tx, actor, { name, scopes: [...actor.scopes] });
  await tx
    .updateTable('tokens')
    .set({ use_by: fromNow(FIRST_USE_MS) })
    .where('id', '=', id)
    .execute();
  return token!;
}

/** The first of `origins` that a phone could reach goes into the link. */
export async function pairMobile(
  db: Db,
  actor: Actor,
  origins: (string | undefined)[],
): Promise<{ authUrl: string }> {
  requireScope(actor, 'read');
  const origin = origins.map((given) => reachableOrigin(given)).find(Boolean);
  if (!origin) throw new DroverError('conflict', UNREACHABLE, GIVE_AN_ORIGIN);
  const token = await transact(db, (tx) => issueDeviceToken(tx, actor, 'mobile app'));
  return { authUrl: `${origin}/auth/${token}` };
}

export async function invite(
  db: Db,
  actor: Actor,
  { origin: given, tailnet = false }: { origin?: string; tailnet?: boolean },
): Promise<{ invitation: string; origin: string; tailnet: boolean; expiresAt: number }> {
  requireScope(actor, 'read');
  const origin = reachableOrigin(given);
  if (!origin) throw invalidRequest(UNREACHABLE, GIVE_AN_ORIGIN);
  const invitation = randomBytes(24).toString('hex');
  return transact(db, async (tx) => {
    const owner = await lockOwner(tx, actor);
    // Counted for each family of tokens, so that one token cannot keep all the others from pairing.
    const { open } = await selectOpen(tx)
      .select(sql<number>`count(*)`.as('open'))
      .where(sql`coalesce(tokens.rate_key, tokens.id)`, '=', owner.rate_key ?? owner.id)
      .executeTakeFirstOrThrow();
    if (open >= MAX_INVITATIONS) {
      const message = `This token has ${MAX_INVITATIONS} open invitations.`;
      throw new DroverError('conflict', message, 'Cancel one, or wait ten minutes.');
    }
    const row = { hash: hashToken(invitation), owner_id: owner.id, origin, tailnet };
    const { expires_at } = await tx
      .insertInto('pairings')
      .values({ ...row, expires_at: fromNow(INVITATION_MS) })
      .returning('expires_at')
      .executeTakeFirstOrThrow();
    return { invitation, origin, tailnet, expiresAt: expires_at.getTime() };
  });
}

export async function readPairing(
  db: Db,
  actor: Actor,
  invitation: string,
): Promise<PairingStatus> {
  requireScope(actor, 'read');
  return statusOf(invitation, await selectManaged(db, actor, invitation).executeTakeFirst());
}

export async function cancelPairing(
  db: Db,
  actor: Actor,
  invitation: string,
): Promise<PairingStatus> {
  requireScope(actor, 'read');
  await db
    .deleteFrom('pairings')
    .where('hash', '=', hashToken(invitation))
    .where(isManagedBy(actor, 'pairings.owner_id'))
    .execute();
  return statusOf(invitation, undefined);
}

export async function approvePairing(
  db: Db,
  actor: Actor,
  { invitation, publicKey }: Omit<Claim, 'client'>,
): Promise<PairingStatus> {
  requireScope(actor, 'read');
  const conflict = (message: string): DroverError =>
    new DroverError('conflict', message, 'Create another invitation.');
  return transact(db, async (tx) => {
    await lockOwner(tx, actor);
    const pairing = await selectManaged(tx, actor, invitation)
      .forUpdate('pairings')
      .executeTakeFirst();
    if (!pairing)
      throw conflict("This invitation has expired, was cancelled, or is another token's.");
    if (pairing.approved_key === publicKey) return statusOf(invitation, pairing);
    if (pairing.approved_key) throw conflict('Another device was approved for this invitation.');
    const claim = pairing.claims.find((each) => each.publicKey === publicKey);
    if (!claim) {
      const next = 'Approve a key that evener/devicePairing/read lists.';
      throw invalidRequest('No device has claimed this invitation with that key.', next);
    }
    const token = await issueDeviceToken(tx, actor, `device: ${claim.client}`);
    const envelope = sealEnvelope({ ...pairing, invitation, publicKey, token });
    const approval = { approved_key: publicKey, envelope };
    await tx.updateTable('pairings').set(approval).where('hash', '=', pairing.hash).execute();
    return statusOf(invitation, { ...pairing, ...approval });
  });
}

/** Undefined if the invitation is still pending and this key has not claimed it yet. */
function replyTo({ invitation, publicKey }: Claim, pairing?: Pairing): ClaimReply | undefined {
  if (!pairing) return { state: 'expired' };
  const { claims, approved_key: approved, envelope } = pairing;
  if (!claims.some((claim) => claim.publicKey === publicKey))
    return approved ? { state: 'rejected' } : undefined;
  const comparison = comparisonOf(invitation, publicKey);
  if (approved === publicKey) return { state: 'approved', comparison, envelope: envelope! };
  return { state: approved ? 'rejected' : 'pending', comparison };
}

/** A device's poll. The device has no token yet, and the invitation allows only this call. */
export async function claimPairing(db: Db, claim: Claim): Promise<ClaimReply> {
  const { invitation, publicKey, client } = claim;
  const known = replyTo(claim, await selectPairing(db, invitation).executeTakeFirst());
  if (known) return known;
  if (isLowOrder(publicKey))
    throw invalidRequest('publicKey is a low-order X25519 point.', 'Generate another key.');
  return transact(db, async (tx) => {
    const pairing = await selectPairing(tx, invitation).forUpdate('pairings').executeTakeFirst();
    const settled = replyTo(claim, pairing);
    if (settled) return settled;
    const { claims, hash } = pairing!;
    if (claims.length >= MAX_CLAIMS) {
      const message = `${MAX_CLAIMS} devices have claimed this invitation.`;
      throw new DroverError('too_many_requests', message, 'Ask for another.');
    }
    const claimed = { claims: json([...claims, { publicKey, client }]) };
    await tx.updateTable('pairings').set(claimed).where('hash', '=', hash).execute();
    return { state: 'pending', comparison: comparisonOf(invitation, publicKey) };
  });
}

/** Evener's client asks for a link whenever its pairing page opens, so most are never scanned. */
export async function prunePairings(db: Db): Promise<void> {
  await db.deleteFrom('pairings').where('expires_at', '<=', NOW).execute();
  await transact(db, async (tx) => {
    const unused = await tx
      .updateTable('tokens')
      .set({ revoked_at: NOW })
      .where('use_by', '<', NOW)
      .where('last_used_at', 'is', null)
      .where(IS_KEPT_TOKEN)
      .returning(['id', 'name'])
      .execute();
    for (const token of unused)
      await recordEvent(tx, SYSTEM, { type: 'token.revoked', data: { ...token, alsoRevoked: [] } });
  });
}

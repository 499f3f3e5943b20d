import { createHash, randomBytes } from 'node:crypto';
import { type Actor, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import { recordEvent } from '#events/log';
import { type Db, transact } from '#store/database';

/** Tokens are random, so a plain hash is enough to make a stolen table useless. */
export function hashToken(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

export function mintToken(): string {
  return `drv_${randomBytes(32).toString('base64url')}`;
}

/** Stores the token's hash, unless it is already there. */
export async function registerAdminToken(
  db: Db,
  actor: Actor,
  name: string,
  token: string,
): Promise<void> {
  requireScope(actor, 'admin');
  await transact(db, async (tx) => {
    const created = await tx
      .insertInto('tokens')
      .values({ name, hash: hashToken(token), scopes: ['admin'] })
      .onConflict((conflict) => conflict.doNothing())
      .returning('id')
      .executeTakeFirst();
    if (created)
      await recordEvent(tx, actor, { type: 'token.created', data: { ...created, name } });
  });
}

/** Turns an `Authorization` header into the actor behind it. */
export async function authenticate(db: Db, authorization: string | undefined): Promise<Actor> {
  const token = /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
  const actor =
    token &&
    (await db
      .selectFrom('tokens')
      .select(['name', 'scopes', 'selector'])
      .where('hash', '=', hashToken(token))
      .executeTakeFirst());
  if (actor) return actor;
  throw new DroverError(
    'unauthenticated',
    token ? 'This token is not known here.' : 'The request has no bearer token.',
    'Send "Authorization: Bearer <token>"; `drover token bootstrap` makes one.',
  );
}

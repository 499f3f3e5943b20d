import { type RawBuilder, type Selectable, sql } from 'kysely';
import { type Actor, hasScope, isWholeFleet } from '#api/actor';
import { lockUntilCommit, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { IS_LIVE_TOKEN, unauthenticated } from './tokens.ts';

export type Token = Selectable<Database['tokens']>;

/** The ids of a token, of those that it created, of those that they created, and so on. */
export function familyOf(id: string): RawBuilder<string> {
  return sql`(with recursive family as (select ${id}::uuid as id
    union select child.id from tokens child join family on child.owner_id = family.id)
    select id from family)`;
}

/**
 * Whether the actor may see and change what belongs to the token in `column`: an admin without a
 * selector may for every token, and anyone else for their own family.
 */
export function isManagedBy(actor: Actor, column: string): RawBuilder<boolean> {
  if (hasScope(actor, 'admin') && isWholeFleet(actor)) return sql`true`;
  return actor.token ? sql`${sql.ref(column)} in ${familyOf(actor.token.id)}` : sql`false`;
}

/**
 * Returns the token that will own what the actor is about to create. Revokes wait for this transaction, so they cannot
 * miss what it creates.
 */
export async function lockOwner(tx: Tx, actor: Actor): Promise<Token> {
  await lockUntilCommit(tx, 'tokens');
  const owner = await tx
    .selectFrom('tokens')
    .selectAll()
    .where('id', '=', sql<string>`${actor.token?.id ?? null}`)
    .where(IS_LIVE_TOKEN)
    .executeTakeFirst();
  if (!owner) throw unauthenticated('This token has just ended.');
  return owner;
}

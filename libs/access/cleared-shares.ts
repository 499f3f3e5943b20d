import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { formatRef } from '#appwire/refs';
import { recordEvent } from '#events/log';
import type { Tx } from '#store/database';
import { fromNow, NOW } from '#store/values';

export interface SeenThread {
  host: string;
  sessionId: string;
  /** A clear keeps the session's id, and gives its thread a new one. */
  threadId: string;
  /** From `performance.now()`. A link made after this may belong to a newer thread. */
  askedAt: number;
}

/** Revokes a session's links to conversations that were cleared. Otherwise they would show the next conversation. */
export async function revokeClearedShares(tx: Tx, actor: Actor, seen: SeenThread): Promise<void> {
  const { host, sessionId, threadId, askedAt } = seen;
  const revoked = await tx
    .updateTable('shares')
    .set({ revoked_at: NOW })
    .where((row) => row.and({ host, session_id: sessionId }))
    .where('revoked_at', 'is', null)
    .where(sql`coalesce(thread_id, session_id)`, '<>', threadId)
    .where('created_at', '<', fromNow(askedAt - performance.now()))
    .returning(['id', 'name'])
    .execute();
  for (const { id, name } of revoked) {
    const data = { id, ref: formatRef(host, sessionId), name: name ?? undefined, cause: 'cleared' };
    await recordEvent(tx, actor, { type: 'share.revoked', host, data });
  }
}

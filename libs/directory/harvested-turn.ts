import { sql } from 'kysely';
import type { LastTurn } from '#appwire/last-turn';
import type { Tx } from '#store/database';
import { json } from '#store/values';

/** Navigation is told, because the inbox has an item for a lost turn. */
export async function saveHarvestedTurn(
  tx: Tx,
  { host, id }: { host: string; id: string },
  turn: LastTurn | undefined,
): Promise<void> {
  const value = sql`${turn ? json(turn) : null}::jsonb`;
  await sql`with changed as (
      update search_sessions set last_turn = ${value}
      where host = ${host} and id = ${id} and last_turn is distinct from ${value}
      returning host, id)
    insert into session_changes (host, id) select host, id from changed`.execute(tx);
}

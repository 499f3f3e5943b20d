import { type RawBuilder, sql } from 'kysely';
import { formatRef } from '#appwire/refs';

export interface SessionKey {
  host: string;
  id: string;
}

export function refOf({ host, id }: SessionKey): string {
  return formatRef(host, id);
}

/** A table of `host` and `id`, as two parameters however long it is. */
export function keyTable(keys: readonly SessionKey[]): RawBuilder<SessionKey> {
  const [hosts, ids] = [keys.map(({ host }) => host), keys.map(({ id }) => id)];
  return sql`(select distinct host collate "C" as host, id collate "C" as id
    from unnest(${hosts}::text[], ${ids}::text[]) as given (host, id))`;
}

export function* batches<Item>(all: readonly Item[], size: number): Generator<Item[]> {
  for (let start = 0; start < all.length; start += size) yield all.slice(start, start + size);
}

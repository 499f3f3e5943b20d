// Lists where sealed values are stored, for rotation, restore and `drover doctor`.
import { type RawBuilder, sql } from 'kysely';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { SSH_KEY_PURPOSE } from './installation.ts';
import type { Sealer } from './sealer.ts';

const BATCH = 200;

type SealedColumn = {
  [Table in keyof Database]: `${Table}.${Extract<keyof Database[Table], `sealed_${string}`>}`;
}[keyof Database];

/**
 * For each column, the SQL that gives a row's purpose, as passed to `Sealer.seal`. A `sealed_…`
 * column that is missing here fails the type check.
 */
export const SEALED_COLUMNS: Record<SealedColumn | 'idempotency_keys.fingerprint', string> = {
  'installation.sealed_ssh_key': `'${SSH_KEY_PURPOSE}'`,
  'installation.sealed_old_ssh_key': `'${SSH_KEY_PURPOSE}'`,
  'hosts.sealed_key': `'login key ' || name`,
  'remnants.sealed_key': `'login key ' || host`,
  'credentials.sealed_value': `'credential ' || provider`,
  'retired_keys.sealed_fingerprints': `'retired key ' || revision`,
  'webhooks.sealed_secrets': `'webhook ' || id`,
  'idempotency_keys.fingerprint': `'request ' || token_id || ' ' || key`,
  'idempotency_keys.sealed_answer': `'answer ' || token_id || ' ' || key`,
};

interface Place {
  name: string;
  table: string;
  /** Selects `address`, `purpose` and `sealed`. */
  values: RawBuilder<unknown>;
  /** Changes nothing if the row has moved or changed since it was read. */
  replace(address: string, old: Buffer, fresh: Buffer): RawBuilder<unknown>;
}

function columnPlace([name, purpose]: [string, string]): Place {
  const [table = '', column = ''] = name.split('.');
  const [from, value] = [sql.id(table), sql.id(column)];
  return {
    name,
    table,
    values: sql`select ctid::text as address, ${sql.raw(purpose)} as purpose, ${value} as sealed
      from ${from} where ${value} is not null`,
    replace: (address, old, fresh) =>
      sql`update ${from} set ${value} = ${fresh} where ctid = ${address}::tid and ${value} = ${old}`,
  };
}

/** `id` is the column that tells the rows apart, and `host` the one with the host's name. */
function jumpKeysPlace(table: string, id: string, host: string): Place {
  const [from, key] = [sql.id(table), sql.id(id)];
  return {
    name: `${table}.jumps`,
    table,
    values: sql`select ${key}::text as address, 'login key ' || ${sql.id(host)} as purpose,
      decode(jump ->> 'sealedKey', 'base64') as sealed
      from ${from}, jsonb_array_elements(jumps) jump where jump ->> 'sealedKey' is not null`,
    replace: (address, old, fresh) => sql`update ${from} set jumps =
      replace(jumps::text, ${old.toString('base64')}, ${fresh.toString('base64')})::jsonb
      where ${key} = ${address}`,
  };
}

const PLACES = [
  ...Object.entries(SEALED_COLUMNS).map(columnPlace),
  jumpKeysPlace('hosts', 'name', 'name'),
  jumpKeysPlace('remnants', 'id', 'host'),
];

interface Found {
  place: Place;
  address: string;
  purpose: string;
  sealed: Buffer;
}

/** Leaves out columns that the schema lacks, since a backup may be taken before a migration. */
async function* sealedValues(db: Db | Tx, table?: string): AsyncIterable<Found> {
  const { rows: present } = await sql<{ name: string }>`select table_name || '.' || column_name
    as name from information_schema.columns where table_schema = current_schema()`.execute(db);
  for (const place of PLACES) {
    if (table !== undefined && place.table !== table) continue;
    if (!present.some(({ name }) => name === place.name)) continue;
    // Reads in batches by a hash of the purpose, which is short and does not change when a value is re-sealed.
    const counted = await sql<{ count: number }>`select count(*) from (${place.values}) v`.execute(
      db,
    );
    const slices = Math.min(Math.ceil((counted.rows[0]?.count ?? 0) / BATCH), 256);
    for (let slice = 0; slice < slices; slice++) {
      const { rows } = await sql<Omit<Found, 'place'>>`select * from (${place.values}) v
        where abs(hashtext(purpose) % ${slices}) = ${slice}`.execute(db);
      for (const row of rows) yield { place, ...row };
    }
  }
}

export interface SealCensus {
  /** How many values each key has sealed, by its id. */
  byKey: Map<string, number>;
  /** The purposes of those that no key opens. */
  unopened: string[];
}

export async function countSealed(db: Db | Tx, sealer: Sealer): Promise<SealCensus> {
  const census: SealCensus = { byKey: new Map(), unopened: [] };
  for await (const { purpose, sealed } of sealedValues(db)) {
    const keyId = sealer.tryOpen(purpose, sealed)?.keyId;
    if (keyId) census.byKey.set(keyId, (census.byKey.get(keyId) ?? 0) + 1);
    else census.unopened.push(purpose);
  }
  return census;
}

/**
 * One pass that re-seals values with the sealer's first key. It never overwrites a newer value, so it may miss some
 * while replicas run. Repeat it until it finds none.
 */
export async function reseal(
  db: Db | Tx,
  sealer: Sealer,
  table?: keyof Database,
): Promise<{ found: number; moved: number }> {
  let [found, moved] = [0, 0];
  for await (const { place, address, purpose, sealed } of sealedValues(db, table)) {
    const opened = sealer.tryOpen(purpose, sealed);
    if (!opened || opened.keyId === sealer.keyIds[0]) continue;
    const fresh = sealer.seal(purpose, opened.secret);
    const { numAffectedRows } = await place.replace(address, sealed, fresh).execute(db);
    found += 1;
    if (numAffectedRows) moved += 1;
  }
  return { found, moved };
}

// Checks the lists that backups, rotation and upgrades go by against the schema itself.
import { rm } from 'node:fs/promises';
import { sql } from 'kysely';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { SEALED_COLUMNS } from '#access/sealed-columns';
import { startPostgres } from '#embedded/postgres';
import { makeScratchDir } from '#embedded/scratch';
import { MIGRATIONS, REQUIRES } from '#migrations/index';
import { lockUntilCommit, openDatabase, transact, type Tx } from '#store/database';
import { applyMigrations, migrate } from '#store/migrate';
import { TABLES } from '#store/tables';

/** No release came before this migration, so none has to run on what the earlier ones left. */
const FIRST_RELEASED = '0005-upkeep';
const NOT_SEALED = [
  'pairings.hash',
  'shares.hash',
  'sign_ins.hash',
  'sign_ins.token_hash',
  'plans.token_hash',
  'release_chunks.bytes',
  'tokens.hash',
  'tokens.old_hash',
];

const dir = await makeScratchDir('drover-schema');
const postgres = await startPostgres(dir, { durable: false });
const db = openDatabase(postgres.url);
afterAll(async () => {
  await db.destroy();
  await postgres.stop();
  await rm(dir, { recursive: true });
});

async function inEmptyDatabase(work: (tx: Tx) => Promise<void>) {
  const tx = await db.startTransaction().execute();
  await work(tx).finally(() => tx.rollback().execute());
}

async function shapeOf(tx: Tx) {
  const columns =
    await sql<any>`select table_name as table, table_name || '.' || column_name as name,
    udt_name as type, is_nullable = 'YES' as nullable,
    is_nullable = 'NO' and column_default is null and is_identity = 'NO' and is_generated = 'NEVER' as needed
    from information_schema.columns where table_schema = 'public'`.execute(tx);
  const rules =
    await sql<any>`select indexrelid::regclass::text as name, indrelid::regclass::text as table
    from pg_index where indisunique and indexrelid in (select oid from pg_class
      where relnamespace = 'public'::regnamespace)
    union select conname, conrelid::regclass::text from pg_constraint
      where contype in ('c', 'x') and connamespace = 'public'::regnamespace
    union select sequencename, '' from pg_sequences`.execute(tx);
  return { columns: columns.rows, rules: rules.rows };
}

/** What a release that was written for the schema before `change` would trip over. */
async function breakage(tx: Tx, change: () => Promise<unknown>) {
  const before = await shapeOf(tx);
  await change();
  const after = await shapeOf(tx);
  const find = (list: any[], name: string) => list.find((item) => item.name === name);
  const isOld = ({ table }: any) => before.columns.some((column) => column.table === table);
  return [
    ...before.columns.filter(({ name, type, nullable, needed }) => {
      const now = find(after.columns, name);
      return now?.type !== type || now.nullable < nullable || now.needed > needed;
    }),
    ...after.columns.filter((now) => isOld(now) && now.needed && !find(before.columns, now.name)),
    ...before.rules.filter(({ name }) => !find(after.rules, name)),
    ...after.rules.filter((rule) => isOld(rule) && !find(before.rules, rule.name)),
  ].map(({ name }) => name);
}

test('every table has a rule for backups and retention, and every binary column one for sealing', () =>
  inEmptyDatabase(async (tx) => {
    await applyMigrations(tx);
    const { columns } = await shapeOf(tx);
    expect(new Set(columns.map(({ table }) => table))).toEqual(
      new Set([...Object.keys(TABLES), 'migrations']),
    );
    const binary = columns.filter(({ name, type }) => type === 'bytea' || name.includes('.sealed'));
    expect(new Set(binary.map(({ name }) => name))).toEqual(
      new Set([...Object.keys(SEALED_COLUMNS), ...NOT_SEALED]),
    );
  }));

test('a migration that the release before it could not run on is marked in REQUIRES', () =>
  inEmptyDatabase(async (tx) => {
    const names = Object.keys(MIGRATIONS);
    const first = names.indexOf(FIRST_RELEASED);
    await applyMigrations(tx, names.slice(0, first));
    for (const name of names.slice(first)) {
      const broken = await breakage(tx, () => applyMigrations(tx, [name]));
      if (REQUIRES[name]) expect(names.slice(0, names.indexOf(name) + 1)).toContain(REQUIRES[name]);
      else expect(broken, name).toEqual([]);
    }
  }));

test.each([
  ['alter table hosts add extra text, add counted integer not null default 0', []],
  ['create table extras (id integer primary key)', []],
  ['alter table hosts drop revivals', ['hosts.revivals']],
  ['alter table hosts rename blocked to barred', ['hosts.blocked']],
  ['alter table hosts alter revivals type text', ['hosts.revivals']],
  ['alter table hosts alter intent drop default', ['hosts.intent']],
  ['alter table hosts add extra text not null', ['hosts.extra']],
  ['create unique index one_name on tokens (name)', ['one_name']],
])('that check judges "%s"', (statement, broken) =>
  inEmptyDatabase(async (tx) => {
    await applyMigrations(tx);
    expect(await breakage(tx, () => sql.raw(statement).execute(tx))).toEqual(broken);
  }),
);

const urlOf = (database: string, role = 'drover') =>
  postgres.url.replace('//drover@', `//${role}@`).replace('/drover?', `/${database}?`);

test("a database's own defaults change nothing that Drover reads", async () => {
  await sql`create database odd`.execute(db);
  await sql`alter database odd set datestyle = 'German';
    alter database odd set intervalstyle = 'sql_standard';
    alter database odd set client_encoding = 'LATIN1';
    alter database odd set extra_float_digits = -10;
    alter database odd set default_transaction_isolation = 'serializable'`.execute(db);
  const odd = openDatabase(urlOf('odd'));
  onTestFinished(() => odd.destroy());
  const read = sql`select to_timestamp(86400) as time, interval '90 s' as span, 'é🐑' as text,
    1234567.125::float8 as cost, current_setting('transaction_isolation') as isolation`;

  for (const { rows } of [await read.execute(odd), await transact(odd, (tx) => read.execute(tx))]) {
    expect(rows[0]).toMatchObject({
      time: new Date('1970-01-02'),
      span: { minutes: 1, seconds: 30 },
      text: 'é🐑',
      cost: 1234567.125,
      isolation: 'read committed',
    });
  }
});

test('the loser of a deadlock is told to try again', async () => {
  await sql`create database crossed`.execute(db);
  const crossed = openDatabase(urlOf('crossed'));
  onTestFinished(() => crossed.destroy());
  let holders = 0;
  const lockBoth = (first: string, second: string) =>
    transact(crossed, async (tx) => {
      await lockUntilCommit(tx, first);
      holders++;
      await expect.poll(() => holders).toBe(2);
      await lockUntilCommit(tx, second);
      return 'committed';
    }).catch((error) => error.code);

  const outcomes = await Promise.all([lockBoth('a', 'b'), lockBoth('b', 'a')]);

  expect(new Set(outcomes)).toEqual(new Set(['committed', 'store_unavailable']));
});

test('a database that Drover cannot use is refused with the statement that mends it', async () => {
  await sql`create database ascii encoding 'SQL_ASCII' template template0`.execute(db);
  await sql`create role guest login; revoke create on schema public from public;
    create role lost login; alter role lost set search_path = absent`.execute(db);
  const refusal = (url: string) => migrate(url).catch((error) => `${error.message} ${error.next}`);

  expect(await refusal(urlOf('ascii'))).toMatch(/SQL_ASCII.*encoding 'UTF8'/);
  expect(await refusal(urlOf('drover', 'guest'))).toContain(
    'grant create on schema public to guest',
  );
  expect(await refusal(urlOf('drover', 'lost'))).toContain('create schema authorization lost');
});

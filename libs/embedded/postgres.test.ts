import { readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { type PostgresOptions, startPostgres } from './postgres.ts';
import { makeScratchDir } from './scratch.ts';

async function scratch() {
  const dir = await makeScratchDir('drover-pg');
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  return dir;
}

async function start(dir: string, options?: PostgresOptions) {
  const server = await startPostgres(dir, { durable: false, ...options });
  onTestFinished(server.stop);
  return server;
}

async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

test('keeps its data and URL over a restart, in a private directory too long for a socket', async () => {
  const dir = join(await scratch(), 'a long, "awkward" name '.repeat(6), 'postgres');
  const first = await start(dir);
  await query(first.url, `CREATE TABLE notes AS SELECT lower('KÉPT') AS note`);
  await query(first.url, 'CREATE DATABASE another');
  await first.stop();
  await expect(query(first.url, 'SELECT 1')).rejects.toThrow('ENOENT');

  const second = await start(dir);

  expect(second.url).toBe(first.url);
  expect(await query(second.url, 'SELECT note FROM notes')).toEqual([{ note: 'képt' }]);
  expect(await query(second.url, 'SHOW listen_addresses')).toEqual([{ listen_addresses: '' }]);
  expect(await stat(dir)).toMatchObject({ mode: 0o40700, uid: process.getuid?.() });
});

test('on TCP it demands its password, and keeps its port', async () => {
  const dir = await scratch();
  const first = await start(dir, { tcp: true });
  await first.stop();
  const { url } = await start(dir, { tcp: true });
  const guess = Object.assign(new URL(url), { password: 'guess' });

  expect(url).toBe(first.url);
  expect(await query(url, 'SHOW max_connections')).toEqual([{ max_connections: '300' }]);
  await expect(query(guess.href, 'SELECT 1')).rejects.toThrow('password authentication failed');
});

test('recovers from a crash, even when another process now has its pid', async () => {
  const dir = await scratch();
  const first = await start(dir);
  await query(first.url, 'CREATE TABLE notes AS SELECT 1 AS note');
  const lockFile = join(dir, 'server/data/postmaster.pid');
  const lock = await readFile(lockFile, 'utf8');
  process.kill(Number.parseInt(lock, 10), 'SIGKILL');
  await first.stop();
  await writeFile(lockFile, lock.replace(/^\d+/, String(process.ppid)));

  const second = await start(dir);

  expect(await query(second.url, 'SELECT note FROM notes')).toEqual([{ note: 1 }]);
});

test('says why it cannot start: a bad setting, or data of another major version', async () => {
  const dir = await scratch();
  await (await start(dir)).stop();

  await writeFile(join(dir, 'server/data/postgresql.auto.conf'), 'no_such_setting = 1\n');
  await expect(start(dir)).rejects.toThrow(/postgres\.log[^]*no_such_setting/);

  await writeFile(join(dir, 'server/data/PG_VERSION'), '11\n');
  await expect(start(dir)).rejects.toThrow(/made by Postgres 11.*pg_upgrade/);
});

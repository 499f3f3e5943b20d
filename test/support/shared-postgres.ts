// One Postgres for a whole run, in which each fleet gets a copy of a migrated database. It starts
// when the first fleet asks for it, so a run of unit tests does not wait for it.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import pg from 'pg';
import { type PrivatePostgres, startPostgres } from '#embedded/postgres';
import { makeScratchDir } from '#embedded/scratch';
import { DROVER } from './replica.ts';

const NEEDS_OWN = 'Other fleets share this Postgres. Give useFleet `ownPostgres: true`.';
/** SQL that sees or changes more than one database. */
const SERVER_WIDE = /pg_stat_activity|pg_locks|alter system|(create|alter) (role|database)/i;

export async function query(url: string, sql: string, values: unknown[] = []) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  return (await client.query(sql, values).finally(() => client.end())).rows;
}

/** Migrates the database, and returns a new admin token. */
export async function bootstrap(env: NodeJS.ProcessEnv): Promise<string> {
  const args = [DROVER, 'token', 'bootstrap', '--json'];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout).token;
}

const urlOf = (url: string, database: string) => url.replace('/drover?', `/${database}?`);

/** Runs in Vitest's main process, which outlives the test files. Returns what ends the server. */
export async function offerSharedPostgres() {
  const dir = await makeScratchDir('drover-shared');
  let postgres: PrivatePostgres | undefined;
  let template: Promise<string> | undefined;

  async function makeTemplate() {
    const { url } = (postgres = await startPostgres(join(dir, 'pg'), { durable: false }));
    const unused = { REDIS_URL: 'redis://unused.invalid', DROVER_SECRET_KEY: '0'.repeat(64) };
    await bootstrap({ HOME: dir, DATABASE_URL: url, ...unused });
    // A fleet's first replica makes its own, under the fleet's secret key.
    await query(url, 'delete from installation');
    return url;
  }

  const server = createServer((socket) => {
    socket.on('error', () => {});
    template ??= makeTemplate().catch(String);
    void template.then((urlOrError) => socket.end(urlOrError));
  });
  process.env.TEST_POSTGRES_SOCKET = join(dir, 'socket');
  await once(server.listen(process.env.TEST_POSTGRES_SOCKET), 'listening');
  return async () => {
    server.close();
    await template;
    await postgres?.stop();
    await rm(dir, { recursive: true, force: true });
  };
}

/** A new database on the shared server, and its admin token. */
export async function copyTemplate() {
  const template = await text(connect(process.env.TEST_POSTGRES_SOCKET!));
  if (!template.startsWith('postgresql:')) throw new Error(template);
  const name = `fleet_${randomBytes(8).toString('hex')}`;
  const [admin, url] = [urlOf(template, 'postgres'), urlOf(template, name)];
  await query(admin, `create database ${name} template drover`);
  const token = `drv_${randomBytes(32).toString('base64url')}`;
  await query(url, `update tokens set hash = sha256($1), created_at = now()`, [Buffer.from(token)]);
  const postgres: PrivatePostgres = { url, stop: () => Promise.reject(new Error(NEEDS_OWN)) };
  return { postgres, token, drop: () => query(admin, `drop database ${name} with (force)`) };
}

export function refuseIfServerWide(sql: string) {
  if (SERVER_WIDE.test(sql)) throw new Error(NEEDS_OWN);
}

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { startServerProcess } from '#embedded/server-process';
import { stopBySignal } from '#embedded/watchdog';
import { debianProgram } from '#test/support/debian';
import { EventStream } from '#test/support/event-stream';
import { useFleet } from '#test/support/fleet';
import { Receiver } from '#test/support/receiver';
import { expectTurnToSurviveDeploy } from '#test/support/turn-across-deploy';

const fleet = useFleet({
  replicas: 0,
  release: null,
  tcp: true,
  env: { DROVER_WEBHOOK_ALLOW: '127.0.0.1' },
});

async function startPgBouncer(database: string) {
  const { hostname, port: target, username, password } = new URL(fleet.postgres.url);
  const port = await freePort();
  const config = join(fleet.dir, 'pgbouncer.ini');
  const lines = [
    '[databases]',
    `${database} = host=${hostname} port=${target} user=${username} password=${password}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 3',
    ...(process.getuid?.() === 0 ? ['user = nobody'] : []),
  ];
  await writeFile(config, lines.join('\n'));
  const server = await startServerProcess({
    name: 'PgBouncer',
    command: [await debianProgram('pgbouncer'), config],
    options: {},
    logFile: join(fleet.dir, 'pgbouncer.log'),
    readyLine: /process up/,
    stopScript: stopBySignal('TERM'),
  });
  onTestFinished(() => server.stop());
  return `postgres://${username}@127.0.0.1:${port}/${database}`;
}

test('behind a transaction pool, two replicas migrate together, strand no lock or setting, pass the end-to-end test and deliver events', async () => {
  await fleet.sql('create database pooled');
  await fleet.sql(`alter database pooled set default_transaction_isolation = serializable;
    alter database pooled set datestyle = 'SQL, DMY'`);
  const DATABASE_URL = await startPgBouncer('pooled');

  await Promise.all([fleet.startReplica({ DATABASE_URL }), fleet.startReplica({ DATABASE_URL })]);

  await expect
    .poll(() => fleet.sql(`select from pg_locks where locktype = 'advisory'`))
    .toEqual([]);
  await fleet.bootstrapToken({ DATABASE_URL });
  await fleet.addRelease('1.0.0');
  await expectTurnToSurviveDeploy(fleet);
  await fleet.addRelease('2');
  const name = 'alpha';
  const { resumeCursor } = await fleet.api.get('/v1/events');
  const stream = await EventStream.open(fleet.rest(fleet.replicas[1]!), `cursor=${resumeCursor}`);
  const receiver = await Receiver.start();
  await fleet.api.post('/v1/webhooks', { url: receiver.url, types: ['operation.finished'] });
  expect(await fleet.rest(fleet.replicas[1]!).deploy(name, { version: '2' })).toMatchObject({
    state: 'complete',
  });
  const { event } = await receiver.nth(1);
  const { events } = await fleet.api.get(`/v1/events?cursor=${resumeCursor}`);
  expect(events).toContainEqual(event);
  await expect.poll(() => stream.events.slice(0, events.length)).toEqual(events);
  expect(await fleet.sql('select from hosts')).toEqual([]);

  const neighbour = new pg.Client(DATABASE_URL);
  await neighbour.connect();
  const { rows } = await neighbour.query(`select name from pg_settings
    where source = 'session' and name not in ('application_name', 'client_encoding', 'DateStyle')`);
  await neighbour.end();
  expect(rows).toEqual([]);
}, 300_000);

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { startServerProcess } from '#embedded/server-process';
import { stopBySignal } from '#embedded/watchdog';
import { debianProgram } from '#test/support/debian';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 0, release: null, tcp: true });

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

test('behind a transaction pool, two replicas migrate together, strand no lock, and deploy', async () => {
  await fleet.sql('create database pooled');
  const DATABASE_URL = await startPgBouncer('pooled');

  await Promise.all([fleet.startReplica({ DATABASE_URL }), fleet.startReplica({ DATABASE_URL })]);

  await expect
    .poll(() => fleet.sql(`select from pg_locks where locktype = 'advisory'`))
    .toEqual([]);
  await fleet.bootstrapToken({ DATABASE_URL });
  await fleet.addRelease('1');
  await fleet.addRelease('2');
  const { name } = await fleet.attachHost();
  expect(await fleet.rest(fleet.replicas[1]!).deploy(name, { version: '2' })).toMatchObject({
    state: 'complete',
  });
  expect(await fleet.sql('select from hosts')).toEqual([]);
});

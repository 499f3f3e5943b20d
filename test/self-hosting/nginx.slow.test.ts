import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote, split } from 'shlex';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { run } from '#embedded/run';
import { type ServerProcess, startServerProcess } from '#embedded/server-process';
import { stopBySignal } from '#embedded/watchdog';
import { makeCertificates } from '#test/support/certificates';
import { REPOSITORY } from '#test/support/checkout';
import { debianProgram } from '#test/support/debian';
import { useFleet } from '#test/support/fleet';
import { DROVER } from '#test/support/replica';
import {
  expectToCarryTraffic,
  expectToHideMetrics,
  expectToIgnoreClaimedAddresses,
  TlsClient,
} from '#test/support/through-proxy';

const fleet = useFleet({ replicas: 0, release: null });
const shipped = (file: string) => readFile(join(REPOSITORY, 'deploy', file), 'utf8');
const ports: number[] = [];
let nginx: ServerProcess | undefined;
let client: TlsClient;

/** With the settings that the systemd unit gives its instance for `port`. */
async function startReplica(port: number) {
  const [, line] = /^Environment=(.*)/m.exec(await shipped('drover@.service'))!;
  const pairs = split(line!.replaceAll('%i', String(port))).map((pair) => pair.split('='));
  await fleet.startReplica(Object.fromEntries(pairs));
}

beforeAll(async () => {
  const { dir } = fleet;
  for (const _ of ['first', 'second']) {
    ports.push(await freePort());
    await startReplica(ports.at(-1)!);
  }
  const [program, { ca }] = await Promise.all([
    debianProgram('nginx'),
    makeCertificates(dir, 'IP:127.0.0.1'),
  ]);
  const port = await freePort();
  const site = (await shipped('nginx.conf'))
    .replace('listen 443', `listen 127.0.0.1:${port}`)
    .replace(':9281 ', `:${ports[0]} `)
    .replace(':9282 ', `:${ports[1]} `)
    .replaceAll(/\/etc\/drover|\/var\/log\/nginx/g, dir);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${dir}/${kind};`,
  );
  const config = join(dir, 'nginx.conf');
  await writeFile(
    config,
    `daemon off; pid ${dir}/nginx.pid; error_log stderr notice; events {}
    http { access_log off; ${temporary.join(' ')}\n${site} }`,
  );
  nginx = await startServerProcess({
    name: 'nginx',
    command: [program, '-e', 'stderr', '-c', config],
    options: {},
    logFile: join(dir, 'nginx.log'),
    readyLine: /start worker process/,
    stopScript: stopBySignal('TERM'),
  });
  client = new TlsClient(`https://127.0.0.1:${port}`, fleet.token, await readFile(ca));
}, 600_000);
afterAll(() => nginx?.stop());

test(
  'an idle socket, an event stream and a release pass',
  () => expectToCarryTraffic(client),
  240_000,
);

test("the manual's command makes a token from the unit's settings file", async () => {
  const file = join(fleet.dir, 'env');
  await writeFile(
    file,
    Object.entries(fleet.env).map(([name, value]) => `${name}='${value}'\n`),
  );
  const manual = await readFile(join(REPOSITORY, 'docs/operate/self-hosting.md'), 'utf8');
  const command = /^\(set -a.*/m.exec(manual)![0].replace('/etc/drover/env', file);

  const token = await run([
    'sh',
    '-c',
    `drover() { ${quote(DROVER)} "$@"; }; ${command} 2>/dev/null`,
  ]);

  expect(await client.status('/v1/hosts', { authorization: `Bearer ${token.trim()}` })).toBe(200);
});

test('/metrics does not pass', () => expectToHideMetrics(client));

test('every request is answered while the replicas restart in turn', async () => {
  const ask = () => Promise.all([1, 2, 3, 4].map(() => client.status('/v1/hosts')));
  for (const [index, port] of ports.entries()) {
    await fleet.replicas[index]!.stop();
    expect(await ask()).toEqual([200, 200, 200, 200]);
    await startReplica(port);
  }
});

test('signing in gives a Secure cookie, and leaves no token in the logs', async () => {
  const { headers } = (await client.open(`/auth/${fleet.token}`)).resume();
  await client.status(`/last?token=${fleet.token}`);

  expect(headers['set-cookie']?.[0]).toContain('Secure');
  const logs = async () => {
    const files = ['drover.log', 'drover-error.log', 'nginx.log'];
    return (await Promise.all(files.map((file) => readFile(join(fleet.dir, file))))).join('');
  };
  await expect.poll(logs).toContain('"/last"');
  expect(await logs()).not.toContain(fleet.token);
});

test("a client's X-Forwarded-For is ignored", () => expectToIgnoreClaimedAddresses(client));

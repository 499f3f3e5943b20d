// Follows docs/operate/self-hosting.md from top to bottom, so each test starts where the last one ended.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { Engine } from '#test/docker/engine';
import { Images } from '#test/docker/images';
import { Project } from '#test/docker/project';
import { makeCertificates } from '#test/support/certificates';
import { REPOSITORY } from '#test/support/checkout';
import { Rest } from '#test/support/clients';
import {
  expectToCarryTraffic,
  expectToHideMetrics,
  expectToIgnoreClaimedAddresses,
  TlsClient,
} from '#test/support/through-proxy';

vi.setConfig({ testTimeout: 900_000 });

const manual = await readFile(join(REPOSITORY, 'docs/operate/self-hosting.md'), 'utf8');
const FIRST_TOKEN = 'The first token and the public key';
let engine: Engine;
let project: Project;
let api: Rest;
let overTls: TlsClient;

beforeAll(async () => {
  engine = await Engine.start();
  project = await new Project(engine, await Images.of(engine), 'drover').open();
});
afterAll(async () => {
  await project?.close().finally(() => engine.stop());
});

function commandsUnder(heading: string) {
  const section = manual.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
  return /```sh\n([^]*?)```/.exec(section!)![1]!;
}

/** In a shell that has the manual's token and its `drover` function. */
function shell(script: string) {
  const [definition] = /^drover\(\).*/m.exec(commandsUnder(FIRST_TOKEN))!;
  return project.shell(`${definition}\n${script}`, { DROVER_TOKEN: api.token });
}

// Caddy never asks a public authority about `localhost`.
const follow = (heading: string) =>
  shell(commandsUnder(heading).replace('drover.example.com', 'localhost'));

const inside = (service: string, command: string) =>
  project.shell(`docker compose exec -T ${service} ${command}`);

const secretKey = () => inside('drover', 'cat /secrets/secret-key');

async function expectToDeploy(version: string) {
  await api.post('/v1/releases/bundled', { version });
  expect(await api.deploy('alpha', { version })).toMatchObject({ state: 'complete' });
}

test('one command gives two replicas, and the manual gives a token and the public key', async () => {
  await project.shell(commandsUnder('Install'));
  const output = await project.shell(`${commandsUnder(FIRST_TOKEN)}echo "$DROVER_TOKEN"`);

  const [publicKey, token] = output.split('\n');
  api = new Rest(project.url, token!);
  expect(await api.get('/v1/ssh-key')).toMatchObject({ publicKey });
  const running = project.stack.running().map(({ service }) => service);
  expect(running.sort().join(' ')).toBe('drover drover postgres proxy redis');
});

test('a replica is unprivileged, under an init, and has no build tools or source', async () => {
  const status = await inside('drover', 'cat /proc/1/status');

  expect(status).toMatch(/^Name:\ttini$/m);
  expect(status).toMatch(/^Uid:\t[1-9]/m);
  expect(status).toMatch(/^NoNewPrivs:\t1$/m);
  expect(await inside('drover', 'ls /app')).not.toContain('libs');
  expect(await inside('drover', 'ls /app/node_modules')).not.toMatch(/^(esbuild|vitest)$/m);
});

test('the stores want their generated passwords, which no log shows', async () => {
  const urls = await inside('drover', 'cat /secrets/database-url /secrets/redis-url');
  const secrets = [...urls.split('\n').map((url) => new URL(url).password), await secretKey()];

  expect(new Set(secrets).size).toBe(3);
  for (const secret of secrets) {
    expect(secret).toMatch(/^[\da-f]{64}$/);
    expect(project.stack.containers.map(({ log }) => log).join('')).not.toContain(secret);
  }
  expect(await inside('redis', 'redis-cli ping')).toContain('NOAUTH');
  await expect(inside('postgres', 'psql -w -h postgres -U drover -c select')).rejects.toThrow(
    'no password supplied',
  );
});

test('a demo host runs a session', async () => {
  expect(await follow('Demo hosts')).toContain('hello from node');
  expect(await api.host('alpha')).toMatchObject({ attached: true });
});

test('a third replica serves through the proxy when the first two die', async () => {
  const first = project.stack.running('drover');
  await follow('Scale');
  expect(project.stack.running('drover')).toHaveLength(3);

  await Promise.all(first.map((replica) => replica.stop('SIGKILL')));

  for (const _ of first) await api.get('/v1/hosts');
});

test('down and up again keeps the secrets and the data', async () => {
  const before = await secretKey();
  const replicas = project.stack.running('drover');

  await project.shell('docker compose --profile demo down');
  await project.shell('docker compose --profile demo up --wait');

  expect(await replicas[0]!.exited).toBe(0);
  expect(await secretKey()).toBe(before);
  expect((await api.get('/v1/hosts')).hosts).toHaveLength(1);
});

test('the proxy passes its health check while every replica is stopped', async () => {
  const [, ...check] = project.stack.running('proxy')[0]!.definition.healthcheck.test;
  await project.shell('docker compose stop drover');

  await expect(inside('proxy', `timeout 5 ${check.join(' ')}`)).resolves.toBe('');

  await project.shell(commandsUnder('Install'));
});

test('a domain turns on TLS, which carries an idle socket, an event stream and a release', async () => {
  const { ca } = await makeCertificates(project.dir, 'DNS:localhost');
  await follow('With your own certificate');
  await follow('TLS');
  const url = `https://localhost:${project.stack.ports.get(443)}`;
  overTls = new TlsClient(url, api.token, await readFile(ca));

  await expectToCarryTraffic(overTls);
  await expectToHideMetrics(overTls);
});

test("the workflow's smoke test passes", async () => {
  expect(await project.shell('test/docker/smoke.sh')).toContain('"attached":true');
});

test("the upgrade's commands end with a healthy stack", async () => {
  expect(await follow('Upgrade')).toContain('Postgres');
});

test('the secret key is rotated, and the old one dropped', async () => {
  const before = await secretKey();

  expect(await follow('Rotate the secret key')).toContain('None needs the old key');
  await follow('Dropping the old key');

  expect(await secretKey()).not.toBe(before);
  expect(await inside('drover', 'ls /secrets')).not.toContain('old');
  await expectToDeploy('after-rotation');
});

test('a backup restores into a fresh stack that has its own secret key, and deploys again', async () => {
  const [lostKey, sshKey] = [await secretKey(), await api.get('/v1/ssh-key')];
  const { id } = await api.get('/v1/tokens/self');
  expect(await follow('Back up')).toContain('The backup is whole');
  await project.stack.stop(['proxy', 'drover']);
  await project.stack.stop(['postgres', 'redis']);
  await project.stack.removeVolumes('postgres', 'secrets');
  await project.shell(commandsUnder('Install'));
  const freshKey = await secretKey();
  expect(await api.send('GET', '/v1/hosts')).toMatchObject({ status: 401 });

  expect(await follow('Restore')).toContain('Adopted 2 of 2 hosts');

  expect((await api.send('GET', '/v1/hosts')).body.detail).toContain('is suspended');
  await shell(`${commandsUnder(FIRST_TOKEN)}drover token reinstate ${id}`);
  expect(freshKey).not.toBe(lostKey);
  expect(await secretKey()).toBe(freshKey);
  expect(await api.get('/v1/ssh-key')).toEqual(sshKey);
  await expectToDeploy('after-restore');
});

test("a client's X-Forwarded-For is ignored", async () => {
  const url = `https://localhost:${project.stack.ports.get(443)}`;
  await expectToIgnoreClaimedAddresses(new TlsClient(url, api.token, overTls.ca));
});

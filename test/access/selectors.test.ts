import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { type Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 2 });
let dev: SshHost;
let prod: SshHost;
let limited: Rest;

beforeAll(async () => {
  prod = await fleet.attachHost('prod', { labels: { env: 'prod' } });
  dev = await fleet.attachHost('dev', { labels: { env: 'dev', team: 'ml' } });
  limited = await fleet.rest(fleet.live[1]!).withToken(['admin'], { selector: 'env=dev' });
});

async function socketOf({ url, token }: Rest) {
  const rpc = await Rpc.connect(url, token);
  onTestFinished(() => rpc.client.close());
  return rpc;
}

const names = ({ hosts }: any) => hosts.map(({ name }: any) => name);

test('labels are set, merged and removed without touching the link', async () => {
  const before = await fleet.api.host('prod');
  const label = (method: string, labels: object) =>
    fleet.api.send(method, '/v1/hosts/prod/labels', { labels });
  await label('PATCH', { zone: 'a', rack: '7' });
  expect((await label('PATCH', { rack: null })).body.labels).toEqual({ env: 'prod', zone: 'a' });
  expect((await label('PATCH', { zone: 'a,b' })).body.detail).toContain('cannot be the value');
  expect(names(await fleet.api.get('/v1/hosts?selector=zone=a,env=prod'))).toEqual(['prod']);

  const cli = Cli.of(fleet);
  expect(await cli.ok('host', 'label', 'prod', 'os=a', '--remove', 'zone')).toBe('env=prod,os=a\n');
  const { body: after } = await label('PUT', { env: 'prod' });
  expect(after).toMatchObject({ generation: before.generation, state: 'online' });
  expect(after.labels).toEqual({ env: 'prod' });
  expect((await fleet.events('prod')).filter((type) => type === 'host.labelled')).toHaveLength(4);
});

test('no list tells a limited token of another host', async () => {
  const admin = await fleet.rpc();
  await Promise.all([admin.startSession(prod), admin.startSession(dev)]);
  await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-test' });
  const { paths } = await fleet.api.get('/openapi.json');
  const lists = Object.keys(paths).filter((path) => /^\/v1\/[^{]+$/.test(path) && paths[path].get);
  const telling = [];
  for (const path of lists) {
    const seen = JSON.stringify((await limited.send('GET', path)).body);
    expect(seen, path).not.toMatch(/\bprod\b/);
    if (/\bprod\b/.test(JSON.stringify(await fleet.api.get(path)))) telling.push(path);
  }
  expect(telling).toEqual(
    expect.arrayContaining([
      '/v1/hosts',
      '/v1/operations',
      '/v1/default-host',
      '/v1/credential-status',
    ]),
  );

  const rpc = await socketOf(limited);
  for (const method of ['evener/host/list', 'evener/host/operations', 'thread/list']) {
    const seen = JSON.stringify(await rpc.call(method));
    expect(seen, method).toMatch(/\bdev\b/);
    expect(seen, method).not.toMatch(/\bprod\b/);
  }
});

test('another host answers a limited token as one that does not exist', async () => {
  const mutationId = 'made-by-another';
  await fleet.addHost('spare');
  await fleet.api.ok('PATCH', '/v1/hosts/spare', { roots: ['/srv'], mutationId });
  const [install] = (await fleet.api.get('/v1/operations?host=prod')).operations;

  for (const [method, path, body] of [
    ['GET', '/v1/hosts/prod'],
    ['GET', '/v1/hosts/prod/logs'],
    ['GET', '/v1/hosts/prod/doctor'],
    ['POST', '/v1/hosts/prod/plan'],
    ['POST', '/v1/hosts/prod/restart'],
    ['POST', '/v1/hosts/prod/detach'],
    ['DELETE', '/v1/hosts/prod'],
    ['PATCH', '/v1/hosts/spare', { roots: ['/srv'], mutationId }],
    ['POST', '/v1/credential-pushes', { hosts: ['prod'] }],
    ['GET', `/v1/operations/${install.id}`],
    ['POST', `/v1/operations/${install.id}/cancel`],
  ] as const) {
    expect((await limited.send(method, path, body)).status, `${method} ${path}`).toBe(404);
  }

  const rpc = await socketOf(limited);
  const forwarded = { host: 'prod', method: 'model/list', params: {} };
  expect((await rpc.refusal('evener/host/request', forwarded)).message).toContain('no host named');
  expect((await rpc.refusal('model/list')).info).toBe('actionUnavailable');
  // `harness` may name a host, which is Evener's older way to choose one.
  const startWith = async (harness: string) =>
    (await rpc.refusal('thread/start', { harness, cwd: dev.home })).message;
  expect(await startWith('prod')).toBe(await startWith('nowhere'));
});

test('a limited token cannot widen what it reaches', async () => {
  const privateKey = await readFile(dev.keyPath, 'utf8');
  const { hostKey, generation, incarnationId } = await limited.host('dev');
  for (const edit of [
    { address: prod.address, user: 'other' },
    { user: 'other' },
    { privateKey },
    { keyPath: prod.keyPath },
    { hostKey },
    { jumps: [] },
  ]) {
    const { status, body } = await limited.send('PATCH', '/v1/hosts/dev', edit);
    expect([status, body.detail]).toEqual([403, expect.stringContaining('without a selector')]);
  }

  const rpc = await socketOf(limited);
  const entry = { address: prod.address, user: 'other' };
  const guard = {
    mutationId: 'm',
    expectedGeneration: generation,
    expectedIncarnationId: incarnationId,
  };
  for (const [method, params] of [
    ['evener/host/add', { entry: { name: 'again', ...entry } }],
    ['evener/host/update', { name: 'dev', entry, ...guard }],
    ['evener/auth/apiKey/set', { provider: 'openai', value: 'sk-other' }],
    ['evener/auth/apiKey/clear', { provider: 'openai' }],
  ] as const) {
    expect((await rpc.refusal(method, params)).message, method).toContain('without a selector');
  }

  await fleet.addHost('own', { labels: { env: 'dev' } });
  const edited = await limited.ok('PATCH', '/v1/hosts/own', { roots: ['/srv'] });
  expect(edited.host.roots).toEqual(['/srv']);
});

test('keyPath needs admin, unless it stays as it is', async () => {
  const writer = await fleet.api.withToken(['hosts:write']);
  const { address, keyPath } = await fleet.addHost('keyed');
  for (const [method, path, body] of [
    ['POST', '/v1/hosts', { name: 'new', address, keyPath }],
    ['PATCH', '/v1/hosts/keyed', { keyPath: '/no/such/file' }],
    ['PATCH', '/v1/hosts/keyed', { keyPath, passphrase: 'guess' }],
  ] as const) {
    const { status, body: problem } = await writer.send(method, path, body);
    expect([status, problem.detail]).toEqual([403, expect.stringContaining('keyPath reads')]);
  }
  const kept = await writer.ok('PATCH', '/v1/hosts/keyed', { keyPath, roots: ['/srv'] });
  expect(kept.outcome).toBe('committed');
});

test('a relabel ends the notifications and streams of a host, on another replica', async () => {
  const [admin, rpc] = [await fleet.rpc(fleet.live[1]), await socketOf(limited)];
  const thread = await admin.startSession(dev);
  const { ref } = thread.evener;
  await rpc.call('thread/read', { ref, subscribe: true });
  const heard = (by: Rpc, word: string) => JSON.stringify(by.notifications).includes(word);
  const say = async (word: string) => {
    const { turn } = await admin.startTurn(thread, `echo ${word}`);
    await admin.finishedCommand(thread, turn.id);
    await expect.poll(() => heard(admin, word)).toBe(true);
  };
  await say('earlier');
  await expect.poll(() => heard(rpc, 'earlier')).toBe(true);
  const headers = { authorization: `Bearer ${limited.token}` };
  const log = await fetch(`${limited.url}/v1/hosts/dev/logs?follow=true`, { headers });
  expect(log.status).toBe(200);
  const cli = Cli.of(fleet).with({ DROVER_URL: limited.url, DROVER_TOKEN: limited.token });
  const following = cli.start('host', 'logs', 'dev', '--follow', '--json');
  await appendFile(join(dev.home, '.local/state/drover/hub.log'), 'data: a\rb\n');
  await following.shows('{"line":"data: a\\rb"}\n');

  await fleet.api.ok('PUT', '/v1/hosts/dev/labels', { labels: { env: 'staging' } });
  await log.text().catch(() => {});
  expect(await following.ended).toMatchObject({
    status: 4,
    stderr: expect.stringContaining('no host named'),
  });
  await say('afterwards');
  expect((await rpc.refusal('thread/read', { ref })).message).toContain('no host named');
  expect(heard(rpc, 'afterwards')).toBe(false);
});

test('every list is read whole by following its cursor', async () => {
  for (const version of ['2', '3']) await fleet.addRelease(version);
  await fleet.api.ok('PUT', '/v1/credentials/anthropic', { value: 'sk-test' });
  await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-test' });
  for (const [path, field] of Object.entries({
    '/v1/hosts': 'hosts',
    '/v1/releases': 'releases',
    '/v1/credentials': 'credentials',
    '/v1/credential-status': 'statuses',
    '/v1/tokens': 'tokens',
  })) {
    const identify = (item: any) => [item.id, item.name, item.version, item.provider, item.host];
    const paged = [];
    for (let cursor = ''; cursor !== undefined;) {
      const page = await fleet.api.get(`${path}?limit=1&cursor=${cursor}`);
      expect(page[field]).toHaveLength(1);
      paged.push(identify(page[field][0]));
      cursor = page.nextCursor;
    }
    expect(paged.length).toBeGreaterThan(1);
    expect(paged).toEqual((await fleet.api.get(path))[field].map(identify));
    expect((await fleet.api.send('GET', `${path}?cursor=made-up`)).status).toBe(400);
  }
});

import { mkdir, readFile, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { findOnPath } from '#embedded/search-path';
import { Running } from '#test/cli/command';
import { debianProgram } from '#test/support/debian';
import { useFleet } from '#test/support/fleet';
import { isSignedWith, Receiver } from '#test/support/receiver';
import { ALLOW_LOOPBACK } from './fixture.ts';

const fleet = useFleet({ env: ALLOW_LOOPBACK });
let recipe: string;

beforeAll(async () => {
  const manual = await readFile('docs/reference/api.md', 'utf8');
  recipe = /## Deploying with curl\n.*?```sh\n(.*?)```/s.exec(manual)![1]!;
  await mkdir(join(fleet.dir, 'bin'));
  await symlink(await debianProgram('curl'), join(fleet.dir, 'bin/curl'));
  await fleet.attachHost('build-1', { labels: { env: 'dev' } });
  await fleet.attachHost('prod-1', { labels: { env: 'prod' } });
  await fleet.addRelease('2.0.0');
});

/** In a shell that has no program but curl. */
async function run(DROVER_TOKEN: string, HOST: string, HOOK_URL: string) {
  const env = { PATH: join(fleet.dir, 'bin'), HOME: fleet.dir, DROVER_URL: fleet.api.url };
  const inputs = { DROVER_TOKEN, HOST, HOOK_URL, VERSION: '2.0.0', RUN_ID: HOST };
  return new Running([(await findOnPath('sh'))!, '-c', recipe], { ...env, ...inputs }).ended;
}

test("the manual's recipe deploys with a token limited to one label, and sees no other host", async () => {
  const ci = await fleet.api.withToken(['read', 'hosts:operate'], { selector: 'env=dev' });
  const receiver = await Receiver.start();

  const refused = await run(ci.token, 'prod-1', (await Receiver.start()).url);
  expect(refused.status).not.toBe(0);
  expect(refused.stderr).toContain('404');
  const [unused] = (await ci.get('/v1/webhooks')).webhooks;
  await ci.ok('DELETE', `/v1/webhooks/${unused.id}`);

  const { status, stdout, stderr } = await run(ci.token, 'build-1', receiver.url);

  expect(status, stdout + stderr).toBe(0);
  const [hosts, webhook, operation] = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(hosts.hosts.map(({ name }: any) => name)).toEqual(['build-1']);
  expect(operation).toMatchObject({ host: 'build-1', version: '2.0.0', state: 'complete' });
  const got = await receiver.nth(1);
  expect(isSignedWith(webhook.secret, got)).toBe(true);
  expect(got.event).toMatchObject({
    operationId: operation.id,
    tokenId: ci.id,
    data: { ok: true },
  });

  for (const name of ['prod-1', 'build-1']) {
    await fleet.api.finished(await fleet.api.post(`/v1/hosts/${name}/restart`));
  }
  await receiver.nth(2);
  expect(receiver.heard).toEqual(Array(2).fill('operation.finished build-1'));
  expect(stdout + JSON.stringify(await ci.get('/v1/events'))).not.toContain('prod-1');
  await ci.ok('DELETE', `/v1/webhooks/${webhook.id}`);
});

test('a wait for an operation ends at its deadline, and when its token does', async () => {
  const [{ id }] = (await fleet.api.get('/v1/operations?host=build-1')).operations;
  const waiter = await fleet.api.withToken(['read']);
  await Promise.all(fleet.live.map((replica) => replica.kill()));
  await fleet.startReplica({}, 'relay');
  const { id: unworked } = await fleet.api.post('/v1/hosts/build-1/restart');
  const wait = (operation: string, seconds: number) =>
    Object.assign(waiter, { url: fleet.api.url }).send(
      'GET',
      `/v1/operations/${operation}?waitSec=${seconds}`,
    );

  const waiting = wait(unworked, 300);
  expect((await wait(id, 300)).body.state).toBe('complete');
  expect((await wait(unworked, 1)).body.state).toBe('pending');
  await fleet.api.ok('DELETE', `/v1/tokens/${waiter.id}`);

  expect((await waiting).status).toBe(401);
});

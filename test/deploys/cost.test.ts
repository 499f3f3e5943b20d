import { appendFile, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { hubPath, hubRecord, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, shadowProgram } from '#test/support/releases';

const fleet = useFleet({ release: null, env: { DROVER_DRIFT_INTERVAL_SEC: '0' } });
let proxy: Proxy;
let host: SshHost;

/** Logs each start of the hub's file. */
const LOG_START = `fs.appendFileSync(inHome('ran'), (serving ? 'serve' : command === 'hub' ? subcommand : command) + '\\n');`;
const LOG_CHANNEL = '[ "$1" != -s ] || echo channel >>"$HOME/ran"\nexec /bin/sh "$@"';

beforeAll(async () => {
  for (const version of ['v1', 'v2']) await addTestRelease(fleet, version, { prelude: LOG_START });
  await shadowProgram(fleet, 'sh', LOG_CHANNEL);
  proxy = await Proxy.start(fleet.sshd.port);
  host = await fleet.addHost(undefined, { address: proxy.address });
});
afterAll(() => proxy.close());

async function costOf(work: () => Promise<unknown>) {
  const log = join(host.home, 'ran');
  await rm(log, { force: true });
  const before = proxy.accepted;
  await work();
  const lines = (await readFile(log, 'utf8').catch(() => '')).split('\n');
  const count = (name: string) => lines.filter((line) => line === name).length;
  return {
    logins: proxy.accepted - before,
    channels: count('channel'),
    bridges: count('attach'),
    launchChecks: count('launch-check'),
    endpoints: count('endpoint'),
    hubs: count('serve'),
  };
}

const plan = (version: string) => fleet.api.post(`/v1/hosts/${host.name}/plan`, { version });
const confirm = ({ token }: { token: string }) =>
  fleet.api.send('POST', `/v1/hosts/${host.name}/deploy`, { token });

test('an attach that installs a hub logs in for the install, its health check and the watcher', async () => {
  const cost = await costOf(() => fleet.api.post(`/v1/hosts/${host.name}/attach`));

  expect(cost).toMatchObject({ logins: 3, bridges: 2, launchChecks: 1, hubs: 1 });
  expect(cost.channels).toBeLessThanOrEqual(6);
  expect(cost.endpoints).toBeLessThanOrEqual(4);
});

test('a plan and its deploy share one login and one inspection', async () => {
  let token = '';
  const planning = await costOf(async () => ({ token } = await plan('v2')));
  const deploying = await costOf(async () => {
    expect(await fleet.api.finished((await confirm({ token })).body)).toMatchObject({
      state: 'complete',
    });
  });

  expect(planning).toEqual({
    logins: 1,
    channels: 2,
    bridges: 1,
    launchChecks: 1,
    endpoints: 1,
    hubs: 0,
  });
  expect(deploying).toMatchObject({ logins: 0, launchChecks: 1, hubs: 1 });
  // A slow start adds a poll or two, and the watcher opens bridges until the new hub is there.
  expect(deploying.channels - deploying.bridges).toBeLessThanOrEqual(2);
  expect(deploying.endpoints).toBeLessThanOrEqual(4);
  expect(deploying.bridges).toBeLessThanOrEqual(8);
});

test.each([
  [
    'hub.toml has changed',
    () => appendFile(join(host.home, '.config/evener/hub.toml'), '# edited\n'),
  ],
  ['the installed hub has changed', () => appendFile(hubPath(host), '// edited\n')],
  ['the hub has restarted', killHub],
])('the shared inspection is not trusted once %s', async (why, change) => {
  const planned = await plan('v1');
  await change();

  expect((await confirm(planned)).body.detail).toContain(why);
});

test("detaching a host closes its plan's login", async () => {
  await plan('v1');
  await fleet.api.post(`/v1/hosts/${host.name}/detach`);

  await expect.poll(() => proxy.openConnections, { timeout: 10_000 }).toBe(0);
});

/** Returns once Drover has started another. */
async function killHub() {
  process.kill((await hubRecord(host)).pid, 'SIGKILL');
  await expect.poll(() => fleet.events(host.name)).toContain('host.hub_started');
  await expect.poll(() => fleet.sql('select from gates where expires_at > now()')).toEqual([]);
}

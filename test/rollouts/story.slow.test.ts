// One fleet's story, through the CLI. The files beside this one have the unusual cases.
import { appendFile } from 'node:fs/promises';
import { beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { hubPath, useFleet } from '#test/support/fleet';
import { addTestRelease } from '#test/support/releases';
import { attachGroup, planRollout, startsOf, statesOf } from '#test/support/rollouts';

const fleet = useFleet({ release: null, env: { DROVER_RATE_LIMIT: '0' } });
const cli = Cli.of(fleet);
let hosts: SshHost[];

const starts = () => startsOf(hosts);
const planned = async (name: string) =>
  (await fleet.api.post(`/v1/hosts/${name}/plan`)).plan.controllerRevision;

beforeAll(async () => {
  for (const version of ['1', '2', '3']) await addTestRelease(fleet, version);
  hosts = await attachGroup(fleet, 'web', 2);
  await fleet.addHost('away', { address: '127.0.0.1:1', labels: { group: 'web' } });
});

test.each([
  [{}, 'either a release or restart'],
  [{ release: '2', restart: true }, 'either a release or restart'],
  [{ release: '9' }, 'There is no release 9'],
  [{ release: '2', batch: '0' }, 'takes 1 to 9999 hosts, or 1% to 100%'],
  [{ release: '2', batch: '101%' }, 'takes 1 to 9999 hosts, or 1% to 100%'],
  [{ release: '2', canary: 0, soakSec: 5 }, 'needs a canary'],
  [{ release: '2', check: ' ' }, 'The check is blank'],
  [{ release: '2', selector: 'group=none' }, 'No host matches'],
])('a plan of %j is refused', async (spec, why) => {
  await expect(planRollout(fleet.api, 'web', spec)).rejects.toThrow(why);
});

test('an empty or mistyped selector stands neither for every host nor for none', async () => {
  const unset = await cli.run('rollout', 'start', '--release', '2', '--selector', '', '--yes');
  expect(unset.stderr).toContain('Give at least one label');
  expect(await cli.refusal('drift', '--selector', 'group=wbe')).toContain('No attached host');
});

test('a dry run shows one plan for the fleet, and changes nothing', async () => {
  const { token } = await fleet.api.post('/v1/hosts/web-2/plan');
  const plan = await cli.json('rollout', 'start', '--release', '2', '--dry-run');
  expect(plan.hosts).toMatchObject([
    { host: 'web-1', action: 'change', batch: 0, from: '1' },
    { host: 'web-2', action: 'change', batch: 1, from: '1' },
    { host: 'away', action: 'blocked', reason: expect.stringContaining('127.0.0.1:1') },
  ]);
  expect(await cli.refusal('rollout', 'start', '--release', '2')).toContain('Add --yes');
  expect(await fleet.api.get('/v1/rollouts')).toEqual({ rollouts: [] });
  const earlierPlan = await fleet.api.send('POST', '/v1/hosts/web-2/deploy', { token });
  expect(await fleet.api.finished(earlierPlan.body)).toMatchObject({ state: 'complete' });
  expect(await starts()).toEqual(['1', '1']);
});

test('a canary that fails its check goes back, and no other host is touched', async () => {
  const args = ['--release', '3', '--check', 'echo no database; exit 7', '--max-failures', '5'];
  const { status, stdout, stderr } = await cli.run('rollout', 'start', ...args, '--yes');
  expect(status).toBe(1);
  expect(stdout).toContain('exited with 7. It ends with "no database". Rolled back to 1');
  expect(stderr).toContain('A canary failed.');
  expect(statesOf(await cli.json('rollout', 'status'))).toEqual(['failed', 'cancelled', 'blocked']);
  expect(await starts()).toEqual(['1 3 1', '1']);
  expect(await planned('web-1')).toBe('1');
});

test("a confirmed rollout changes each host once, and becomes its hosts' target", async () => {
  const running = cli.onTerminal(
    'rollout',
    'start',
    '--release',
    '2',
    '--check',
    'true',
    '--drain',
  );
  const { status, stdout } = await running.answer('Deploy 2 to 2 hosts? [y/N]', 'y\r');
  expect(stdout).toContain('Rollout 2 is complete: 2 done, 1 blocked.');
  expect(stdout).toContain('1 blocked host did not change.');
  expect(status).toBe(1);
  expect(await starts()).toEqual(['1 3 1 2', '1 2']);
  expect(await planned('web-2')).toBe('2');
  expect(await cli.json('drift')).toEqual({ hosts: [], compared: 2, changing: [] });
  const events = (await fleet.events('web-2')).filter((type) => /cordon|target|created/.test(type));
  expect(events.slice(-4)).toEqual([
    'host.cordoned',
    'operation.created',
    'host.uncordoned',
    'host.targeted',
  ]);
});

test('a rollback returns the hosts and their targets', async () => {
  await cli.ok('rollout', 'rollback', '2', '--yes');
  expect(await starts()).toEqual(['1 3 1 2 1', '1 2 1']);
  expect(await planned('web-2')).toBe('1');
  expect(await fleet.sql('select * from host_targets')).toEqual([]);
  expect(await cli.refusal('rollout', 'retry', '1')).toContain('Start a new rollout');
});

test('drift names a changed file and a missing key, once, and repairs neither', async () => {
  await appendFile(hubPath(hosts[0]!), '// edited by hand\n');
  await cli.feed('sk-test', 'credential', 'set', 'anthropic');
  await fleet.api.post('/v1/credential-pushes', { hosts: ['web-1'] });
  for (const look of [[], [], ['--cached']]) {
    const { status, stdout } = await cli.run('drift', ...look);
    expect(status).toBe(1);
    expect(stdout).toMatch(
      /^web-1\tbinary\t1\tsha256:\w{12}\nweb-2\tcredential anthropic\tcurrent\tmissing\n$/,
    );
  }
  await fleet.api.post('/v1/credential-pushes', { hosts: ['web-2'] });
  expect((await fleet.api.get('/v1/drift?refresh=true')).hosts).toHaveLength(1);
  const drifts = async (name: string) =>
    (await fleet.events(name)).filter((it) => it.startsWith('drift'));
  expect(await drifts('web-1')).toEqual(['drift.detected']);
  expect(await drifts('web-2')).toEqual(['drift.detected', 'drift.cleared']);
});

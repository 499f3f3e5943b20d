// The two stories of docs/guides/rollouts.md, on 20 hosts.
import { Redis } from 'ioredis';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { installedDigest, useFleet } from '#test/support/fleet';
import { addTestRelease, DIES_AT_START, holdAt } from '#test/support/releases';
import { attachGroup, startsOf } from '#test/support/rollouts';

const HOSTS = 20;
const PATIENCE_MS = 300_000;
const env = { DROVER_LEASE_MS: '4000', DROVER_RATE_LIMIT: '0' };
const fleet = useFleet({ replicas: 0, release: null, env });
const cli = Cli.of(fleet);
const digests: Record<string, string> = {};
let hosts: SshHost[];

const times = <Item>(amount: number, item: Item) => Array.from({ length: amount }, () => item);
const starts = () => startsOf(hosts);

beforeAll(async () => {
  // The command's own replica takes no work, so the one that is killed has all of it.
  await fleet.startReplica({}, 'relay');
  await fleet.startReplica({}, 'worker');
  const releases = { old: {}, new: {}, bad: { prelude: DIES_AT_START } };
  for (const [version, options] of Object.entries(releases))
    digests[version] = (await addTestRelease(fleet, version, options)).digest;
  hosts = (await attachGroup(fleet, 'web', HOSTS)).toSorted((a, b) => (a.name < b.name ? -1 : 1));
}, 400_000);

test('a bad release touches only its canary, which ends up serving the old one', async () => {
  const { status, stdout, stderr } = await cli.run('rollout', 'start', '--release', 'bad', '--yes');

  expect(status).toBe(1);
  expect(stdout).toContain('cannot open the frobnicator');
  expect(stderr).toContain('Rollout 1 failed: 1 failed, 19 cancelled. A canary failed.');
  expect(await starts()).toEqual(['old bad old', ...times(HOSTS - 1, 'old')]);
  expect(await Promise.all(hosts.map(installedDigest))).toEqual(times(HOSTS, digests.old));
  const deployed = await fleet.sql(
    `select host from operations where deployment ->> 'version' = 'bad'`,
  );
  expect(deployed).toEqual([{ host: 'web-1' }]);
  expect(await cli.ok('session', 'run', 'web-1', '--', 'echo serving')).toContain('serving');
  expect(await fleet.api.host('web-1')).toMatchObject({ state: 'online', hubVersion: 'old' });
  expect(await cli.json('drift')).toEqual({ hosts: [], compared: HOSTS, changing: [] });
}, 300_000);

test('a release reaches 20 hosts while a replica is killed and Redis flushed, with one restart each', async () => {
  const before = await starts();
  // The first batch is caught at different steps, and one host of the third meets the second flush.
  const points = { 1: 'verify-new', 2: 'stop-old', 3: 'start-new', 4: 'health-new' };
  const holds = await Promise.all(
    Object.entries(points).map(([index, point]) => holdAt(hosts[Number(index)]!, point)),
  );
  const late = await holdAt(hosts[11]!, 'verify-new');
  const redis = new Redis(fleet.redis.url);
  onTestFinished(() => redis.disconnect());
  const doomed = fleet.live[1]!;

  const running = cli.start('rollout', 'start', '--release', 'new', '--batch', '5', '--yes');
  await Promise.all(holds.map((hold) => hold.reached(PATIENCE_MS)));
  await doomed.kill();
  await redis.flushall();
  await Promise.all([fleet.startReplica({}, 'worker'), fleet.startReplica({}, 'worker')]);
  await Promise.all(holds.map((hold) => hold.release()));
  await late.reached(PATIENCE_MS);
  await redis.flushall();
  await late.release();
  const { status, stdout, stderr } = await running.ended;

  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain('Rollout 2 is complete: 20 done.');
  expect(await starts()).toEqual(before.map((versions) => `${versions} new`));
  expect(await Promise.all(hosts.map(installedDigest))).toEqual(times(HOSTS, digests.new));
  const operations = await fleet.sql(
    `select state from operations where deployment ->> 'version' = 'new'`,
  );
  expect(operations).toEqual(times(HOSTS, { state: 'complete' }));
  for (const { name } of hosts.slice(1, 5))
    expect(await fleet.events(name)).toContain('operation.resumed');
  expect(await cli.json('drift')).toEqual({ hosts: [], compared: HOSTS, changing: [] });
}, 600_000);

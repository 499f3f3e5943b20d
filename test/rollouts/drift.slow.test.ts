import { readFile, writeFile } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { hubPath, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, hubStarts } from '#test/support/releases';
import { attachGroup, rollOut } from '#test/support/rollouts';

const env = { DROVER_DRIFT_INTERVAL_SEC: '1', DROVER_LEASE_MS: '4000', DROVER_RATE_LIMIT: '0' };
const fleet = useFleet({ replicas: 2, release: null, env });
const cli = Cli.of(fleet);

test('two replicas report drift once, unasked, and only a rollout repairs it', async () => {
  for (const version of ['1', '2']) await addTestRelease(fleet, version);
  const [host] = await attachGroup(fleet, 'web', 1);
  const drifts = async () => (await fleet.api.get('/v1/events?type=drift.*')).events;
  const source = await readFile(hubPath(host!), 'utf8');
  await writeFile(hubPath(host!), source.replace('VERSION = "1"', 'VERSION = "by-hand"'));

  const differences = [
    { kind: 'binary', expected: '1', actual: expect.stringMatching(/^sha256:/) },
    { kind: 'running', expected: 'by-hand', actual: '1' },
  ];
  const detected = { type: 'drift.detected', host: 'web-1', data: { target: '1', differences } };
  await expect
    .poll(async () => (await drifts()).at(-1), { timeout: 60_000 })
    .toMatchObject(detected);
  const reported = await drifts();
  const lastLook = async () => (await fleet.api.get('/v1/drift')).hosts[0].checkedAt;
  await expect.poll(lastLook, { timeout: 60_000 }).not.toBe(await lastLook());
  expect(await drifts()).toEqual(reported);
  expect(await hubStarts(host!)).toEqual(['1']);

  await rollOut(fleet.api, 'web', { release: '2' });
  await expect
    .poll(async () => (await drifts()).slice(reported.length), { timeout: 60_000 })
    .toMatchObject([{ type: 'drift.cleared', data: { target: '2' } }]);

  await cli.ok('release', 'use', '1');
  expect(await cli.run('drift')).toMatchObject({ status: 1, stdout: 'web-1\tbinary\t1\t2\n' });
}, 240_000);

test('a host that cannot be looked at is not called free of drift', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  await fleet.attachHost('far', { address: proxy.address, labels: { group: 'far' } });
  proxy.cut();

  const stderr = await cli.refusal('drift', '--selector', 'group=far');
  expect(stderr).toContain('far could not be looked at');
  expect(stderr).toContain('Whether 1 host drifted is not known.');
});

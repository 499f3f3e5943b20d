import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import {
  addTestRelease,
  allowHoldingSwaps,
  DIES_AT_START,
  filesBesideHub,
  holdAt,
  hubStarts,
} from '#test/support/releases';

const fleet = useFleet({ replicas: 0, release: null, env: { DROVER_LEASE_MS: '2000' } });
const digests: Record<string, string> = {};
const proxies: Proxy[] = [];

beforeAll(async () => {
  // The first replica only answers calls, so that no fault hits it.
  await fleet.startReplica({}, 'relay');
  await allowHoldingSwaps(fleet);
  const releases = { old: {}, new: { padBytes: 6 << 20 }, broken: { prelude: DIES_AT_START } };
  for (const [version, options] of Object.entries(releases)) {
    digests[version] = (await addTestRelease(fleet, version, options)).digest;
  }
});
afterEach(() => {
  for (const proxy of proxies.splice(0)) proxy.close();
  for (const replica of fleet.live) replica.thaw();
});

async function keepWorkers(count: number) {
  const missing = Math.max(0, count + 1 - fleet.live.length);
  await Promise.all(Array.from({ length: missing }, () => fleet.startReplica({}, 'worker')));
}

async function hostBehindProxy() {
  await keepWorkers(2);
  const proxy = await Proxy.start(fleet.sshd.port);
  proxies.push(proxy);
  return { proxy, host: await fleet.addHost(undefined, { address: proxy.address }) };
}

async function progressOf({ id }: { id: string }): Promise<string[]> {
  return (await fleet.api.get(`/v1/operations/${id}`)).progress.map((line: any) => line.message);
}

async function workersOf(operation: { id: string }) {
  const names = (await progressOf(operation)).flatMap(
    (line) => /^Replica (\S+) took/.exec(line)?.[1] ?? [],
  );
  return names.map((name) => fleet.replicas.find((replica) => replica.name === name)!);
}

async function hold(host: SshHost, proxy: Proxy, point: string) {
  if (point === 'upload') {
    proxy.stallAfter(1 << 20);
    return {
      reached: () => expect.poll(() => proxy.hasStalled).toBe(true),
      release: async () => proxy.restore(),
    };
  }
  const name = { swap: 'swap', stop: 'stop-old', rollback: 'start-old' }[point] ?? `${point}-new`;
  return holdAt(host, name);
}

/** Each returns once the fault has taken hold, with what to do after the operation has ended. */
const FAULTS = {
  'SIGKILL of the worker': async (operation: { id: string }) => {
    const before = await workersOf(operation);
    await before.at(-1)!.kill();
    await expect
      .poll(async () => (await workersOf(operation)).length)
      .toBeGreaterThan(before.length);
    return async () => {};
  },
  'SIGSTOP past the lease': async (operation: { id: string }) => {
    const before = await workersOf(operation);
    const frozen = before.at(-1)!;
    frozen.freeze();
    await expect
      .poll(async () => (await workersOf(operation)).length)
      .toBeGreaterThan(before.length);
    return async () => {
      frozen.thaw();
      await expect.poll(() => frozen.output).toContain(`"operation":${Number(operation.id)},`);
    };
  },
  'a cut SSH connection': async (operation: { id: string }, proxy: Proxy) => {
    proxy.cut();
    await expect.poll(async () => (await progressOf(operation)).join()).toContain('Retrying');
    proxy.restore();
    return async () => {};
  },
};

async function stateOf(host: SshHost, { id }: { id: string }) {
  return {
    record: await fleet.api.get(`/v1/operations/${id}`),
    digest: await installedDigest(host),
    starts: await hubStarts(host),
    pid: (await hubRecord(host)).pid,
    fence: await readFile(join(host.home, '.local/state/drover/fence'), 'utf8'),
  };
}

async function expectFreeGate(host: SshHost, version: string) {
  const planned = await fleet.api.post(`/v1/hosts/${host.name}/plan`, { version });
  expect(planned.plan).toMatchObject({
    runningVersion: version,
    runningHealthy: true,
    restartFollows: false,
  });
}

describe.each(Object.entries(FAULTS))('%s', (_name, inject) => {
  test.each(['upload', 'verify', 'swap', 'stop', 'start', 'health', 'rollback'])(
    'at %s',
    async (point) => {
      const { host, proxy } = await hostBehindProxy();
      await fleet.api.post(`/v1/hosts/${host.name}/attach`);
      const held = await hold(host, proxy, point);
      const rollsBack = point === 'rollback';
      const operation = await fleet.api.startDeploy(host.name, {
        version: rollsBack ? 'broken' : 'new',
      });
      await held.reached();

      const afterwards = await inject(operation, proxy);
      if (point !== 'swap') await held.release();
      await fleet.api.finished(operation);

      const ended = await stateOf(host, operation);
      expect(ended).toMatchObject(
        rollsBack
          ? {
              record: { state: 'failed', rolledBack: true },
              digest: digests.old,
              starts: ['old', 'broken', 'old'],
            }
          : { record: { state: 'complete' }, digest: digests.new, starts: ['old', 'new'] },
      );
      expect(await filesBesideHub(host)).toEqual(
        rollsBack ? ['evener'] : ['.evener-previous', 'evener'],
      );

      await held.release();
      await afterwards();
      await expectFreeGate(host, rollsBack ? 'old' : 'new');
      expect(await stateOf(host, operation)).toEqual(ended);
      await fleet.api.post(`/v1/hosts/${host.name}/detach`);
    },
  );

  test('in a restart', async () => {
    const { host, proxy } = await hostBehindProxy();
    await fleet.api.post(`/v1/hosts/${host.name}/attach`);
    const held = await holdAt(host, 'stop-old');
    const operation = await fleet.api.post(`/v1/hosts/${host.name}/restart`);
    await held.reached();

    const afterwards = await inject(operation, proxy);
    await held.release();

    expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
    await afterwards();
    await expectFreeGate(host, 'old');
    expect(await hubStarts(host)).toEqual(['old', 'old']);
    await fleet.api.post(`/v1/hosts/${host.name}/detach`);
  });
});

test('an attach is answered although every worker dies in its install', async () => {
  const { host } = await hostBehindProxy();
  const held = await holdAt(host, 'start-old');
  const attaching = fleet.api.post(`/v1/hosts/${host.name}/attach`);
  await held.reached();

  await Promise.all(fleet.live.slice(1).map((worker) => worker.kill()));
  await held.release();
  await keepWorkers(1);

  expect(await attaching).toMatchObject({ attached: true, hubVersion: 'old' });
  expect(await hubStarts(host)).toEqual(['old']);
  expect((await fleet.api.get(`/v1/operations?host=${host.name}`)).operations).toMatchObject([
    { state: 'complete' },
  ]);
});

test('a worker that is told to stop hands its operation over', async () => {
  const { host } = await hostBehindProxy();
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  const held = await holdAt(host, 'start-new');
  const operation = await fleet.api.startDeploy(host.name, { version: 'new' });
  await held.reached();

  expect(await (await workersOf(operation)).at(-1)!.stop()).toBe(0);
  await held.release();

  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
  expect((await progressOf(operation)).join()).toContain('hands over');
  expect(await hubStarts(host)).toEqual(['old', 'new']);
});

test('a host that reboots in mid-deploy ends up serving', async () => {
  const { host, proxy } = await hostBehindProxy();
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  const held = await holdAt(host, 'health-new');
  const operation = await fleet.api.startDeploy(host.name, { version: 'new' });
  await held.reached();
  await expect.poll(async () => (await hubRecord(host)).version).toBe('new');

  proxy.cut();
  process.kill((await hubRecord(host)).pid, 'SIGKILL');
  await held.release();
  proxy.restore();

  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'failed', rolledBack: true });
  await expectFreeGate(host, 'old');
});

test('an operation that keeps killing its worker is rolled back and failed, with the reason', async () => {
  const { host } = await hostBehindProxy();
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  const held = await holdAt(host, 'health-new');
  const operation = await fleet.api.startDeploy(host.name, { version: 'new' });
  await held.reached();
  await expect
    .poll(() => fleet.api.get(`/v1/operations/${operation.id}`))
    .toMatchObject({ step: 'health' });

  for (let deaths = 0; deaths < 4; deaths++) {
    await expect.poll(async () => (await workersOf(operation)).length).toBeGreaterThan(deaths);
    await (await workersOf(operation)).at(-1)!.kill();
    await keepWorkers(2);
  }

  expect(await fleet.api.finished(operation)).toMatchObject({
    state: 'failed',
    errorCode: 'worker_crash_loop',
    rolledBack: true,
    result: { message: expect.stringContaining('4 workers in a row died') },
  });
  await held.release();
  await expectFreeGate(host, 'old');
  expect(await hubStarts(host)).toEqual(['old', 'new', 'old']);
});

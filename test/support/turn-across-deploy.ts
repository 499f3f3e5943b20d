import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hubRecord, installedDigest, type TestFleet } from './fleet.ts';

/** The end-to-end test, for a fleet with two replicas, release 1.0.0 and no hosts. */
export async function expectTurnToSurviveDeploy(fleet: TestFleet) {
  const [first, second] = await Promise.all(fleet.replicas.map((replica) => fleet.rpc(replica)));
  const machines = await Promise.all(
    ['alpha', 'beta', 'gamma'].map((name) => fleet.newMachine(name)),
  );
  // Node loads this host's hub as ESM.
  await writeFile(join(machines[1]!.home, 'package.json'), '{ "type": "module" }');
  for (const { name, address, user, keyPath } of machines) {
    await first!.call('evener/host/add', { entry: { name, address, user, keyPath } });
  }
  const attached = await Promise.all(
    machines.map(({ name }) => second!.call('evener/host/attach', { host: name })),
  );
  expect(attached).toMatchObject(
    machines.map(({ name }) => ({ attached: true, host: name, hubVersion: '1.0.0' })),
  );
  const listed = await first!.call('evener/host/list');
  expect(listed.hosts.map((host: any) => host.attached)).toEqual([true, true, true]);
  expect(await second!.call('evener/host/list')).toEqual(listed);

  const beta = machines[1]!;
  const thread = await first!.startSession(beta);
  expect(thread.evener.ref).toMatch(/^beta:/);
  await second!.call('thread/read', {
    ref: thread.evener.ref,
    includeTurns: true,
    subscribe: true,
  });
  const { turn } = await first!.startTurn(
    thread,
    'echo before; until [ -e go ]; do sleep 0.05; done; echo after',
  );
  await expect.poll(() => JSON.stringify(second!.notifications)).toContain('before\\n');

  const release = await fleet.addRelease('2.0.0');
  await fleet.api.ok('PUT', '/v1/target-release', { version: '2.0.0' });
  const oldHub = await hubRecord(beta);
  const { plan, token } = await first!.call('evener/host/plan', { name: 'beta' });
  expect(plan).toMatchObject({
    controllerRevision: '2.0.0',
    runningVersion: '1.0.0',
    restartFollows: true,
  });
  const accepted = await second!.call('evener/host/deploy', {
    name: 'beta',
    token,
    operationId: 'upgrade',
  });
  expect(accepted).toMatchObject({ state: 'pending', clientOperationId: 'upgrade' });
  expect(await fleet.api.finished(accepted)).toMatchObject({ state: 'complete' });
  expect(await installedDigest(beta)).toBe(release.digest);
  expect((await hubRecord(beta)).pid).not.toBe(oldHub.pid);
  expect((await first!.call('evener/host/status', { name: 'beta' })).host).toMatchObject({
    attached: true,
    hubVersion: '2.0.0',
  });

  await expect.poll(() => second!.received('evener/thread/resync')).not.toEqual([]);
  await writeFile(join(beta.home, 'go'), '');
  await expect
    .poll(() => second!.received('history/updated').flatMap((update) => update.items ?? []))
    .toContainEqual(expect.objectContaining({ output: 'before\nafter\n', exitCode: 0 }));
  expect(await first!.finishedCommand(thread, turn.id)).toMatchObject({
    output: 'before\nafter\n',
    turnStatus: 'completed',
  });

  const { operations } = await first!.call('evener/host/operations', { name: 'beta' });
  expect(operations).toMatchObject([
    { kind: 'deploy', state: 'complete', clientOperationId: expect.stringMatching(/^ensure-/) },
    { kind: 'deploy', state: 'complete', clientOperationId: 'upgrade', result: { ok: true } },
  ]);
}

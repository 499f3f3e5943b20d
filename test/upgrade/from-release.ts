import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MIGRATIONS } from '#migrations/index';
import { REPOSITORY } from '#test/support/checkout';
import { useFleet } from '#test/support/fleet';
import { addTestRelease, holdAt } from '#test/support/releases';
import { attachGroup, ended, startRollout, startsOf, statesOf } from '#test/support/rollouts';

const { RELEASE } = process.env;
if (!RELEASE) throw new Error('Set RELEASE to the commit or tag to upgrade from.');

const fleet = useFleet({ replicas: 0, release: null, env: { DROVER_LEASE_MS: '4000' } });

/** With this checkout's packages, so that nothing is downloaded. */
function buildRelease(commit: string) {
  const cwd = join(fleet.dir, 'release');
  mkdirSync(cwd);
  const archive = join(fleet.dir, 'release.tar');
  execFileSync('git', ['archive', '--output', archive, commit], { cwd: REPOSITORY });
  execFileSync('tar', ['-xf', archive], { cwd });
  symlinkSync(join(REPOSITORY, 'node_modules'), join(cwd, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd });
  return join(cwd, 'dist/drover.js');
}

function startReplica(program: string | undefined, role: string) {
  fleet.options.program = program;
  return fleet.startReplica({}, role);
}

const appliedMigrations = async () => (await fleet.sql('select from migrations')).length;

test("a release's deploy, rollout and turn in flight are finished beside its replicas", async () => {
  const released = buildRelease(RELEASE);
  // The fleet comes with today's schema, and the release must make its own.
  await fleet.sql('drop schema public cascade; create schema public');
  const bootstrap = [released, 'token', 'bootstrap', '--json'];
  fleet.token = JSON.parse(
    execFileSync(process.execPath, bootstrap, { env: fleet.env, encoding: 'utf8' }),
  ).token;
  await startReplica(released, 'relay');
  const doomed = await startReplica(released, 'worker');
  await fleet.addRelease('old');
  await addTestRelease(fleet, 'new');
  const hosts = await attachGroup(fleet, 'web', 6);
  const single = await fleet.attachHost('single');

  const before = await fleet.rpc();
  const thread = await before.startSession(single);
  const finished = (await before.startTurn(thread, 'echo finished')).turn;
  const finishedCommand = await before.finishedCommand(thread, finished.id);
  const wait = 'echo before; until [ -e ~/go ]; do sleep 0.05; done; echo after';
  const running = (await before.startTurn(thread, wait)).turn;

  const holds = await Promise.all([
    holdAt(hosts[1]!, 'verify-new'),
    holdAt(hosts[2]!, 'start-new'),
    holdAt(single, 'verify-new'),
  ]);
  const { token } = await fleet.api.post('/v1/hosts/single/plan', { version: 'new' });
  const deploy = await fleet.api.post('/v1/hosts/single/deploy', { token });
  const rollout = await startRollout(fleet.api, 'web', { release: 'new', batch: '2' });
  await Promise.all(holds.map((hold) => hold.reached(120_000)));

  await doomed.kill();
  await startReplica(undefined, 'worker');
  expect(await appliedMigrations()).toBe(Object.keys(MIGRATIONS).length);
  await expect
    .poll(() => fleet.sql(`select from events where type = 'operation.resumed'`))
    .toHaveLength(holds.length);
  await startReplica(released, 'worker');
  await Promise.all(holds.map((hold) => hold.release()));

  expect(await fleet.api.finished(deploy)).toMatchObject({ state: 'complete' });
  expect(statesOf(await ended(fleet.api, rollout, 200_000))).toEqual(Array(6).fill('done'));
  expect(await startsOf([...hosts, single])).toEqual(Array(7).fill('new'));

  writeFileSync(join(single.home, 'go'), '');
  const after = await fleet.rpc(await startReplica(undefined, 'relay'));
  expect(await after.finishedCommand(thread, finished.id)).toEqual(finishedCommand);
  expect(await after.finishedCommand(thread, running.id)).toMatchObject({
    output: 'before\nafter\n',
  });
});

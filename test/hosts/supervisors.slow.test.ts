import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { debianProgram } from '#test/support/debian';
import { hubPath, hubRecord, useFleet } from '#test/support/fleet';
import { outputOn, setProfile } from '#test/support/login';
import { asOperator, isRunning, putFile } from '#test/support/machines';
import {
  addTestRelease,
  DIES_AT_START,
  holdAt,
  hubStarts,
  shadowProgram,
} from '#test/support/releases';

const fleet = useFleet({ release: null, env: { DROVER_LEASE_MS: '3000' } });
const drover = Cli.of(fleet);
const plan = (host: SshHost) => fleet.api.post(`/v1/hosts/${host.name}/plan`, { version: 'v2' });
const restart = async (host: SshHost) =>
  fleet.api.finished(await fleet.api.post(`/v1/hosts/${host.name}/restart`));
const serviceStarts = async ({ home }: SshHost) =>
  (await readFile(join(home, 'services/starts'), 'utf8')).trimEnd().split('\n');

const PROFILE = `umask 027; export https_proxy='http://a b' LANG=de_DE NODE_OPTIONS=--bad PATH=/new:$PATH`;
const SHOW_LOGIN = 'echo "$https_proxy $LANG $(umask) $NODE_OPTIONS ${PATH%%:*}"';
const LOGIN = 'http://a b de_DE 0027 --bad /new\n';

beforeAll(async () => {
  const standIn = fileURLToPath(new URL('../support/fixtures/supervisor.cjs', import.meta.url));
  for (const name of ['systemctl', 'journalctl', 'loginctl', 'launchctl']) {
    await shadowProgram(
      fleet,
      name,
      `[ -d "$HOME/services" ] || { echo 'System has not been booted with systemd' >&2; exit 1; }\nexec node '${standIn}' ${name} "$@"`,
    );
  }
  // A host that calls itself a Mac is asked through ps and lsof, and never through /proc.
  await shadowProgram(
    fleet,
    'uname',
    '[ "$1" = -s ] && [ -e "$HOME/mac" ] && exec echo Darwin\nexec /bin/uname "$@"',
  );
  for (const version of ['v1', 'v2']) await addTestRelease(fleet, version);
  await addTestRelease(fleet, 'dies', { prelude: DIES_AT_START });
});

function define(host: SshHost, service: { name: string; [key: string]: unknown }) {
  return putFile(
    host,
    `services/${service.name}.json`,
    JSON.stringify({ argv: [hubPath(host), 'hub'], killMode: 'process', ...service }),
  );
}

/** A host whose hub is installed and stopped, with these services defined. */
async function hostWith(...services: Parameters<typeof define>[1][]) {
  const host = await fleet.attachHost();
  await fleet.api.post(`/v1/hosts/${host.name}/detach`);
  const { pid } = await hubRecord(host);
  process.kill(pid, 'SIGTERM');
  await expect.poll(() => isRunning(pid)).toBe(false);
  for (const service of services) await define(host, { user: host.user, ...service });
  return host;
}

test.each(['user', 'system'])(
  'a %s unit starts, restarts and rolls back its hub',
  async (scope) => {
    const name = 'My-Evener-Hub.service';
    const host = await hostWith(
      { name, scope, path: `/sbin:${fleet.dir}/ssh/bin:/usr/bin:/bin` },
      { name: 'evener-hub-other.service', scope, argv: ['/opt/other/evener', 'hub'] },
    );

    await setProfile(fleet, host, PROFILE);
    await fleet.api.post(`/v1/hosts/${host.name}/attach`);
    expect(await outputOn(fleet, host, SHOW_LOGIN)).toBe(LOGIN);
    expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({
      state: 'complete',
    });
    expect(await fleet.api.deploy(host.name, { version: 'dies' })).toMatchObject({
      rolledBack: true,
      result: { message: expect.stringContaining('frobnicator') },
    });

    expect(await hubStarts(host)).toEqual(['v1', 'v1', 'v2', 'dies', 'v2']);
    expect(await serviceStarts(host)).toEqual(Array(4).fill(name));
  },
);

test('a unit that takes over 20 s to stop is waited for', async () => {
  const host = await hostWith({ name: 'evener-hub.service', scope: 'user', stopMs: 20_500 });
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);

  expect(await restart(host)).toMatchObject({ state: 'complete' });
});

test('a successor does not restart a unit twice', async () => {
  const host = await hostWith({ name: 'evener-hub.service', scope: 'user' });
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  const held = await holdAt(host, 'stop-v1');
  const operation = await fleet.api.post(`/v1/hosts/${host.name}/restart`);
  await held.reached();

  await fleet.live[0]!.kill();
  await held.release();
  await fleet.startReplica();

  expect(await fleet.api.finished(operation)).toMatchObject({ state: 'complete' });
  expect(await serviceStarts(host)).toHaveLength(2);
});

test('the plan warns of a KillMode that ends sessions, and of lingering that is off', async () => {
  const host = await hostWith({
    name: 'evener-hub.service',
    scope: 'user',
    killMode: 'control-group',
  });
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);

  expect((await plan(host)).warnings).toEqual([
    expect.stringContaining('KillMode=process'),
    expect.stringContaining('enable-linger'),
  ]);
  await putFile(host, 'services/linger', '');
  expect((await plan(host)).warnings).toHaveLength(1);
});

test('a unit that would kill a running turn is not restarted until the turn ends', async () => {
  const host = await hostWith({ name: 'evener-hub.service', scope: 'user', killMode: 'mixed' });
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  const { ref } = await fleet.api.post('/v1/sessions', { host: host.name, text: 'sleep 600' });

  const result = { ok: false, message: expect.stringContaining(`the running turn of ${ref}`) };
  expect(await restart(host)).toMatchObject({ result });
  expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({ result });
  expect(await serviceStarts(host)).toHaveLength(1);

  await fleet.api.post(`/v1/sessions/${ref}/interrupt`, {});
  expect(await restart(host)).toMatchObject({ state: 'complete' });
  expect(await hubStarts(host)).toEqual(['v1', 'v1', 'v1']);
});

test('the plan warns where logind would end a hub that no service runs', async () => {
  const host = await fleet.attachHost();
  await putFile(host, 'services/starts', '');
  expect((await plan(host)).warnings).toEqual([]);

  await putFile(host, 'services/kill', '');
  expect((await plan(host)).warnings).toEqual([expect.stringContaining('KillUserProcesses')]);

  await drover.ok('host', 'service', 'install', host.name);
  expect((await plan(host)).warnings).toEqual([expect.stringContaining('enable-linger')]);
});

test("a unit's log comes from the journal, and one that cannot be read is explained", async () => {
  const host = await hostWith({ name: 'evener-hub.service', scope: 'system' });
  expect(await drover.refusal('host', 'logs', host.name)).toContain('systemd-journal');

  await putFile(host, 'services/evener-hub.service.log', 'from the journal\n');
  expect(await drover.ok('host', 'logs', host.name)).toBe('from the journal\n');
});

test.each([
  ['may not restart', [{ name: 'evener-hub.service', scope: 'system', denied: true }]],
  [
    'both',
    ['evener-hub-a.service', 'evener-hub-b.service'].map((name) => ({ name, scope: 'user' })),
  ],
])('the plan blocks, and a restart changes nothing, when it says "%s"', async (why, services) => {
  const host = await hostWith(...services);

  expect(await plan(host)).toMatchObject({
    terminal: true,
    staleFacts: { reason: 'target-unit-findings', message: expect.stringContaining(why) },
  });
  expect(await restart(host)).toMatchObject({ state: 'failed' });
  expect(await hubStarts(host)).toEqual(['v1']);
});

test('a unit whose main process only wraps the hub is not taken for its owner', async () => {
  const host = await hostWith();
  await define(host, {
    name: 'evener-hub.service',
    scope: 'user',
    argv: ['sh', '-c', `${hubPath(host)} hub ; true`],
  });
  await asOperator(host, 'systemctl --user start evener-hub.service');

  await expect
    .poll(async () => (await plan(host)).staleFacts?.message)
    .toContain('but the hub is pid');
});

test.each([
  ['systemd', '.config/systemd/user/evener-hub.service', 'evener-hub.service'],
  ['launchd', 'Library/LaunchAgents/drover.evener-hub.plist', 'drover.evener-hub'],
  [
    'launchd with nobody logged in',
    'Library/LaunchAgents/drover.evener-hub.plist',
    'drover.evener-hub',
  ],
])(
  'service install moves a hub under %s with its sessions, and uninstall removes it',
  async (manager, file, name) => {
    const machine = await fleet.newMachine();
    if (manager !== 'systemd') await putFile(machine, 'mac', '');
    if (manager.includes('nobody')) await putFile(machine, 'services/headless', '');
    await putFile(machine, 'services/starts', '');
    const host = await fleet.attachHost(machine.name, {
      evenerPath: join(machine.home, `it's "100%" <$HOME> & ü`, 'evener'),
    });
    const rpc = await fleet.rpc();
    const thread = await rpc.startSession(host);
    const { turn } = await rpc.startTurn(
      thread,
      'until [ -e go ]; do sleep 0.1; done; echo survived',
    );

    await putFile(host, 'earlier/tool', '');
    await setProfile(fleet, host, 'export PATH=$HOME/earlier:$PATH');
    const installed = await drover.run('host', 'service', 'install', host.name);
    await setProfile(fleet, host, PROFILE);

    expect(installed).toMatchObject({ status: 0, stdout: expect.stringContaining(file) });
    expect(await hubStarts(host)).toEqual(['v1']);
    if (manager === 'systemd') {
      expect(installed.stderr).toContain('enable-linger');
      const verify = ['verify', '--man=no', join(host.home, file)];
      expect(
        execFileSync(await debianProgram('systemd-analyze', 'systemd'), verify, {
          encoding: 'utf8',
          stdio: 'pipe',
        }),
      ).toBe('');
    }

    expect(await restart(host)).toMatchObject({ state: 'complete' });
    expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({
      state: 'complete',
    });
    await putFile(host, 'go', '');
    expect(await rpc.finishedCommand(thread, turn.id)).toMatchObject({ output: 'survived\n' });
    expect(await serviceStarts(host)).toEqual([name, name]);

    const { pid } = await hubRecord(host);
    expect(await outputOn(fleet, host, SHOW_LOGIN)).toBe(LOGIN);
    // The hub was given it, so one that does not look for it has it too.
    const given = await readFile(`/proc/${pid}/environ`, 'utf8');
    expect(given).toContain('LANG=de_DE');
    expect(given).not.toContain('/earlier');
    expect(await readFile(join(host.home, file), 'utf8')).not.toContain('http://a b');
    expect(await fleet.api.ok('DELETE', `/v1/hosts/${host.name}?uninstall=true`)).toMatchObject({
      outcome: 'committed',
    });
    expect([await isRunning(pid), existsSync(join(host.home, file))]).toEqual([false, false]);
  },
);

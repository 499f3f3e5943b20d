import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readdir, readFile, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { type Sshd, type SshHost, startSshd } from '#embedded/sshd';
import { runScript } from '#host-shell/shell';
import { debianProgram } from '#test/support/debian';
import { hubPath, hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { outputOn } from '#test/support/login';
import { asOperator, connectTo, isRunning, putFile } from '#test/support/machines';
import {
  addTestRelease,
  DIES_AT_START,
  filesBesideHub,
  holdAt,
  hubStarts,
} from '#test/support/releases';

const fleet = useFleet({ release: null });
const plan = (host: SshHost, version: string) =>
  fleet.api.post(`/v1/hosts/${host.name}/plan`, { version });
let sshd: Sshd;
let hosts = 0;
let digest = '';

beforeAll(async () => {
  // Runs each command as sshd would if ~/login-shell were the account's, with ~/tools first on the PATH.
  const forced =
    'SHELL=$(cat "$HOME/login-shell") PATH=$HOME/tools:$PATH; export SHELL; exec "$SHELL" -c "$SSH_ORIGINAL_COMMAND"';
  sshd = await startSshd(join(fleet.dir, "it's ü"), {
    config: ['MaxSessions 2', `ForceCommand ${forced}`],
  });
  await addTestRelease(fleet, 'v1');
  digest = (await addTestRelease(fleet, 'v2')).digest;
  await addTestRelease(fleet, 'dies', { prelude: DIES_AT_START });
});
afterAll(() => sshd.stop());

async function oddHost(loginShell = '/bin/sh', fields: object = {}) {
  const host = await sshd.addHost(`odd-${++hosts}`);
  await putFile(host, 'login-shell', loginShell);
  await mkdir(join(host.home, 'tools'));
  const { name, address, user, keyPath } = host;
  await fleet.api.post('/v1/hosts', { name, address, user, keyPath, ...fields });
  return host;
}

test('a host behind a bastion, with a noisy tcsh, two channels and a space in its home, deploys and streams', async () => {
  const bastion = await fleet.newMachine('bastion');
  const jumps = [
    {
      address: bastion.address,
      user: bastion.user,
      privateKey: await readFile(bastion.keyPath, 'utf8'),
    },
  ];
  const host = await oddHost(await debianProgram('tcsh'), { jumps });
  await putFile(host, '.tcshrc', `printf 'hi {'\necho "$tcsh" > "$HOME/greeted"\n`);
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host);
  await rpc.startTurn(thread, 'pwd; until [ -e go ]; do sleep 0.1; done; echo after');
  await expect.poll(() => JSON.stringify(rpc.notifications)).toContain(`${host.home}\\n`);

  const resyncs = () => rpc.received('evener/thread/resync').length;
  const before = resyncs();
  expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({ state: 'complete' });
  await expect.poll(resyncs).toBeGreaterThan(before);
  await putFile(host, 'go', '');

  await expect
    .poll(() => JSON.stringify(rpc.received('history/updated')))
    .toContain(`${host.home}\\nafter\\n`);
  expect(await installedDigest(host)).toBe(digest);
  expect(await readFile(join(host.home, 'greeted'), 'utf8')).toMatch(/^6\./);
  expect(await readFile(join(fleet.dir, 'ssh/sshd.log'), 'utf8')).toContain('Accepted publickey');
});

test('fish will do as a login shell, and its PATH is searched', async () => {
  const host = await oddHost();
  // Without a locale, fish itself misreads a HOME that is not ASCII.
  const fish = await putFile(
    host,
    'fish',
    `#!/bin/sh\nLANG=C.UTF-8 exec '${await debianProgram('fish')}' "$@"\n`,
  );
  await putFile(host, 'login-shell', fish);
  const binary = await putFile(host, 'opt/evener', await readFile('dist/hub.cjs'));
  await putFile(
    host,
    '.config/fish/config.fish',
    'echo welcome\nif status is-login\n set -x PATH $HOME/opt $PATH\n set -x FROM fish\nend\n',
  );

  expect(await fleet.api.post(`/v1/hosts/${host.name}/attach`)).toMatchObject({
    hubVersion: 'dev',
  });
  expect((await plan(host, 'v2')).plan.targetPath).toBe(binary);
  expect(await outputOn(fleet, host, 'echo "$FROM"')).toBe('fish\n');
});

/** bash reads `.bashrc` for a command from sshd, unless it is called as the forced command calls it. */
async function hostWhoseBashrcRuns(program: string) {
  const host = await oddHost();
  const bash = '#!/bin/sh\nBASH_ENV=$HOME/.bashrc exec bash "$@"\n';
  await putFile(host, 'login-shell', await putFile(host, 'bash', bash));
  await putFile(host, '.bashrc', `unset BASH_ENV; exec '${await debianProgram(program)}'\n`);
  return host;
}

test('a .bashrc that ends in `exec zsh` will do', async () => {
  const host = await hostWhoseBashrcRuns('zsh');
  await putFile(host, '.profile', 'export FROM=profile\n');

  await fleet.api.post(`/v1/hosts/${host.name}/attach`);

  expect(await fleet.api.deploy(host.name, { version: 'v1' })).toMatchObject({ state: 'complete' });
  expect(await outputOn(fleet, host, 'echo "$FROM"')).toBe('profile\n');
});

test('a .bashrc that ends in a shell of another family is named', async () => {
  const host = await hostWhoseBashrcRuns('tcsh');

  expect((await fleet.api.send('POST', `/v1/hosts/${host.name}/attach`)).body.next).toContain(
    '~/.bashrc',
  );
});

test('a profile that reads its input is got past, and one that ends the login is reported', async () => {
  const host = await oddHost();
  await putFile(host, '.profile', 'read -r answer; export FROM=profile\n');
  await fleet.api.post(`/v1/hosts/${host.name}/attach`);
  await putFile(host, '.profile', 'exit 1\n');

  const restart = await fleet.api.finished(await fleet.api.post(`/v1/hosts/${host.name}/restart`));

  expect(JSON.stringify(restart)).toContain('~/.profile');
  expect(await outputOn(fleet, host, 'echo "$FROM"')).toBe('profile\n');
});

test("a second machine with the first one's home is refused, and harms nothing (needs root)", async () => {
  const first = await oddHost();
  await fleet.api.post(`/v1/hosts/${first.name}/attach`);
  const second = await oddHost();
  const elsewhere = `#!/bin/sh\nHOME="${first.home}" SHELL=/bin/sh exec unshare --uts --pid --fork --mount-proc /bin/sh -c "hostname second; $2"\n`;
  await putFile(second, 'login-shell', await putFile(second, 'elsewhere', elsewhere));

  for (const action of ['attach', 'adopt']) {
    const { body } = await fleet.api.send('POST', `/v1/hosts/${second.name}/${action}`);
    expect(body.detail).toContain('another machine');
  }

  await fleet.api.post(`/v1/hosts/${first.name}/detach`);
  const { pid } = await hubRecord(first);
  process.kill(pid);
  await expect.poll(() => isRunning(pid)).toBe(false);
  const { body } = await fleet.api.send('POST', `/v1/hosts/${second.name}/adopt`);
  expect(body.detail).toContain('another machine that is a host here');

  const restart = await fleet.api.post(`/v1/hosts/${first.name}/restart`);
  expect(await fleet.api.finished(restart)).toMatchObject({ state: 'complete' });
});

test("a listener's process is found with only BusyBox's tools", async () => {
  const host = await oddHost();
  const busybox = await debianProgram('busybox');
  // Debian builds BusyBox without lsof. That one ignores its arguments, and lists every open file.
  await putFile(
    host,
    'tools/lsof',
    `#!/bin/sh\n[ "$1" = --help ] && exec '${busybox}' >&2\nprintf '1\\t/bin/busybox\\t/dev/null\\n'\n`,
  );
  const ssh = await connectTo(host);
  const port = await freePort();
  const serve = `require('net').createServer().listen(${port}, '127.0.0.1', console.log)`;
  const hub = spawn(process.execPath, ['-e', serve, 'hub']);
  onTestFinished(() => ssh.close());
  onTestFinished(() => void hub.kill());
  await once(hub.stdout, 'data');
  const script =
    'has() { [ "$1" != ss ] && command -v "$1" >/dev/null; }; report found "$(legacy_endpoint)"';
  const ask = async (at: number) =>
    JSON.parse((await runScript(ssh, script, { ADDR: `:${at}` })).found!);

  expect(await ask(port)).toMatchObject({ running: { pid: hub.pid } });
  expect(await ask(await freePort())).toEqual({ state: 'stopped' });
});

const LOAD_FUNCTIONS = ['common', 'processes']
  .map((name) => `. '${process.cwd()}/libs/host-shell/scripts/${name}.sh'`)
  .join('; ');

test('under bash, a hub that keeps waking and sleeping is recognised every time', () => {
  const flicker =
    'const cell = new Int32Array(new SharedArrayBuffer(4)); for (;;) Atomics.wait(cell, 0, 0, 0.1)';
  const hub = spawn(process.execPath, ['-e', flicker, 'hub']);
  onTestFinished(() => void hub.kill());
  const check = `${LOAD_FUNCTIONS}; is_linux; for try in {1..200}; do is_hub ${hub.pid} || echo missed; done`;

  expect(execFileSync('bash', ['-c', check], { encoding: 'utf8' })).toBe('');
});

test('under gVisor, which shows no locks, a hub is proved by its open lock file (needs root)', async () => {
  const check = `${LOAD_FUNCTIONS}; HUB_STATE_ROOT='${fleet.dir}'; : >"$HUB_STATE_ROOT/hub.lock"
    holds_lock $$ || echo free; exec 7<"$HUB_STATE_ROOT/hub.lock"; flock 7; holds_lock $$ && echo held; birth_of $$ >/dev/null
    is_own_process $$ || echo foreign`;
  const options = [`--root=${fleet.dir}/runsc`, '--network=none', '--ignore-cgroups'];

  const ran = spawnSync(await debianProgram('runsc'), [...options, 'do', 'sh', '-c', check], {
    encoding: 'utf8',
  });

  expect(ran).toMatchObject({ stdout: 'free\nheld\n', stderr: '' });
});

test.each(['dash', 'bash', 'busybox'])(
  'under %s, the scripts install, roll back, take over and uninstall',
  async (name) => {
    const host = await oddHost();
    const program = await debianProgram(name);
    const applets =
      name === 'busybox'
        ? execFileSync(program, ['--list'], { encoding: 'utf8' }).trim().split('\n')
        : ['sh'];
    const real =
      /exec '(.*)'/.exec((await readFile(program, 'latin1')).slice(0, 1000))?.[1] ?? program;
    // The bundled hub needs the flock of util-linux.
    for (const applet of applets.filter((each) => each !== 'flock'))
      await symlink(real, join(host.home, 'tools', applet));

    await fleet.api.post(`/v1/hosts/${host.name}/attach`);
    expect(await fleet.api.deploy(host.name, { version: 'dies' })).toMatchObject({
      rolledBack: true,
    });
    const held = await holdAt(host, 'verify-v2');
    const cancelled = await fleet.api.startDeploy(host.name, { version: 'v2' });
    await held.reached();
    await fleet.api.post(`/v1/operations/${cancelled.id}/cancel`);
    expect(await fleet.api.finished(cancelled, 15_000)).toMatchObject({ errorCode: 'cancelled' });
    expect(await commandsMentioning(`${host.home}/.local/bin/.evener-staged`)).toEqual([]);
    await held.release();
    expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({
      state: 'complete',
    });

    expect(await hubStarts(host)).toEqual(['v1', 'dies', 'v1', 'v2']);
    const { pid } = await hubRecord(host);
    await fleet.api.ok('DELETE', `/v1/hosts/${host.name}?uninstall=true`);
    expect([await isRunning(pid), await filesBesideHub(host)]).toEqual([false, []]);
  },
);

async function commandsMentioning(text: string) {
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  const commands = await Promise.all(
    pids.map((pid) => readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')),
  );
  // BusyBox's timeout leaves a watcher in a session of its own, which exits within a second.
  return commands.filter((command) => command.includes(text) && !/^[^\0]*timeout\0/.test(command));
}

test('every script passes shellcheck as POSIX sh', async () => {
  const scripts = (await readdir('libs/host-shell/scripts')).filter((name) => name.endsWith('.sh'));
  // Scripts are joined before they run, so one file may set a variable that another reads.
  const options = ['--shell=sh', '--exclude=SC2034,SC2153', '--format=gcc'];

  const { stdout, status } = spawnSync(
    await debianProgram('shellcheck'),
    [...options, ...scripts],
    { cwd: 'libs/host-shell/scripts', encoding: 'utf8' },
  );

  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});

test('a daemon that keeps the channel open does not keep a script from ending', async () => {
  const ssh = await connectTo(await oddHost());
  onTestFinished(() => ssh.close());

  expect(await runScript(ssh, 'sleep 600 &\nreport said done', {})).toMatchObject({ said: 'done' });
});

test('a daemon that .profile starts does not hold up the search for programs', async () => {
  const host = await oddHost();
  const binary = await putFile(host, 'opt/evener', await readFile('dist/hub.cjs'));
  await putFile(host, '.profile', 'PATH="$HOME/opt:$PATH"\nsleep 600 &\n');

  expect((await plan(host, 'v2')).plan.targetPath).toBe(binary);
});

test("a login's complaints are not taken for a script's", async () => {
  const host = await oddHost();
  const noisy = '#!/bin/sh\necho "cannot change locale" >&2\nexec /bin/sh "$@"\n';
  await putFile(host, 'login-shell', await putFile(host, 'noisy', noisy));
  const ssh = await connectTo(host);
  onTestFinished(() => ssh.close());

  await expect(runScript(ssh, 'echo broken >&2; exit 3', {})).rejects.toThrow(
    `A command failed on ${host.name}: broken.`,
  );
});

test('a native binary is replaced while it runs', async () => {
  const host = await oddHost();
  const binary = await putFile(host, '.local/bin/evener', await readFile('/bin/sleep'));
  const running = spawn(binary, ['600'], { argv0: 'sleep' });
  onTestFinished(() => void running.kill());
  await once(running, 'spawn');

  expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({ state: 'complete' });
  expect([await installedDigest(host), await isRunning(running.pid!)]).toEqual([digest, true]);
});

describe('preflight', () => {
  const needing = (interpreter: string) => ({
    edit: (source: string) => source.replace(/^#!.*/, `#!/usr/bin/env ${interpreter}`),
  });

  async function expectBlocked(host: SshHost, version: string, reason: string, why: RegExp) {
    expect(await plan(host, version)).toMatchObject({
      outcome: 'no-token',
      terminal: true,
      staleFacts: { reason, message: expect.stringMatching(why) },
    });
    expect(await filesBesideHub(host).catch(() => [])).toEqual([]);
  }

  test('a missing interpreter blocks the plan, until nvm has one, whichever version that is', async () => {
    await addTestRelease(fleet, 'needs-nodejs20', needing('nodejs20'));
    const host = await oddHost();
    await expectBlocked(
      host,
      'needs-nodejs20',
      'target-missing-prereq',
      /"nodejs20".*looked in.*\/usr\/bin/,
    );

    const inNvm = async (version: string) => {
      const file = await putFile(
        host,
        `.nvm/versions/node/${version}/bin/nodejs20`,
        `#!/bin/sh\nexec '${process.execPath}' "$@"\n`,
      );
      return dirname(dirname(file));
    };
    await putFile(
      host,
      '.nvm/versions/node/v9.0.0/bin/nodejs20',
      '#!/bin/sh\necho too old; exit 1\n',
    );
    const first = await inNvm('v20.9.0');
    expect(await fleet.api.deploy(host.name, { version: 'needs-nodejs20' })).toMatchObject({
      state: 'complete',
    });

    await inNvm('v20.10.0');
    await rm(first, { recursive: true });
    expect(
      await (
        await fleet.rpc()
      ).call('evener/host/request', { host: host.name, method: 'evener/auth/list' }),
    ).toHaveProperty('providers');
  });

  test.each([
    ['.nvm', 'lts/*', 'v20.10.0'],
    ['.nvm', '20.1', 'v20.1.0'],
    ['.config/nvm', 'node', 'v23.0.0'],
  ])("nvm's default in %s may be %s", async (nvm, alias, version) => {
    const host = await oddHost();
    for (const each of ['v20.1.0', 'v20.10.0', 'v23.0.0']) {
      await putFile(host, `${nvm}/versions/node/${each}/bin/node`, '');
    }
    const aliases = { default: alias, 'lts/*': 'lts/iron', 'lts/iron': 'v20.10.0' };
    for (const [name, meaning] of Object.entries(aliases)) {
      await putFile(host, `${nvm}/alias/${name}`, `${meaning}\n`);
    }
    const ssh = await connectTo(host);
    onTestFinished(() => ssh.close());

    const { node } = await runScript(ssh, 'discover_path; report node "$(find_program node)"', {});

    expect(node).toBe(join(host.home, nvm, 'versions/node', version, 'bin/node'));
  });

  test('a hub that only .profile puts on the PATH is found', async () => {
    const host = await oddHost();
    const binary = await putFile(host, 'my tools/evener', await readFile('dist/hub.cjs'));
    await putFile(host, '.profile', 'PATH="$HOME/my tools:$PATH"\n');

    expect(await fleet.api.deploy(host.name, { version: 'v2' })).toMatchObject({
      state: 'complete',
    });
    expect(await readFile(binary, 'utf8')).toContain('"v2"');
  });

  test.each([
    ['size=1m', /has 1\.0 MiB free/],
    ['noexec', /does not allow execution/],
    ['ro', /cannot write/],
  ])(
    'a target mounted with %s blocks the plan before any upload (needs root)',
    async (option, why) => {
      const host = await oddHost();
      const directory = dirname(hubPath(host));
      await mkdir(directory, { recursive: true });
      await asOperator(host, `mount -n -t tmpfs -o ${option} tmpfs "$HOME/.local/bin"`);
      onTestFinished(() =>
        asOperator(host, '[ -z "$(ls -A "$HOME/.local/bin")" ] && umount -n "$HOME/.local/bin"'),
      );

      await expectBlocked(host, 'v2', 'target-unwritable', why);
      expect((await fleet.api.send('POST', `/v1/hosts/${host.name}/attach`)).body.detail).toMatch(
        why,
      );
    },
  );
});

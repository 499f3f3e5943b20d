// Installs the servers for real and runs them from a separate owner process, under each kind of
// account. Without root, only the caller's own account can be tried.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import { entriesOf, findOnPath, SYSTEM_PATH } from '#embedded/search-path';

const INSTALL_TIMEOUT_MS = 600_000;

/** Uses each server, reports, and on SIGINT uses Postgres once more before an orderly stop. */
const OWNER_SOURCE = `
import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import pg from 'pg';
import ssh2 from 'ssh2';
import { startPostgres } from '#embedded/postgres';
import { ensurePrograms } from '#embedded/programs';
import { startRedis } from '#embedded/redis';
import { startSshd } from '#embedded/sshd';

async function main(dir) {
  await ensurePrograms(['postgres', 'redis', 'sshd'], console.error);
  const postgres = await startPostgres(dir + '/postgres');
  const redis = await startRedis(dir + '/redis');
  const sshd = await startSshd(dir + '/sshd');
  const host = await sshd.addHost('alpha');
  await sshd.rotateHostKey();

  const database = new pg.Client(postgres.url);
  await database.connect();
  await database.query('CREATE TABLE IF NOT EXISTS starts (); INSERT INTO starts DEFAULT VALUES');
  const countStarts = async () => (await database.query('SELECT FROM starts')).rowCount;
  const cache = new Redis(redis.url);
  const onHost = await new Promise((resolve, reject) => {
    const client = new ssh2.Client().on('error', reject).on('ready', () =>
      client.exec('sleep 600 >&- 2>&- & echo "$! $(id -u) $HOME"', (error, channel) =>
        error ? reject(error) : channel.once('data', (line) => resolve(String(line).trim()))));
    client.connect({
      host: '127.0.0.1', port: sshd.port, username: host.user, privateKey: readFileSync(host.keyPath),
    });
  });
  process.on('SIGINT', async () => {
    await Promise.all([countStarts(), cache.ping()]);
    await Promise.all([database.end(), cache.quit()]);
    await Promise.all([postgres.stop(), redis.stop(), sshd.stop()]);
    process.exit(0);
  });
  const [daemon, uid, home] = onHost.split(' ');
  console.log(JSON.stringify({
    starts: await countStarts(), redis: await cache.ping(), daemon: +daemon, uid: +uid, home,
  }));
}
main(process.argv[2]).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
`;

interface Account {
  kind: string;
  uid: number;
  gid: number;
}

function accountsToTry(): Account[] {
  const caller = { kind: 'the caller', uid: process.getuid!(), gid: process.getgid!() };
  if (caller.uid !== 0) return [caller];
  const others = readFileSync('/etc/passwd', 'utf8')
    .split('\n')
    .map((line) => line.split(':'))
    .filter(([, , uid]) => Number(uid) > 0);
  const kinds = {
    'a user with a shell': others.findLast((entry) => entry[6]?.endsWith('sh')),
    'a user without a shell': others.find(([name]) => name === 'nobody'),
  };
  return [
    { ...caller, kind: 'root' },
    ...Object.entries(kinds).flatMap(([kind, entry]) =>
      entry ? [{ kind, uid: Number(entry[2]), gid: Number(entry[3]) }] : [],
    ),
  ];
}

const installers: [string, string][] = [];
for (const name of ['micromamba', 'apt-get']) {
  const path = await findOnPath(name);
  if (path) installers.push([name, path]);
}

let shared: string;

beforeAll(async () => {
  // Other accounts may be unable to reach the repository or this Node.
  shared = await makeScratchDir('drover-setup');
  await fs.copyFile(process.execPath, join(shared, 'node'));
  await build({
    stdin: { contents: OWNER_SOURCE, resolveDir: import.meta.dirname },
    outfile: join(shared, 'owner.cjs'),
    bundle: true,
    platform: 'node',
    external: ['*.node', 'cpu-features', 'pg-native'],
  });
  await promisify(execFile)('chmod', ['-R', 'a+rX', shared]);
});

afterAll(() => fs.rm(shared, { recursive: true, force: true }));

/** A home, and an environment in which no server and only one installer can be found. */
async function bareMachine({ uid, gid }: Account, installer: string) {
  const dir = await makeScratchDir('drover-machine');
  onTestFinished(() => fs.rm(dir, { recursive: true, force: true }));
  const [home, bin] = [join(dir, 'home'), join(dir, 'bin')];
  await fs.mkdir(home, { mode: 0o700 });
  await fs.mkdir(bin);
  await fs.chmod(dir, 0o755);
  for (const owned of [dir, home, bin]) await fs.chown(owned, uid, gid);

  const tools = (await Promise.all(SYSTEM_PATH.map((path) => entriesOf(path)))).flat();
  const visible = tools.filter((tool) => !/\/(micromamba|apt-get|brew)$/.test(tool));
  const byName = new Map([...visible, installer].map((tool) => [basename(tool), tool]));
  for (const [name, tool] of byName) await fs.symlink(tool, join(bin, name));

  const env = {
    ...process.env,
    HOME: home,
    TMPDIR: dir,
    PATH: bin,
    DROVER_PROGRAMS_PATH: '',
    DROVER_PROGRAMS_DIR: join(dir, 'programs'),
  };

  async function startOwner(dataDir: string) {
    const owner = spawn(join(shared, 'node'), [join(shared, 'owner.cjs'), join(home, dataDir)], {
      cwd: home,
      env,
      uid,
      gid,
      detached: true,
    });
    onTestFinished(() => killOwner(owner));
    let said = '';
    owner.stderr.on('data', (chunk) => (said += chunk));
    for await (const line of createInterface(owner.stdout)) {
      return { owner, said, report: JSON.parse(line) };
    }
    throw new Error(`The owner failed:\n${said}`);
  }
  return { home, bin, startOwner };
}

async function processTable() {
  const { stdout } = await promisify(execFile)('ps', ['-Aww', '-o', 'pid=,ppid=,stat=,args=']);
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(
    ([, pid, parent, args]) => ({
      pid: Number(pid),
      parent: Number(parent),
      args: args!,
    }),
  );
}

async function familyOf(ancestor: number) {
  const table = await processTable();
  const family = new Set([ancestor]);
  for (const member of family) {
    for (const { pid, parent } of table) if (parent === member) family.add(pid);
  }
  return [...family];
}

async function survivorsAmong(pids: number[]) {
  return (await processTable()).filter(({ pid }) => pids.includes(pid));
}

async function killOwner(owner: ChildProcess) {
  if (owner.exitCode !== null || owner.signalCode !== null) return;
  const family = await familyOf(owner.pid!);
  owner.kill('SIGKILL');
  await expect.poll(() => survivorsAmong(family)).toEqual([]);
}

async function systemState() {
  return {
    passwd: await fs.readFile('/etc/passwd', 'utf8'),
    paths: ['/var/empty', '/run/sshd', '/etc/init.d/ssh', '/etc/init.d/redis-server'].map(
      existsSync,
    ),
  };
}

describe.each(accountsToTry())('as $kind', (account) => {
  test.each(installers)(
    'with only %s, the servers are installed once, keep their data and end with their owner',
    async (name, installer) => {
      const before = await systemState();
      const machine = await bareMachine(account, installer);

      const first = await machine.startOwner('data');
      expect(first.said).toMatch(new RegExp(`Missing: Postgres.*Redis.*sshd.*\n.*${name}`));
      expect(first.report).toMatchObject({
        starts: 1,
        redis: 'PONG',
        uid: account.uid,
        home: join(machine.home, 'data/sshd/hosts/alpha'),
      });

      // Started again at once, while the first owner's servers may still be stopping.
      const orphans = [...(await familyOf(first.owner.pid!)), first.report.daemon];
      first.owner.kill('SIGKILL');
      const second = await machine.startOwner('data');
      expect(second).toMatchObject({ said: '', report: { starts: 2 } });
      await expect.poll(() => survivorsAmong(orphans)).toEqual([]);

      // Ctrl-C reaches the whole foreground process group.
      const family = [...(await familyOf(second.owner.pid!)), second.report.daemon];
      process.kill(-second.owner.pid!, 'SIGINT');
      expect(await once(second.owner, 'exit')).toEqual([0, null]);
      expect(await survivorsAmong(family)).toEqual([]);

      expect(await fs.readdir(machine.home)).toEqual(['data']);
      expect(await systemState()).toEqual(before);
    },
    INSTALL_TIMEOUT_MS,
  );
});

test.each(installers.slice(0, 1))(
  'two processes install with %s at once, and a third may not share a data directory',
  async (_, installer) => {
    const machine = await bareMachine(accountsToTry()[0]!, installer);

    const owners = await Promise.all([machine.startOwner('one'), machine.startOwner('two')]);

    expect(owners.map(({ report }) => report.starts)).toEqual([1, 1]);
    await expect(machine.startOwner('one')).rejects.toThrow('is in use by another process');
  },
  INSTALL_TIMEOUT_MS,
);

test.each(accountsToTry().filter(({ uid }) => uid === 0))(
  'root without mount namespaces adds an account for sshd, or prints the command that does',
  async (account) => {
    const machine = await bareMachine(account, installers[0]![1]);
    for (const refusing of ['unshare', 'id', 'useradd']) {
      await fs.rm(join(machine.bin, refusing), { force: true });
      await fs.writeFile(join(machine.bin, refusing), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
    }

    await expect(machine.startOwner('data')).rejects.toThrow(
      /Running: useradd --system[^]*then try again:\n +useradd --system .* sshd/,
    );
  },
  INSTALL_TIMEOUT_MS,
);

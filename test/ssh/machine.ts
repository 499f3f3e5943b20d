import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import { startSshd } from '#embedded/sshd';
import { parseSshAddress } from '#ssh/address';
import { publicKeyOf } from '#ssh/keys';
import { SshPool } from '#ssh/pool';
import type { Hop, SshTarget } from '#ssh/target';
import { Proxy } from '#test/support/proxy';

export type Machine = Awaited<ReturnType<typeof startMachine>>;

/** An sshd with one account, whose keys are in its own `~/.ssh`. It ends with the test. */
export async function startMachine(config: string[] = []) {
  const dir = await makeScratchDir('drover-ssh');
  const keysFile = join(dir, 'hosts/home/.ssh/authorized_keys');
  const sshd = await startSshd(dir, { config: [`AuthorizedKeysFile "${keysFile}"`, ...config] });
  onTestFinished(async () => {
    await sshd.stop();
    await rm(dir, { recursive: true, force: true });
  });
  const { address, user, keyPath, home } = await sshd.addHost('home');
  const privateKey = await readFile(keyPath, 'utf8');
  const options = `environment="HOME=${home}"`;
  const ownLine = `${options} ${publicKeyOf(privateKey)} operator\n`;
  await mkdir(join(home, '.ssh'));
  await writeFile(keysFile, ownLine, { mode: 0o600 });
  return {
    dir,
    sshd,
    address,
    user,
    keyPath,
    home,
    privateKey,
    keysFile,
    options,
    ownLine,
    authorise: (publicKey: string) =>
      writeFile(keysFile, `${options} ${publicKey}\n`, { flag: 'a' }),
    authorisedKeys: () => readFile(keysFile, 'utf8'),
    logins: () =>
      readFileSync(join(dir, 'sshd.log'), 'utf8').split('Accepted publickey').length - 1,
  };
}

export async function proxyTo({ sshd }: Machine) {
  const proxy = await Proxy.start(sshd.port);
  onTestFinished(() => proxy.close());
  return proxy;
}

export function hopTo(machine: Machine, changes: Partial<Hop> = {}): Hop {
  const { address = machine.address } = changes;
  const { host, port } = parseSshAddress(address)!;
  return {
    address,
    host,
    port,
    user: machine.user,
    hostKey: { fingerprint: machine.sshd.hostKeyFingerprint, type: 'ssh-ed25519' },
    pinHostKey: async () => undefined,
    keys: () => [machine.privateKey],
    ...changes,
  };
}

export function poolTo(machine: Machine, changes: Partial<SshTarget> = {}) {
  const target = { name: 'box', jumps: [], timeoutMs: 30_000, ...hopTo(machine, changes) };
  const pool = new SshPool({ ...target, ...changes });
  onTestFinished(() => pool.close());
  return pool;
}

export async function run(pool: SshPool, command: string, input: Buffer | string = '') {
  const channel = await pool.exec(command);
  let output = '';
  channel.setEncoding('utf8').on('data', (text: string) => (output += text));
  channel.stderr.resume();
  channel.end(input);
  await once(channel, 'close');
  return output.trim();
}

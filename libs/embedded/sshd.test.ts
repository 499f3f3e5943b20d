import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import ssh2, { type Client } from 'ssh2';
import { expect, onTestFinished, test } from 'vitest';
import { makeScratchDir } from './scratch.ts';
import { generatePrivateKey, publicKeyOf } from './ssh-keys.ts';
import { type Sshd, type SshdOptions, type SshHost, startSshd } from './sshd.ts';

async function start(options?: SshdOptions) {
  const dir = await makeScratchDir('drover sshd');
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  const sshd = await startSshd(dir, options);
  onTestFinished(sshd.stop);
  return sshd;
}

function logIn(sshd: Sshd, privateKey: string | Buffer): Promise<Client> {
  const client = new ssh2.Client();
  onTestFinished(() => void client.destroy());
  return new Promise((resolve, reject) => {
    client.on('ready', () => resolve(client)).on('error', reject);
    client.connect({
      host: '127.0.0.1',
      port: sshd.port,
      username: sshd.user,
      privateKey,
      readyTimeout: 50_000,
      hostVerifier: (key: Buffer) =>
        `SHA256:${createHash('sha256').update(key).digest('base64')}` ===
        `${sshd.hostKeyFingerprint}=`,
    });
  });
}

async function exec(client: Client, command: string) {
  const channel = await new Promise<ssh2.ClientChannel>((resolve, reject) =>
    client.exec(command, (error, opened) => (error ? reject(error) : resolve(opened))),
  );
  return (await text(channel)).trim();
}

async function execOn(sshd: Sshd, host: SshHost, command: string) {
  return exec(await logIn(sshd, await readFile(host.keyPath)), command);
}

function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return (
      !existsSync('/proc/self') || !/^State:.Z/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'))
    );
  } catch {
    return false;
  }
}

test('a host has its own home, this Node, and nothing else of the real user', async () => {
  const sshd = await start();
  const host = await sshd.addHost('alpha');

  const seen = JSON.parse(
    await execOn(sshd, host, `node -p 'JSON.stringify([process.execPath, process.env])'`),
  );

  expect(seen).toMatchObject([process.execPath, { HOME: host.home }]);
  expect(Object.keys(seen[1]).filter((name) => /^(XDG_|VITEST)/.test(name))).toEqual([]);
  expect(await execOn(sshd, host, 'command -v evener')).toBe('');
  expect(await readFile(join(host.home, '.config/evener/hub.toml'), 'utf8')).toBe(
    'addr = "127.0.0.1:0"\n',
  );
});

test('100 hosts log in at once, each to its own home', async () => {
  const sshd = await start();
  const hosts = await Promise.all(Array.from({ length: 100 }, (_, n) => sshd.addHost(`h${n}`)));

  const homes = await Promise.all(hosts.map((host) => execOn(sshd, host, 'echo "$HOME"')));

  expect(homes).toEqual(hosts.map((host) => host.home));
});

test('a given key logs in to one host, however many wrong keys came before it', async () => {
  const sshd = await start();
  const key = generatePrivateKey();
  for (let attempt = 0; attempt < 6; attempt++) {
    await expect(logIn(sshd, key)).rejects.toThrow('authentication methods failed');
  }

  const host = await sshd.addHost('alpha', { publicKey: `${publicKeyOf(key)} a comment\n` });

  expect(await exec(await logIn(sshd, key), 'echo "$HOME"')).toBe(host.home);
  await expect(sshd.addHost('beta', { publicKey: publicKeyOf(key) })).rejects.toThrow('alpha');
  await expect(sshd.addHost('../beta')).rejects.toThrow('cannot name a host');
});

test('a rotated host key is presented on the same port', async () => {
  const sshd = await start();
  const host = await sshd.addHost('alpha');
  const before = { ...sshd };

  const fingerprint = await sshd.rotateHostKey();

  expect(fingerprint).toBe(sshd.hostKeyFingerprint);
  expect(await execOn(sshd, host, 'echo hello')).toBe('hello');
  await expect(execOn(before, host, 'true')).rejects.toThrow('verification failed');
});

test('forwarding is allowed unless the configuration overrides it', async () => {
  const forward = async (sshd: Sshd) => {
    const client = await logIn(sshd, await readFile((await sshd.addHost('alpha')).keyPath));
    return promisify(client.forwardOut.bind(client))('127.0.0.1', 0, '127.0.0.1', sshd.port);
  };
  const strict = await start({ config: ['AllowTcpForwarding no', 'SetEnv COLOUR=blue'] });

  await expect(forward(await start())).resolves.toBeDefined();
  await expect(forward(strict)).rejects.toThrow('open failure');
  expect(await execOn(strict, await strict.addHost('beta'), 'echo $COLOUR $PATH')).toMatch(
    /^blue .*drover sshd/,
  );
});

test('a bad configuration is reported from the log', async () => {
  await expect(start({ config: ['NoSuchOption yes'] })).rejects.toThrow(
    /sshd\.log[^]*NoSuchOption/,
  );
});

test('stop ends sessions, daemons and their children, but not those of another sshd', async () => {
  const [sshd, other] = [await start(), await start()];
  const host = await sshd.addHost('alpha');
  const daemon = `node -e '
    const { spawn } = require("child_process");
    const child = spawn("/bin/sleep", ["600"], { env: {}, detached: true, stdio: "ignore" });
    console.log(process.pid, child.pid);
    require("fs").closeSync(1);
  ' 2>/dev/null </dev/null &`;
  const pids = (await execOn(sshd, host, daemon)).split(' ').map(Number);
  const session = Number(await execOn(sshd, host, 'echo $PPID'));
  const bystander = await execOn(
    other,
    await other.addHost('alpha'),
    'sleep 600 >&- 2>&- & echo $!',
  );
  expect([...pids, session].map(isRunning)).toEqual([true, true, true]);

  await sshd.stop();

  expect([...pids, session].map(isRunning)).toEqual([false, false, false]);
  expect(isRunning(Number(bystander))).toBe(true);
});

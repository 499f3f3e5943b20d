import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { finishScript, startScript } from '#host-shell/shell';
import { parseSshAddress } from '#ssh/address';
import { SshPool } from '#ssh/pool';

export interface EvenerBuild {
  sha: string;
  protocol?: string;
  legacy?: boolean;
}

export async function evenerBinary({
  sha,
  protocol = 'evener-appwire-v7',
  legacy = false,
}: EvenerBuild) {
  const source = await readFile(new URL('fixtures/evener.cjs', import.meta.url), 'utf8');
  return Buffer.from(
    source.replace(
      /^const BUILD = .*$/m,
      `const BUILD = ${JSON.stringify({ sha, protocol, legacy })};`,
    ),
  );
}

export async function putFile(
  { home }: SshHost,
  path: string,
  content: string | Buffer,
  mode = 0o755,
) {
  const file = join(home, path);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, content, { mode });
  return file;
}

/** Each time that the stand-in for Evener has begun to serve on this host. */
export async function evenerLaunches({ home }: SshHost) {
  const text = await readFile(join(home, 'launches'), 'utf8').catch(() => '');
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** The caller closes it. */
export async function connectTo({ name, address, user, keyPath }: SshHost) {
  const { host, port } = parseSshAddress(address)!;
  const privateKey = await readFile(keyPath, 'utf8');
  return new SshPool({
    name,
    address,
    host,
    port,
    user,
    jumps: [],
    keys: () => [privateKey],
    hostKey: undefined,
    pinHostKey: async (seen) => seen,
    timeoutMs: 15_000,
  });
}

/** Does on the host what its operator might, and fails the test if that fails. */
export async function asOperator(host: SshHost, command: string) {
  const ssh = await connectTo(host);
  try {
    const script = await startScript(ssh, `{ ${command}\n} </dev/null || exit 1`, {});
    await finishScript(ssh, script, 60_000);
  } finally {
    ssh.close();
  }
}

export async function startEvenerByHand(host: SshHost, command: string) {
  const before = (await evenerLaunches(host)).length;
  await asOperator(host, `(${command} >"$HOME/by-hand.log" 2>&1 &)`);
  await expect.poll(() => evenerLaunches(host)).toHaveLength(before + 1);
  return (await evenerLaunches(host)).at(-1);
}

export async function isRunning(pid: number) {
  return /\) [^Z]/.test(await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => ''));
}

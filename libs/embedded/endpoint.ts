// Where a private server listens. It stays the same when the server restarts in its directory.
import { createHash, randomBytes } from 'node:crypto';
import { mkdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { ignoreMissing, SetupError } from './errors.ts';
import { assertOwnDir, currentUid } from './ownership.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { waitUntil } from './wait.ts';

/** The limit on macOS; Linux allows 107. */
const MAX_SOCKET_PATH_BYTES = 103;
const PREDECESSOR_TIMEOUT_MS = 10_000;
const CONNECT_TIMEOUT_MS = 1000;

export type Endpoint = { port: number } | { path: string };

/** Reads `file`. On first use it is created, readable only by its owner. */
export async function remembered(
  file: string,
  create: () => string | Promise<string>,
): Promise<string> {
  const existing = await readFile(file, 'utf8').catch(ignoreMissing);
  if (existing) return existing;
  const created = await create();
  await writeFile(`${file}.new`, created, { mode: 0o600 });
  await rename(`${file}.new`, file);
  return created;
}

export async function rememberedPort(dir: string): Promise<number> {
  return Number(await remembered(join(dir, 'port'), async () => String(await freePort())));
}

export function rememberedPassword(dir: string): Promise<string> {
  return remembered(join(dir, 'password'), () => randomBytes(24).toString('hex'));
}

export interface SocketDir {
  path: string;
  release(): Promise<void>;
}

/** `dir` itself, or a short link to it when the socket's path would be too long to connect to. */
export async function shortSocketDir(dir: string, socketName: string): Promise<SocketDir> {
  if (Buffer.byteLength(join(dir, socketName)) <= MAX_SOCKET_PATH_BYTES) {
    return { path: dir, release: async () => {} };
  }
  const links = `/tmp/drover-sockets-${currentUid()}`;
  await mkdir(links, { recursive: true, mode: 0o700 });
  await assertOwnDir(links, `Remove it, or use a directory with a shorter path than ${dir}.`);
  const path = join(links, createHash('sha256').update(dir).digest('hex').slice(0, 24));
  const partial = `${path}.${process.pid}`;
  await symlink(dir, partial);
  await rename(partial, path);
  // Only once: by a second call, the link may be a restarted server's.
  let removal: Promise<void> | undefined;
  return { path, release: () => (removal ??= rm(path, { force: true })) };
}

/** If the previous owner was just killed, its server needs a moment to exit. If the owner is alive, this fails. */
export async function waitUntilVacant(dir: string, endpoint: Endpoint): Promise<void> {
  if (await waitUntil(async () => !(await accepts(endpoint)), PREDECESSOR_TIMEOUT_MS)) return;
  throw new SetupError(
    'port' in endpoint
      ? `Port ${endpoint.port}, which ${dir} uses, is taken. Stop the program that listens there, ` +
          `or delete ${join(dir, 'port')} to get another port.`
      : `${dir} is in use by another process. Stop that process, or use another directory.`,
  );
}

function accepts(endpoint: Endpoint): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host: LOOPBACK, timeout: CONNECT_TIMEOUT_MS, ...endpoint });
    const answer = (accepted: boolean) => (): void => {
      socket.destroy();
      resolve(accepted);
    };
    socket.on('connect', answer(true)).on('timeout', answer(true)).on('error', answer(false));
  });
}

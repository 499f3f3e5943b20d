import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rememberedPassword, rememberedPort, shortSocketDir, waitUntilVacant } from './endpoint.ts';
import { requireProgram } from './locate.ts';
import { makePrivateDir } from './ownership.ts';
import { LOOPBACK } from './ports.ts';
import { startServerProcess } from './server-process.ts';
import { stopBySignal } from './watchdog.ts';

const SOCKET_NAME = 'redis.sock';

export interface RedisOptions {
  /** Listen on a loopback port, with a password, instead of a unix socket. */
  tcp?: boolean;
}

export interface PrivateRedis {
  url: string;
  stop(this: void): Promise<void>;
}

/** Starts a Redis that keeps nothing on disk and never evicts. The same `dir` gives the same URL. */
export async function startRedis(dir: string, options: RedisOptions = {}): Promise<PrivateRedis> {
  const program = await requireProgram('redis');
  const home = await makePrivateDir(dir);
  const socketDir = await shortSocketDir(home, SOCKET_NAME);
  const config = ['save ""', 'appendonly no', 'maxmemory-policy noeviction'];
  let url: string;
  if (options.tcp) {
    const port = await rememberedPort(home);
    const password = await rememberedPassword(home);
    await waitUntilVacant(home, { port });
    config.push(`bind ${LOOPBACK}`, `port ${port}`, `requirepass ${password}`);
    url = `redis://:${password}@${LOOPBACK}:${port}`;
  } else {
    const path = join(socketDir.path, SOCKET_NAME);
    await waitUntilVacant(home, { path });
    config.push('port 0', `unixsocket ${SOCKET_NAME}`, 'unixsocketperm 600');
    url = `redis://localhost?path=${encodeURIComponent(path)}`;
  }

  const configFile = join(home, 'redis.conf');
  await writeFile(configFile, `${config.join('\n')}\n`, { mode: 0o600 });
  const server = await startServerProcess({
    name: 'Redis',
    command: [program.path, configFile],
    options: { cwd: home, env: program.env },
    logFile: join(home, 'redis.log'),
    readyLine: /ready to accept connections/i,
    stopScript: stopBySignal('TERM'),
  });
  return {
    url,
    async stop() {
      await server.stop();
      await socketDir.release();
    },
  };
}

// Plays the hubs of a whole fleet. Each host still has its own key, home and SSH connection.
import { once } from 'node:events';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { splitLines } from '#appwire/lines';
import { APPWIRE_VERSION, FEATURE_NAMES, featuresOf } from '#appwire/protocol';
import type { SshHost } from '#embedded/sshd';
import { hubPath } from '#test/support/fleet';
import { hubError, threadOf } from '#test/support/scripted-hub';

const VERSION = 'played';

/** Its bridge is two `cat`s, because a thousand Node processes would not fit in memory. */
function program(port: number): string {
  const check = { protocol: APPWIRE_VERSION, version: VERSION, hub_endpoint_schema: 1 };
  const endpoint = { state: 'running', running: { pid: process.pid, boot_id: VERSION } };
  return `#!/usr/bin/env bash
case "$1 $2" in
  launch-check*) echo '${JSON.stringify(check)}' ;;
  "hub endpoint") echo '${JSON.stringify(endpoint)}' ;;
  "hub attach")
    exec 3<>/dev/tcp/127.0.0.1/${port}
    echo "\${HOME##*/}" >&3
    cat <&3 &
    cat >&3
    kill $! ;;
  *) exit 2 ;;
esac
`;
}

export class ManyHubs {
  /** The bridges that a watcher holds, with their hosts. */
  readonly watched = new Map<Socket, string>();
  /** How many such bridges there have ever been. */
  watches = 0;
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket)).unref();
  readonly #threads: object[];
  #programPath = '';

  /** Each hub lists this many saved sessions. */
  constructor(sessions: number) {
    this.#threads = Array.from({ length: sessions }, (_, n) =>
      threadOf(`local:saved-${n}`, {
        status: { type: 'closed' },
        name: `Task ${n}`,
        preview: 'Find out why the nightly build fails, and fix it. '.repeat(4),
        cwd: `/src/project-${n % 5}`,
        updatedAt: Math.floor(Date.now() / 1000) - n * 3600,
      }),
    );
  }

  async start(dir: string): Promise<void> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.#programPath = join(dir, 'played-hub');
    const { port } = this.#server.address() as AddressInfo;
    await writeFile(this.#programPath, program(port), { mode: 0o755 });
  }

  async install(host: SshHost): Promise<void> {
    await mkdir(dirname(hubPath(host)), { recursive: true });
    await symlink(this.#programPath, hubPath(host));
  }

  #resultOf(method: string, params: any): object | undefined {
    switch (method) {
      case 'initialize':
        return {
          serverInfo: { name: VERSION, version: '0' },
          protocolVersion: APPWIRE_VERSION,
          sourceId: 'local',
          features: featuresOf(FEATURE_NAMES),
        };
      case 'ping':
        return {};
      case 'evener/host/running':
        return { buildRevision: VERSION, healthy: true };
      case 'thread/list':
        return { data: this.#threads };
      case 'thread/read':
        return { thread: threadOf(params.ref, { status: { type: 'closed' }, turns: [] }) };
      default:
        return undefined;
    }
  }

  #accept(socket: Socket): void {
    let host: string | undefined;
    const onLine = (line: string): void => {
      if (host === undefined) return void (host = line);
      const { id, method, params } = JSON.parse(line);
      if (id === undefined) return;
      if (method === 'thread/list' && !this.watched.has(socket)) {
        this.watched.set(socket, host);
        this.watches += 1;
      }
      const result = this.#resultOf(method, params);
      const answer = result ? { id, result } : { id, error: hubError(-32601, 'methodNotFound') };
      socket.write(`${JSON.stringify(answer)}\n`);
    };
    socket.on('data', splitLines(onLine));
    socket.on('error', () => {}).on('close', () => this.watched.delete(socket));
  }
}

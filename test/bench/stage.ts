// One host with the synthetic hub, and each way of reaching it.
import { type ChildProcess, fork, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmod, copyFile, mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort } from '#embedded/ports';
import type { SshHost } from '#embedded/sshd';
import { hubPath, hubRecord, TestFleet } from '#test/support/fleet';
import { BenchClient, type Endpoint } from './client.ts';
import type { ForwarderSettings } from './forwarder.ts';
import { configureOpenSsh, hostKeyOf } from './open-ssh.ts';
import { probeEnv } from './usage.ts';

const START_DEADLINE_MS = 30_000;

export const ROUTE_NAMES = ['direct', 'tunnel', 'forwarder', 'drover'] as const;
export type RouteName = (typeof ROUTE_NAMES)[number];

export interface Route extends Endpoint {
  name: RouteName;
  /** The route's own session, so that a feed which lingers costs the other routes nothing. */
  ref: string;
  hubRef: string;
  /** The process in the middle, and its probe if it is Node. */
  pid?: number;
  probe?: string;
}

const built = (name: string): URL => new URL(name, import.meta.url);

export class Stage {
  readonly routes: Route[] = [];
  /** A connection straight to the hub, which tells it when to stream. */
  control!: BenchClient;
  host!: SshHost;
  readonly fleet = new TestFleet({ replicas: 0, release: null });
  readonly #children: ChildProcess[] = [];

  async start(): Promise<void> {
    const { fleet } = this;
    await fleet.start();
    const replica = await fleet.startReplica(probeEnv(this.#probePath('drover')));
    const host = (this.host = await fleet.addHost('bench'));
    await mkdir(dirname(hubPath(host)), { recursive: true });
    await copyFile(built('hub.cjs'), hubPath(host));
    await chmod(hubPath(host), 0o755);
    await fleet.api.post(`/v1/hosts/${host.name}/attach`);

    const hubUrl: string = (await hubRecord(host)).loopback_url;
    const tokenPath = join(host.home, '.local/state/evener/auth-token');
    const token = (await readFile(tokenPath, 'utf8')).trim();
    this.control = await BenchClient.connect({ url: hubUrl, token });
    const hostKey = await hostKeyOf(fleet);

    await this.#add('local', { name: 'direct', url: hubUrl, token });
    const tunnel = await this.#startTunnel(hubUrl, token);
    await this.#add('local', { name: 'tunnel', token, ...tunnel });
    await this.#add(host.name, { name: 'forwarder', token, ...(await this.#forward(hostKey)) });
    await this.#add(host.name, {
      name: 'drover',
      url: replica.url,
      token: fleet.token,
      pid: replica.child.pid,
      probe: this.#probePath('drover'),
    });
  }

  /** Leaves the fleet to its owner. */
  stop(): void {
    this.control?.close();
    for (const child of this.#children) child.kill('SIGKILL');
  }

  /** Returns the ref of a new session, as the hub names it. */
  async createSession(): Promise<string> {
    const id = randomUUID();
    await this.control.call('bench/create', { id });
    return `local:${id}`;
  }

  /** `hub attach` on this machine, with no SSH in between. */
  attachLocally(): ChildProcess {
    const args = [hubPath(this.host), 'hub', 'attach', '--stdio'];
    const env = { PATH: process.env.PATH, HOME: this.host.home };
    return this.#own(spawn(process.execPath, args, { env, stdio: ['pipe', 'pipe', 'inherit'] }));
  }

  async #add(source: string, route: Omit<Route, 'ref' | 'hubRef'>): Promise<void> {
    const hubRef = await this.createSession();
    this.routes.push({ ...route, hubRef, ref: hubRef.replace('local', source) });
  }

  #own(child: ChildProcess): ChildProcess {
    this.#children.push(child);
    return child;
  }

  #probePath(name: RouteName): string {
    return join(this.fleet.dir, `${name}.probe`);
  }

  async #startTunnel(hubUrl: string, token: string) {
    const port = await freePort();
    const { args, env } = await configureOpenSsh(this.fleet, [this.host]);
    const forward = `127.0.0.1:${port}:${new URL(hubUrl).host}`;
    const ssh = this.#own(
      spawn('ssh', [...args, '-N', '-L', forward, this.host.name], {
        env,
        stdio: ['ignore', 'ignore', 'inherit'],
      }),
    );
    await once(ssh, 'spawn').catch((error: Error) => {
      throw new Error(`cannot run ssh (${error.message}). Install the OpenSSH client.`);
    });

    const url = `http://127.0.0.1:${port}`;
    const deadline = performance.now() + START_DEADLINE_MS;
    while (ssh.exitCode === null && performance.now() < deadline) {
      const client = await BenchClient.connect({ url, token }).catch(() => sleep(50, undefined));
      client?.close();
      if (client) return { url, pid: ssh.pid };
    }
    throw new Error('the ssh tunnel did not open. Its own message, if any, is above.');
  }

  async #forward(hostKey: string) {
    const { name, user, keyPath } = this.host;
    const [, key = ''] = hostKey.split(' ');
    const { port: sshPort } = this.fleet.sshd;
    const settings: ForwarderSettings = { name, user, keyPath, port: sshPort, hostKey: key };
    const env = probeEnv(this.#probePath('forwarder'));
    const program = fileURLToPath(built('forwarder.js'));
    const child = this.#own(fork(program, [JSON.stringify(settings)], { env }));
    const [port] = await once(child, 'message', { signal: AbortSignal.timeout(START_DEADLINE_MS) });
    return { url: `http://127.0.0.1:${port}`, pid: child.pid, probe: this.#probePath('forwarder') };
  }
}

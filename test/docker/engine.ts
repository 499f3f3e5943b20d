// Stands in for a Docker engine, with the kernel's own namespaces, overlays and bridges. Its
// networks have no route off the machine, and everything in it ends when the tests do.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { programsDir } from '#embedded/prefixes';
import { type Command, run } from '#embedded/run';
import { makeScratchDir } from '#embedded/scratch';

const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

const HOLD_NAMESPACES = `
set -e
read -r pid _ </proc/self/stat
mount -t tmpfs -o mode=755 tmpfs "$1"
mount -t tmpfs tmpfs /run
echo "$pid"
exec cat`;

const FORWARD_SOCKETS = `
process.on('message', (target, outer) => {
  if (!outer) return;
  const inner = net.connect(target);
  stream.pipeline(outer, inner, outer, () => [outer, inner].forEach((socket) => socket.destroy()));
});`;

export interface Process {
  user: string;
  workdir: string;
  env: Record<string, string>;
  command: string[];
  /** Options of `setpriv`. */
  restrictions?: string[];
}

export interface Mount {
  source: string;
  target: string;
  type?: 'volume' | 'bind';
  read_only?: boolean;
}

export interface ContainerSpec extends Process {
  /** Also its host name. A name that is used again keeps its files. */
  name: string;
  /** Topmost first. */
  layers: string[];
  mounts: Mount[];
  /** A network namespace from `connect`. Without one, it has the machine's network. */
  network?: string;
}

function asUser({ user, workdir, env, command, restrictions = [] }: Process) {
  const variables = {
    PATH: SYSTEM_PATH,
    HOME: user === 'root' ? '/root' : `/home/${user}`,
    ...env,
  };
  const [uid, gid] = user.split(':');
  const pairs = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const account = [`--reuid=${uid}`, `--regid=${gid ?? uid}`, '--clear-groups', ...restrictions];
  return ['env', '-i', '-C', workdir, ...pairs, 'setpriv', ...account, ...command];
}

export class Engine {
  readonly #bridges: string[] = [];
  #addresses = 1;

  private constructor(
    /** On the machine's disk. */
    readonly dir: string,
    private readonly holder: ChildProcess,
    private readonly pid: string,
  ) {}

  static async start() {
    if (process.getuid?.() !== 0) throw new Error('The stand-in for Docker needs root, on Linux.');
    const dir = await makeScratchDir('drover-docker');
    await mkdir(join(dir, 'state'));
    const namespaces = ['--mount', '--net', '--pid', '--fork', '--kill-child'];
    const holder = spawn(
      'unshare',
      [...namespaces, 'sh', '-c', HOLD_NAMESPACES, 'sh', join(dir, 'state')],
      { stdio: ['pipe', 'pipe', 'inherit'] },
    );
    const [pid] = await once(holder.stdout, 'data', { signal: AbortSignal.timeout(30_000) });
    return new Engine(dir, holder, String(pid).trim());
  }

  /** A path that exists only inside the engine, in memory. */
  path(...parts: string[]) {
    return join(this.dir, 'state', ...parts);
  }

  layerOf(container: string) {
    return this.path(container, 'upper');
  }

  pidFileOf(container: string) {
    return join(this.dir, `${container}.pid`);
  }

  shell(script: string) {
    return run(['nsenter', '-t', this.pid, '-m', '-n', 'sh', '-ec', script]);
  }

  /** Makes the network namespace `name`, and returns its address on each network. */
  async connect(name: string, networks: string[]) {
    const host = ++this.#addresses;
    const addresses: Record<string, string> = {};
    const script = [`ip netns add ${name}`, `ip -n ${name} link set lo up`];
    for (const network of networks) {
      if (!this.#bridges.includes(network)) this.#bridges.push(network);
      const index = this.#bridges.indexOf(network);
      const [bridge, outer, inner] = [`br${index}`, `veth${host}-${index}`, `eth${index}`];
      addresses[network] = `172.18.${index}.${host}`;
      script.push(
        `ip link add ${bridge} up type bridge || ip link show ${bridge}`,
        `ip address replace 172.18.${index}.1/24 dev ${bridge}`,
        `ip link add ${outer} up master ${bridge} type veth peer name ${inner} netns ${name}`,
        `ip -n ${name} address add ${addresses[network]}/24 dev ${inner}`,
        `ip -n ${name} link set ${inner} up`,
      );
    }
    await this.shell(script.join('\n'));
    return addresses;
  }

  /** The container's addresses go silent, as they do in Docker. */
  async disconnect(name: string) {
    await this.shell(`ip -n ${name} -4 address flush scope global`);
  }

  /** The command line that runs a container to its end. */
  container(spec: ContainerSpec): Command {
    const programs = { source: programsDir(), target: programsDir(), read_only: true };
    const network = spec.network ? ['nsenter', `--net=/run/netns/${spec.network}`] : [];
    const unshare = ['unshare', '--mount', '--uts', '--ipc', '--pid', '--fork', '--kill-child'];
    const mounts = [programs, ...spec.mounts].map(
      ({ source, target, read_only, type = 'bind' }: Mount) =>
        [source, target, read_only ? 'ro' : 'rw', type].join(':'),
    );
    const files = [this.path(spec.name), spec.layers.join(':'), this.pidFileOf(spec.name)];
    const script = ['sh', join(import.meta.dirname, 'container.sh'), ...files, ...mounts, '--'];
    return [
      'nsenter',
      '-t',
      this.pid,
      '-m',
      '-p',
      ...network,
      ...unshare,
      ...script,
      ...asUser(spec),
    ];
  }

  /** The command line that runs a further process in the container whose first one is `pid`. */
  exec(pid: number, process: Process): Command {
    const namespaces = ['-m', '-n', '-p', '-u', '-i', '-r', '-w'];
    return ['nsenter', '-t', String(pid), ...namespaces, ...asUser(process)];
  }

  /** Forwards a port of the machine's loopback. Returns the function that stops doing so. */
  async publish(port: number, target: { host: string; port: number }) {
    const forwarder = spawn(
      'nsenter',
      ['-t', this.pid, '-n', process.execPath, '-e', FORWARD_SOCKETS],
      { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] },
    );
    const server = createServer({ pauseOnConnect: true }, (socket) =>
      forwarder.send(target, socket),
    );
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return () => {
      server.close();
      forwarder.kill();
    };
  }

  async stop() {
    this.holder.stdin!.end();
    await once(this.holder, 'exit');
    await rm(this.dir, { recursive: true, force: true });
  }
}

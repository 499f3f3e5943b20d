// Runs what `docker-compose config` makes of the compose file. Restart policies are not followed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { freePort } from '#embedded/ports';
import { succeeds } from '#embedded/run';
import { waitUntil } from '#embedded/wait';
import type { Engine, Mount, Process } from './engine.ts';
import type { Images } from './images.ts';

const START_TIMEOUT_MS = 120_000;
const CHECK_INTERVAL_MS = 500;
const HOSTS_FILE_BYTES = 1024;
const STOP_TIMEOUT_MS = 30_000;

/** Any other key of a service fails the test, instead of being ignored. */
const KNOWN_KEYS = new Set(
  `build image command entrypoint environment user volumes ports networks network_mode depends_on
  healthcheck deploy profiles cap_drop restart logging shm_size stop_grace_period`.split(/\s+/),
);

export interface Container {
  name: string;
  service: string;
  definition: any;
  addresses: Record<string, string>;
  process: Process;
  pid: number;
  log: string;
  isRunning: boolean;
  exited: Promise<number | null>;
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

let containerCount = 0;

export class Stack {
  /** Every container that was ever started. */
  readonly containers: Container[] = [];
  /** The port on this machine's loopback for each published one. */
  readonly ports = new Map<number, number>();
  readonly #hostsFiles = new Map<string, string[]>();

  constructor(
    private readonly engine: Engine,
    private readonly images: Images,
    private readonly project: string,
  ) {}

  running(service?: string) {
    return this.containers.filter(
      (container) => container.isRunning && (service ?? container.service) === container.service,
    );
  }

  /** Starts `names` after what they depend on, and waits for their health checks. */
  async up(services: Record<string, any>, names: string[], scale: Record<string, number> = {}) {
    await Promise.all(Object.values(services).map((definition) => this.#imageOf(definition)));
    const starts = new Map<string, Promise<unknown>>();
    const start = (service: string): Promise<unknown> => {
      const definition = services[service];
      if (!starts.has(service)) {
        const count = scale[service] ?? definition.deploy?.replicas ?? 1;
        const dependencies = Promise.all(Object.keys(definition.depends_on ?? {}).map(start));
        starts.set(
          service,
          dependencies.then(() => this.#converge(service, definition, count)),
        );
      }
      return starts.get(service)!;
    };
    await Promise.all(names.map(start));
  }

  async stop(services: string[]) {
    const chosen = this.running().filter(({ service }) => services.includes(service));
    await Promise.all(chosen.map((container) => container.stop()));
  }

  async down({ volumes = false } = {}) {
    for (const container of this.running().toReversed()) await container.stop();
    if (volumes) await this.engine.shell(`rm -rf ${this.engine.path(this.project)}`);
  }

  async removeVolumes(...names: string[]) {
    await this.engine.shell(`cd ${this.engine.path(this.project)}; rm -r ${names.join(' ')}`);
  }

  /** Everything about a new container, and the command line that runs it. */
  async prepare(service: string, definition: any) {
    const unknown = Object.keys(definition).find((key) => !KNOWN_KEYS.has(key));
    if (unknown) throw new Error(`The stand-in for Docker does not know ${unknown}.`);
    const image = await this.#imageOf(definition);
    const name = `${service}-${++containerCount}`;
    const networks = Object.keys(definition.networks ?? {}).map((key) => `${this.project}_${key}`);
    const addresses = await this.engine.connect(name, networks);
    const hostsFile = join(this.engine.dir, `${name}.hosts`);
    this.#hostsFiles.set(hostsFile, networks);
    this.#announce();

    const process: Process = {
      user: definition.user ?? image.user,
      workdir: image.workdir,
      env: { ...image.env, ...definition.environment },
      command: [
        ...(definition.entrypoint ?? image.entrypoint),
        ...(definition.command ?? image.cmd),
      ],
      restrictions: definition.cap_drop?.includes('ALL') ? ['--bounding-set=-all'] : [],
    };
    const mounts = [
      { source: hostsFile, target: '/etc/hosts' },
      ...(definition.volumes ?? []).map((mount: Mount) =>
        mount.type === 'volume'
          ? { ...mount, source: this.engine.path(this.project, mount.source) }
          : mount,
      ),
    ];
    const { layers, stopSignal = 'SIGTERM' } = image;
    const commandLine = this.engine.container({ ...process, name, layers, mounts, network: name });
    return { name, addresses, process, stopSignal, commandLine };
  }

  #imageOf({ image, build }: any) {
    return this.images.get(build ? build.target : image);
  }

  async #converge(service: string, definition: any, count: number) {
    const same = (container: Container) =>
      isDeepStrictEqual({ ...container.definition, deploy: 0 }, { ...definition, deploy: 0 });
    const kept = this.running(service).filter(same).slice(0, count);
    for (const container of this.running(service)) {
      if (!kept.includes(container)) await container.stop();
    }
    const missing = Array.from({ length: count - kept.length });
    await Promise.all(missing.map(async () => this.#ready(await this.#start(service, definition))));
  }

  async #start(service: string, definition: any) {
    const { commandLine, stopSignal, ...prepared } = await this.prepare(service, definition);
    const child = spawn(commandLine[0], commandLine.slice(1), {
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const unpublish: (() => void)[] = [];
    const container: Container = {
      ...prepared,
      service,
      definition,
      pid: 0,
      log: '',
      isRunning: true,
      exited: once(child, 'close').then(async ([status]) => {
        container.isRunning = false;
        for (const stop of unpublish) stop();
        this.#announce();
        await this.engine.disconnect(container.name);
        return status;
      }),
      async stop(signal = stopSignal) {
        const send = (name: NodeJS.Signals) => {
          try {
            if (container.isRunning && container.pid > 0) process.kill(container.pid, name);
          } catch {
            // It has just ended by itself.
          }
        };
        send(signal);
        const timer = setTimeout(send, STOP_TIMEOUT_MS, 'SIGKILL');
        return container.exited.finally(() => clearTimeout(timer));
      },
    };
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => (container.log += chunk));
    }
    this.containers.push(container);
    this.#announce();
    await waitUntil(async () => {
      container.pid = Number(await readFile(this.engine.pidFileOf(container.name)).catch(() => 0));
      return container.pid > 0 || !container.isRunning;
    }, START_TIMEOUT_MS);

    for (const { host_ip, published, target, protocol } of definition.ports ?? []) {
      if (protocol !== 'tcp' || !container.isRunning) continue;
      // Never on a public address.
      const port = host_ip === '127.0.0.1' ? Number(published) : await freePort();
      const host = Object.values(container.addresses)[0]!;
      this.ports.set(target, port);
      unpublish.push(await this.engine.publish(port, { host, port: target }));
    }
    return container;
  }

  /** A service without a health check is one that runs to its end. */
  async #ready(container: Container) {
    const [form, ...words] = container.definition.healthcheck?.test ?? [];
    if (form === undefined && (await container.exited) === 0) return;
    const command = form === 'CMD' ? words : ['sh', '-c', ...words];
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (container.isRunning && Date.now() < deadline) {
      if (await succeeds(this.engine.exec(container.pid, { ...container.process, command })))
        return;
      await new Promise((resolve) => setTimeout(resolve, CHECK_INTERVAL_MS));
    }
    throw new Error(`${container.name} did not become healthy:\n${container.log}`);
  }

  /** In place of Docker's DNS: a service's name gives its running containers on shared networks. */
  #announce() {
    for (const [file, networks] of this.#hostsFiles) {
      const lines = this.running().flatMap(({ service, addresses }) =>
        networks.flatMap((key) => (addresses[key] ? [`${addresses[key]} ${service}`] : [])),
      );
      // Overwritten, never truncated, so that a container cannot read it empty.
      const text = ['127.0.0.1 localhost', ...lines].join('\n').padEnd(HOSTS_FILE_BYTES, '\n');
      writeFileSync(file, text, { flag: constants.O_WRONLY | constants.O_CREAT } as object);
    }
  }
}

// A clone of the repository in which shell scripts can run `docker compose`.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { join as shellJoin } from 'shlex';
import { freePort } from '#embedded/ports';
import type { Command } from '#embedded/run';
import { copyCheckout } from '#test/support/checkout';
import { condaPrograms } from '#test/support/conda';
import type { Engine } from './engine.ts';
import type { Images } from './images.ts';
import { Stack } from './stack.ts';

const flag = { type: 'boolean' } as const;
const list = { type: 'string', multiple: true } as const;
const OPTIONS = {
  wait: flag,
  build: flag,
  rm: flag,
  volumes: flag,
  'no-deps': flag,
  profile: list,
  scale: list,
  'no-tty': { ...flag, short: 'T' },
  env: { ...list, short: 'e' },
} as const;

/** What follows the service's name in `exec` and `run` is the container's command. */
function parse(args: string[]) {
  const { tokens } = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
  const [, verb, service] = tokens.filter((token) => token.kind === 'positional');
  const end = ['exec', 'run'].includes(verb!.value) ? service!.index + 1 : args.length;
  const own = parseArgs({ args: args.slice(0, end), options: OPTIONS, allowPositionals: true });
  return {
    ...own.values,
    verb: verb!.value,
    names: own.positionals.slice(2),
    command: args.slice(end),
  };
}

/** The compose file in `dir`, as Docker Compose itself reads it. */
export async function composeConfig(dir: string, env: NodeJS.ProcessEnv, profiles: string[] = []) {
  const { stdout, stderr } = await promisify(execFile)(
    join(await condaPrograms('docker-compose'), 'docker-compose'),
    [...profiles.flatMap((profile) => ['--profile', profile]), 'config', '--format', 'json'],
    { cwd: dir, env: { HOME: dir, ...env } },
  );
  if (stderr) throw new Error(stderr);
  return JSON.parse(stdout.replaceAll('$$', '$'));
}

export class Project {
  readonly dir: string;
  readonly stack: Stack;
  #env: NodeJS.ProcessEnv = {};
  #server: Server | undefined;

  constructor(
    private readonly engine: Engine,
    images: Images,
    name: string,
  ) {
    this.dir = join(engine.dir, name);
    this.stack = new Stack(engine, images, name);
  }

  get url() {
    return `http://127.0.0.1:${this.#env.DROVER_PORT}`;
  }

  async open() {
    await copyCheckout(this.dir);
    const bin = join(this.dir, '.bin');
    await mkdir(bin);
    const docker = shellJoin([process.execPath, join(import.meta.dirname, 'docker.mjs')]);
    await writeFile(join(bin, 'docker'), `#!/bin/sh\nexec ${docker} "$@"\n`, { mode: 0o755 });
    this.#env = {
      PATH: `${bin}:${process.env.PATH}`,
      HOME: this.dir,
      DROVER_PORT: String(await freePort()),
      STAND_IN_SOCKET: join(bin, 'socket'),
    };
    this.#server = createServer({ allowHalfOpen: true }, (socket) => {
      let request = '';
      socket.on('data', (chunk) => (request += chunk));
      socket.on('end', () => {
        void this.#compose(JSON.parse(request))
          .then(
            (command) => ({ command }),
            (error) => ({ error: error.stack }),
          )
          .then((reply) => socket.end(JSON.stringify(reply)));
      });
    });
    await once(this.#server.listen(this.#env.STAND_IN_SOCKET), 'listening');
    return this;
  }

  /** Runs a script, which stops at its first failure, and returns its standard output. */
  async shell(script: string, env: NodeJS.ProcessEnv = {}) {
    const running = promisify(execFile)('bash', ['-e', '-o', 'pipefail', '-c', script], {
      cwd: this.dir,
      env: { ...this.#env, ...env },
    });
    running.child.stdin!.end();
    return (await running).stdout.trim();
  }

  async close() {
    this.#server?.close();
    await this.stack.down({ volumes: true });
  }

  async #compose(request: { args: string[]; env: NodeJS.ProcessEnv }): Promise<Command | void> {
    const { verb, names, command, ...options } = parse(request.args);
    const { services } = await composeConfig(this.dir, request.env, options.profile);
    const chosen = names.length > 0 ? names : Object.keys(services);
    const service = chosen[0]!;
    const env = Object.fromEntries(
      (options.env ?? [])
        .map((pair) => (pair.includes('=') ? pair.split(/=(.*)/, 2) : [pair, request.env[pair]]))
        .filter(([, value]) => value !== undefined),
    );
    switch (verb) {
      case 'up': {
        const scale = (options.scale ?? []).map((pair) => pair.split('='));
        const counts = Object.fromEntries(scale.map(([name, count]) => [name, Number(count)]));
        return this.stack.up(services, chosen, counts);
      }
      case 'stop':
        return this.stack.stop(chosen);
      case 'down':
        return this.stack.down(options);
      case 'exec': {
        const [container] = this.stack.running(service);
        if (!container) throw new Error(`service "${service}" is not running`);
        const { pid, process } = container;
        return this.engine.exec(pid, { ...process, env: { ...process.env, ...env }, command });
      }
      case 'run': {
        const { depends_on = {}, environment, ...rest } = services[service];
        if (!options['no-deps']) await this.stack.up(services, Object.keys(depends_on));
        const definition = { ...rest, command, environment: { ...environment, ...env } };
        return (await this.stack.prepare(service, definition)).commandLine;
      }
      default:
        throw new Error(`The stand-in for Docker does not know ${verb}.`);
    }
  }
}

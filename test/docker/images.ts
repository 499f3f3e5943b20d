// Builds the Dockerfile, instruction by instruction. Docker Hub's images are replaced by this
// machine's system directories, with conda-forge's build of the version that the tag names.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { join as shellJoin, quote, split } from 'shlex';
import { run } from '#embedded/run';
import { copyCheckout } from '#test/support/checkout';
import { condaPrograms } from '#test/support/conda';
import type { Engine, Mount } from './engine.ts';

const STEP_TIMEOUT_MS = 600_000;
const SYSTEM_DIRS = /^(s?bin|lib.*|usr|etc|var)$/;

export interface Image {
  layers: string[];
  user: string;
  workdir: string;
  env: Record<string, string>;
  entrypoint: string[];
  cmd: string[];
  stopSignal?: NodeJS.Signals;
}

// Debian's images have the same policy-rc.d, which keeps packages from starting services.
const SYSTEM_SETUP = `
mkdir -p /root /home /run /usr/local/bin
mkdir -m 1777 /tmp
rm -f /etc/hosts /etc/resolv.conf
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d`;

const account = (name: string) => `id ${name} || useradd --user-group ${name}`;

const STAND_INS: Record<string, { conda: string; setup: string; config?: Partial<Image> }> = {
  node: { conda: 'nodejs', setup: `${account('node')}; install -d -o node -g node /home/node` },
  redis: { conda: 'redis-server', setup: account('redis') },
  caddy: {
    conda: 'caddy',
    setup: 'mkdir /config /data',
    config: { env: { XDG_CONFIG_HOME: '/config', XDG_DATA_HOME: '/data' } },
  },
  postgres: {
    conda: 'postgresql',
    setup: `${account('postgres')}; cp /source/postgres-entrypoint.sh /usr/local/bin/
      install -d -o postgres /var/lib/postgresql`,
    config: {
      env: { PGDATA: '/var/lib/postgresql/18/docker' },
      entrypoint: ['sh', '/usr/local/bin/postgres-entrypoint.sh'],
      stopSignal: 'SIGINT',
    },
  },
};

export class Images {
  readonly #images = new Map<string, Promise<Image>>();
  #layers = 0;

  private constructor(
    private readonly engine: Engine,
    private readonly context: string,
    private readonly stages: Map<string, { from: string; steps: [string, string][] }>,
  ) {}

  static async of(engine: Engine) {
    const context = join(engine.dir, 'context');
    await copyCheckout(context);
    const ignored = (await readFile(join(context, '.dockerignore'), 'utf8')).replaceAll('\n', ' ');
    await run(['bash', '-O', 'globstar', '-c', `rm -rf ${ignored}`], { cwd: context });
    // As in a clone that was made under a strict umask.
    await run(['chmod', '-R', 'go=', context]);

    const stages: Images['stages'] = new Map();
    let steps: [string, string][] = [];
    const dockerfile = (await readFile(join(context, 'Dockerfile'), 'utf8')).replaceAll('\\\n', '');
    for (const [, keyword = '', text = ''] of dockerfile.matchAll(/^([^#\s]+) (.*)/gm)) {
      const [from, , name] = text.split(' ');
      if (keyword === 'FROM') stages.set(name!, { from: from!, steps: (steps = []) });
      else steps.push([keyword, text]);
    }
    return new Images(engine, context, stages);
  }

  /** A tag on Docker Hub, or a stage of the Dockerfile. The default is its last stage. */
  get(name = [...this.stages.keys()].at(-1)!): Promise<Image> {
    const make = () => {
      if (name === 'system') return this.#system();
      return this.stages.has(name) ? this.#build(name) : this.#pull(name);
    };
    if (!this.#images.has(name)) this.#images.set(name, make());
    return this.#images.get(name)!;
  }

  /** A new image on top of `base`, and the function that runs commands into its layer. */
  #extend(base: Image) {
    const name = `layer-${++this.#layers}`;
    const image = { ...structuredClone(base), layers: [this.engine.layerOf(name), ...base.layers] };
    const change = (script: string, mounts: Mount[] = [], overrides: Partial<Image> = {}) => {
      const command = ['sh', '-ec', script];
      const spec = { ...image, ...overrides, name, layers: base.layers, mounts, command };
      return run(this.engine.container(spec), { timeoutMs: STEP_TIMEOUT_MS, label: script });
    };
    return { image, change };
  }

  async #system(): Promise<Image> {
    const mask = this.engine.path('mask');
    const hidden = [
      ...(await readdir('/')).filter((entry) => !SYSTEM_DIRS.test(entry)),
      'usr/local/bin',
      'var/lib/postgresql',
    ];
    await this.engine.shell(`mkdir -p ${mask}/usr/local ${mask}/var/lib; cd ${mask}
      for entry in ${shellJoin(hidden)}; do mknod "$entry" c 0 0; done`);
    const bare = { user: 'root', workdir: '/', env: {}, entrypoint: [], cmd: [] };
    const { image, change } = this.#extend({ ...bare, layers: [mask, '/'] });
    await change(SYSTEM_SETUP);
    return image;
  }

  async #pull(tag: string): Promise<Image> {
    const [, name, major] = /^(\w+):(\d+)/.exec(tag) ?? [];
    const { conda, setup, config } = STAND_INS[name!]!;
    const bin = await condaPrograms(`${conda}=${major}`);
    const { image, change } = this.#extend(await this.get('system'));
    await change(`ln -s ${quote(bin)}/* /usr/local/bin/; ${setup}`, [
      { source: import.meta.dirname, target: '/source', read_only: true },
    ]);
    return { ...image, ...config };
  }

  async #build(stage: string): Promise<Image> {
    const { from, steps } = this.stages.get(stage)!;
    const { image, change } = this.#extend(await this.get(from));
    for (const [keyword, text] of steps) {
      switch (keyword) {
        case 'RUN': {
          const { mounts, env } = await machineNetwork();
          await change(text, mounts, { env: { ...env, ...image.env } });
          break;
        }
        case 'COPY': {
          const words = split(text);
          const origin = /^--from=(.+)/.exec(words[0]!)?.[1];
          const source = origin ? (await this.get(origin)).layers[0]! : this.context;
          const script = copyScript(words.slice(origin ? 1 : 0, -1), words.at(-1)!);
          await change(script, [{ source, target: '/source', read_only: true }], { user: 'root' });
          break;
        }
        case 'WORKDIR':
          await change(`mkdir -p ${text}`);
          image.workdir = text;
          break;
        case 'ENV':
          Object.assign(image.env, Object.fromEntries(split(text).map((pair) => pair.split('='))));
          break;
        case 'USER':
          image.user = text;
          break;
        case 'ENTRYPOINT':
          image.entrypoint = JSON.parse(text);
          break;
        case 'CMD':
          image.cmd = JSON.parse(text);
          break;
        case 'EXPOSE':
          break;
        default:
          throw new Error(`The stand-in for Docker does not know ${keyword}.`);
      }
    }
    return image;
  }
}

/** COPY takes a directory's content, and makes the directories that its target needs. */
function copyScript(sources: string[], target: string) {
  return `for source in ${shellJoin(sources.map((source) => join('/source', source)))}; do
    if [ -d "$source" ]; then mkdir -p ${target}; cp -a "$source/." ${target}
    else mkdir -p "$(dirname ${target}x)"; cp -a "$source" ${target}; fi
  done`;
}

/** A build downloads as this machine does. */
async function machineNetwork() {
  const files = ['/etc/hosts', '/etc/resolv.conf'];
  const passed = Object.entries(process.env).filter(([name]) =>
    /^((https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i.test(name),
  );
  const registry = (await run(['npm', 'config', 'get', 'registry', '--silent'])).trim();
  return {
    mounts: files.map((file) => ({ source: file, target: file, read_only: true })),
    env: {
      ...(Object.fromEntries(passed) as Record<string, string>),
      npm_config_registry: registry,
    },
  };
}

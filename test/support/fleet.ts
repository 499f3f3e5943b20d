import { createHash, randomBytes } from 'node:crypto';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { type PrivatePostgres, startPostgres } from '#embedded/postgres';
import { type PrivateRedis, startRedis } from '#embedded/redis';
import { makeScratchDir } from '#embedded/scratch';
import { type Sshd, type SshHost, startSshd } from '#embedded/sshd';
import { Rest, Rpc } from './clients.ts';
import { Replica } from './replica.ts';
import { bootstrap, copyTemplate, query, refuseIfServerWide } from './shared-postgres.ts';

export interface FleetOptions {
  replicas?: number;
  /** Settings for every replica. */
  env?: NodeJS.ProcessEnv;
  sshdConfig?: string[];
  /** A bundled release to add at the start, or null for none. */
  release?: string | null;
  /** Put Postgres and Redis on loopback ports, where a proxy can stand in front of them. */
  tcp?: boolean;
  /** For a test that stops Postgres, changes its settings or looks at all its connections. */
  ownPostgres?: boolean;
  /** In place of the built `drover`, for the replicas. */
  program?: string;
}

export function hubPath({ home }: SshHost) {
  return join(home, '.local/bin/evener');
}

export async function installedDigest(host: SshHost) {
  return createHash('sha256')
    .update(await readFile(hubPath(host)))
    .digest('hex');
}

/** The runtime record of the hub that last started on this host. */
export async function hubRecord({ home }: SshHost) {
  return JSON.parse(await readFile(join(home, '.local/state/evener/hub-endpoint.json'), 'utf8'));
}

/** A database, a private Redis and sshd, with real replica processes in front. */
export class TestFleet {
  dir = '';
  token = '';
  postgres!: PrivatePostgres;
  redis!: PrivateRedis;
  sshd!: Sshd;
  readonly secretKey = randomBytes(32).toString('hex');
  /** Every replica that was ever started. */
  readonly replicas: Replica[] = [];
  readonly #connections: Rpc[] = [];
  #hosts = 0;
  /** Set if the database is on the shared Postgres. */
  #dropDatabase?: () => Promise<unknown>;

  constructor(readonly options: FleetOptions = {}) {}

  /** The settings of a replica of this fleet. */
  get env(): NodeJS.ProcessEnv {
    return {
      HOME: this.dir,
      DROVER_DATA_DIR: join(this.dir, 'data'),
      DATABASE_URL: this.postgres.url,
      REDIS_URL: this.redis.url,
      DROVER_SECRET_KEY: this.secretKey,
      ...this.options.env,
    };
  }

  get live() {
    return this.replicas.filter((replica) => replica.isRunning);
  }

  /** REST through the first live replica. */
  get api() {
    return this.rest(this.live[0]!);
  }

  async start({ sharePostgres = false } = {}) {
    const { replicas = 1, release = '1.0.0', sshdConfig } = this.options;
    this.dir = await makeScratchDir('drover-test');
    await Promise.all([
      sharePostgres ? this.#copyTemplate() : this.startPostgres(),
      this.startRedis(),
      startSshd(join(this.dir, 'ssh'), { config: sshdConfig }).then((sshd) => (this.sshd = sshd)),
    ]);
    await Promise.all([
      sharePostgres ? undefined : this.bootstrapToken(),
      ...Array.from({ length: replicas }, () => this.startReplica()),
    ]);
    if (release) await this.addRelease(release);
  }

  async bootstrapToken(env: NodeJS.ProcessEnv = {}) {
    this.token = await bootstrap({ ...this.env, ...env });
  }

  async #copyTemplate() {
    ({
      postgres: this.postgres,
      token: this.token,
      drop: this.#dropDatabase,
    } = await copyTemplate());
  }

  async startPostgres() {
    this.postgres = await startPostgres(join(this.dir, 'pg'), {
      durable: false,
      tcp: this.options.tcp,
    });
  }

  async startRedis() {
    this.redis = await startRedis(join(this.dir, 'redis'), { tcp: this.options.tcp });
  }

  startReplica(env: NodeJS.ProcessEnv = {}, role = 'all') {
    const replica = new Replica(
      `replica-${this.replicas.length + 1}`,
      { ...this.env, ...env },
      ['--role', role],
      this.options.program,
    );
    this.replicas.push(replica);
    return replica.listening;
  }

  rest(replica: Replica) {
    return new Rest(replica.url, this.token);
  }

  async rpc(replica = this.live[0]!, headers?: Record<string, string>) {
    const connection = await Rpc.connect(replica.url, this.token, headers);
    this.#connections.push(connection);
    return connection;
  }

  addRelease(version: string) {
    return this.api.post('/v1/releases/bundled', { version });
  }

  /** A machine that Drover does not know yet. */
  newMachine(name = `host-${++this.#hosts}`) {
    return this.sshd.addHost(name);
  }

  async addHost(name?: string, fields: object = {}) {
    const host = await this.newMachine(name);
    const { address, user, keyPath } = host;
    await this.api.post('/v1/hosts', { name: host.name, address, user, keyPath, ...fields });
    return host;
  }

  async attachHost(name?: string, fields: object = {}) {
    const host = await this.addHost(name, fields);
    await this.api.post(`/v1/hosts/${host.name}/attach`);
    return host;
  }

  /** Looks behind the API, or ages a row where a test cannot wait for the clock. */
  async sql(text: string, values: unknown[] = []) {
    if (this.#dropDatabase) refuseIfServerWide(text);
    return query(this.postgres.url, text, values);
  }

  async events(host: string) {
    return (await this.sql('select type from events where host = $1 order by id', [host])).map(
      (row) => row.type,
    );
  }

  async stop() {
    for (const { client } of this.#connections) client.close();
    await Promise.all(this.replicas.map((replica) => replica.kill()));
    const endPostgres = this.#dropDatabase ?? this.postgres?.stop;
    await Promise.all([this.sshd?.stop(), this.redis?.stop(), endPostgres?.()]);
    await rm(this.dir, { recursive: true, force: true });
  }
}

/** One fleet for the tests of a file or suite. A replica that logged an error fails them. */
export function useFleet(options?: FleetOptions) {
  const fleet = new TestFleet(options);
  beforeAll(() => fleet.start({ sharePostgres: !options?.ownPostgres && !options?.tcp }));
  afterAll(async () => {
    const errors = fleet.replicas.flatMap((replica) => replica.errors);
    await fleet.stop();
    expect(errors).toEqual([]);
  });
  return fleet;
}

export async function sessionPid({ home }: SshHost, ref: string): Promise<number> {
  const path = join(home, '.local/state/evener/sessions', ref.split(':')[1]!, 'summary.json');
  return JSON.parse(await readFile(path, 'utf8')).process.pid;
}

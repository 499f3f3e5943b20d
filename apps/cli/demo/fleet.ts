import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { Rest } from '#cli/client/rest';
import { startPostgres } from '#embedded/postgres';
import { startRedis } from '#embedded/redis';
import { type SshHost, startSshd } from '#embedded/sshd';
import { bootstrapAdmin, type Replica, startReplica } from './replica.ts';
import { makeWorkspace } from './workspace.ts';

export interface FleetShape {
  dir?: string;
  hosts: number;
  replicas: number;
  /** Absent means the server's default. */
  leaseMs?: number;
}

/** Takes the function that stops something. The owner calls them in reverse order. */
export type Defer = (stop: () => Promise<void>) => void;

export interface DemoFleet {
  directory: string;
  token: string;
  databaseUrl: string;
  redisUrl: string;
  hostKey: string;
  hosts: SshHost[];
  replicas: Replica[];
  /** Starts a killed replica again, under its name. */
  revive(replica: Replica): Promise<void>;
}

/** The index wraps around, so that the story works with any number of hosts and replicas. */
export function pick<Item>(items: readonly Item[], index: number): Item {
  const item = items[index % items.length];
  if (item === undefined) throw new RangeError('There is nothing to pick from.');
  return item;
}

export function restOf({ token }: DemoFleet, { url }: Replica): Rest {
  return new Rest({ url, token });
}

/** Like Promise.all, but nothing is still starting when a failure leads to the clean-up. */
async function allFinished<Work extends Promise<unknown>[]>(
  ...work: Work
): Promise<{ [Index in keyof Work]: Awaited<Work[Index]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Starts the servers. The hosts exist afterwards, but Drover has not been told of them. */
export async function startFleet(
  shape: FleetShape,
  defer: Defer,
  stopping: AbortSignal,
): Promise<DemoFleet> {
  const { path: directory, remove } = await makeWorkspace(shape.dir);
  defer(remove);
  const owned = <Server extends { stop(this: void): Promise<void> }>(server: Server): Server => {
    defer(server.stop);
    return server;
  };
  const [postgres, redis, sshd] = await allFinished(
    startPostgres(join(directory, 'postgres'), { durable: false, tcp: true }).then(owned),
    startRedis(join(directory, 'redis'), { tcp: true }).then(owned),
    startSshd(join(directory, 'ssh')).then(owned),
  );
  const hosts: SshHost[] = [];
  while (hosts.length < shape.hosts) hosts.push(await sshd.addHost(`host-${hosts.length + 1}`));
  stopping.throwIfAborted();

  const settings: NodeJS.ProcessEnv = {
    ...process.env,
    DATABASE_URL: postgres.url,
    REDIS_URL: redis.url,
    DROVER_SECRET_KEY: randomBytes(32).toString('hex'),
    DATABASE_URL_FILE: undefined,
    REDIS_URL_FILE: undefined,
    DROVER_SECRET_KEY_FILE: undefined,
    DROVER_LISTEN: '127.0.0.1:0',
    DROVER_PUBLIC_URL: undefined,
    DROVER_DATA_DIR: join(directory, 'data'),
    DROVER_LEASE_MS: shape.leaseMs?.toString() ?? process.env.DROVER_LEASE_MS,
    DROVER_LOG_LEVEL: 'info',
  };
  const launch = async (name: string): Promise<Replica> => {
    const replica = await startReplica(name, directory, settings);
    defer(replica.kill);
    return replica;
  };
  const [token, ...replicas] = await allFinished(
    bootstrapAdmin(settings),
    ...Array.from({ length: shape.replicas }, (_, index) => launch(`replica-${index + 1}`)),
  );
  return {
    directory,
    token,
    databaseUrl: postgres.url,
    redisUrl: redis.url,
    hostKey: sshd.hostKeyFingerprint,
    hosts,
    replicas,
    async revive(replica) {
      replicas[replicas.indexOf(replica)] = await launch(replica.name);
    },
  };
}

// The faults, and the seeded schedule that injects them. All come from outside the product.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { hubRecord } from '#test/support/fleet';
import { Dice } from './dice.ts';
import { commandOf } from './processes.ts';
import { LEASE_MS, type Stage } from './stage.ts';

/** A script is bigger than any request of the workload's, and smaller than a piece of an upload. */
const isScript = (chunk: Buffer): boolean => chunk.length > 3000 && chunk.length < 20_000;

/** Drover leaves a hub down that keeps stopping, so one is killed less often than that. */
const MAX_KILLS = 2;
const REVIVAL_WINDOW_MS = 10 * 60_000;

interface Fault {
  weight: number;
  /** What it hits, of which none has two faults at once. */
  on: 'replica' | 'host' | 'postgres' | 'redis' | 'client';
  /** Resolves when it is over: false if it found nothing to hit. */
  inject(stage: Stage, index: number, dice: Dice): Promise<boolean | void>;
}

const FAULTS: Record<string, Fault> = {
  'kill-replica': {
    weight: 3,
    on: 'replica',
    async inject({ fleet, replicas }, index, dice) {
      if (index === 0) return false;
      await replicas[index]!.kill();
      await sleep(dice.between(0, 2000));
      // One that starts while Postgres is down may give up, as under a supervisor.
      for (let attempt = 1; !replicas[index]!.isRunning; attempt++) {
        replicas[index] = await fleet.startReplica().catch((error: unknown) => {
          if (attempt === 10) throw error;
          return replicas[index]!;
        });
      }
      return true;
    },
  },
  'freeze-replica': {
    weight: 2,
    on: 'replica',
    async inject({ replicas }, index, dice) {
      replicas[index]!.freeze();
      await sleep(dice.between(LEASE_MS / 4, LEASE_MS * 2));
      replicas[index]!.thaw();
    },
  },
  'kill-hub': {
    weight: 2,
    on: 'host',
    async inject({ hosts }, index) {
      const host = hosts[index]!;
      const recent = host.killedAt.filter((at) => at > Date.now() - REVIVAL_WINDOW_MS);
      if (recent.length >= MAX_KILLS) return false;
      host.killedAt = [...recent, Date.now()];
      const record = await hubRecord(host).catch(() => undefined);
      const isOurs = record && (await commandOf(record.pid)).includes(host.home);
      return Boolean(isOurs) && process.kill(record.pid, 'SIGKILL');
    },
  },
  'cut-ssh': {
    weight: 3,
    on: 'host',
    async inject({ hosts }, index, dice) {
      hosts[index]!.proxy.cut();
      await sleep(dice.between(0, 4000));
      hosts[index]!.proxy.restore();
    },
  },
  'stall-ssh': {
    weight: 2,
    on: 'host',
    inject: ({ hosts }, index, dice) => hosts[index]!.proxy.stall(dice.between(1000, 25_000)),
  },
  'delay-script': {
    weight: 3,
    on: 'host',
    inject({ hosts }, index, dice) {
      let skipped = dice.between(0, 12);
      const isChosen = (chunk: Buffer): boolean => isScript(chunk) && skipped-- <= 0;
      return hosts[index]!.proxy.deliverLate(isChosen, dice.between(3000, 12_000), 20_000);
    },
  },
  'flush-redis': {
    weight: 2,
    on: 'redis',
    async inject({ fleet }) {
      const redis = new Redis(fleet.redis.url);
      await redis.flushall().finally(() => redis.disconnect());
    },
  },
  'restart-postgres': {
    weight: 1,
    on: 'postgres',
    async inject({ fleet }, _index, dice) {
      await fleet.postgres.stop();
      await sleep(dice.between(0, 2000));
      await fleet.startPostgres();
    },
  },
  'drop-clients': {
    weight: 1,
    on: 'client',
    inject: async ({ sockets }) => sockets.forEach(({ client }) => client.close()),
  },
};

export const FAULT_NAMES = Object.keys(FAULTS);

/** Injects a fault about once a second until `ending`. Returns how many of each kind took hold. */
export async function injectFaults(
  stage: Stage,
  { seed, faults }: { seed: number; faults: string[] },
  ending: AbortSignal,
  log: (line: string) => void,
): Promise<Map<string, number>> {
  const schedule = new Dice(seed, 'faults');
  const urn = faults.flatMap((name) => Array.from({ length: FAULTS[name]!.weight }, () => name));
  const counts = new Map(faults.map((name) => [name, 0]));
  const underWay = new Map<string, Promise<void>>();
  const failures: unknown[] = [];
  for (let serial = 0; !ending.aborted && failures.length === 0; serial++) {
    await sleep(schedule.between(200, 1800));
    const name = schedule.pick(urn);
    const fault = FAULTS[name]!;
    const choices = { replica: stage.replicas.length, host: stage.hosts.length }[
      fault.on as string
    ];
    const index = schedule.between(0, (choices ?? 1) - 1);
    const target = fault.on === 'host' ? stage.hosts[index]!.name : `${fault.on} ${index}`;
    if (underWay.has(target)) continue;
    log(`${name} on ${target}`);
    const injected = fault.inject(stage, index, new Dice(seed, `fault ${serial}`)).then(
      (tookHold) => void counts.set(name, counts.get(name)! + Number(tookHold !== false)),
      (error: unknown) => void failures.push(error),
    );
    underWay.set(
      target,
      injected.finally(() => underWay.delete(target)),
    );
  }
  await Promise.all(underWay.values());
  if (failures.length > 0) throw failures[0];
  return counts;
}

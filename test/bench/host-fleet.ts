// One replica at default settings, with a given number of attached and idle hosts.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrently } from '#async/map-concurrently';
import { SETTINGS } from '#controller/settings-schema';
import { DATA } from '#embedded/postgres-cluster';
import { TestFleet } from '#test/support/fleet';
import { ManyHubs } from './many-hubs.ts';
import { secondsOf } from './program.ts';
import { askProbe, cpuMicroseconds, familyCpuMicroseconds, probeEnv, weigh } from './usage.ts';

const ADDING_AT_ONCE = 8;
const POLL_MS = 250;
const DEADLINE_MS = 10 * 60_000;

/** Leaves the rows as an attach does, without its survey of each host, which would take minutes. */
const ATTACH_THE_REST = `
  update hosts set intent = 'attached', host_key = first.host_key,
    facts = replace(first.facts::text, '/host-1/', '/' || hosts.name || '/')::jsonb
  from hosts first where first.name = 'host-1' and hosts.name <> first.name`;

/** As in a fleet that has run for a while, the looks for drift fall evenly over their interval. */
const SPREAD_DRIFT_LOOKS = `
  insert into host_drift (host, taken_at)
  select name, now() - make_interval(secs => $1 * (row_number() over () - 1.0) / count(*) over ())
  from hosts on conflict (host) do update set taken_at = excluded.taken_at`;

const PROGRESS = `select
  (select count(*)::int from hosts where online and last_seen_at > $1) as online,
  (select count(*)::int from search_sessions where has_text) as harvested,
  (select count(*)::int from session_changes) as unprojected`;

export interface Idleness {
  /** Shares of one core. */
  replicaCpu: number;
  postgresCpu: number;
  /** A second, by their text. */
  queries: Record<string, number>;
  residentKib: number;
  heapKib: number;
}

export class HostFleet {
  readonly fleet = new TestFleet({ replicas: 0, release: null });
  readonly #hubs: ManyHubs;
  probe = '';

  constructor(
    readonly size: number,
    readonly sessions: number,
  ) {
    this.#hubs = new ManyHubs(sessions);
  }

  async start(): Promise<void> {
    const { fleet } = this;
    await fleet.start();
    await this.#hubs.start(fleet.dir);
    await this.#startReplica();
    const names = Array.from({ length: this.size }, (_, n) => `host-${n + 1}`);
    await mapConcurrently(names, ADDING_AT_ONCE, async (name) =>
      this.#hubs.install(await fleet.addHost(name)),
    );
    await fleet.api.post('/v1/hosts/host-1/attach');
    await fleet.sql(ATTACH_THE_REST);
    await this.#untilAttached(new Date(0), 0);
    await this.#until('the sessions to be indexed', async () => {
      const [{ harvested, unprojected }] = await fleet.sql(PROGRESS, [new Date(0)]);
      return harvested === this.size * this.sessions && unprojected === 0;
    });
    await fleet.sql('analyze');
  }

  /** Seconds from SIGTERM until a new replica watches every host and has recorded it online. */
  restart(): Promise<number> {
    return secondsOf(async () => {
      await this.fleet.live[0]!.stop();
      const [since, watches] = [new Date(), this.#hubs.watches];
      await this.#startReplica();
      await this.#untilAttached(since, watches);
    });
  }

  async idle(seconds: number): Promise<Idleness> {
    const { fleet, probe } = this;
    const pid = fleet.live[0]!.child.pid!;
    const pidFile = join(fleet.dir, 'pg/server', DATA, 'postmaster.pid');
    const postmaster = Number.parseInt(readFileSync(pidFile, 'utf8'));
    const { watches } = this.#hubs;
    await fleet.sql(SPREAD_DRIFT_LOOKS, [SETTINGS.DROVER_DRIFT_INTERVAL_SEC.default]);

    await askProbe(probe, '/queries/start');
    const before = { postgres: familyCpuMicroseconds(postmaster), replica: cpuMicroseconds(pid) };
    const elapsed = await secondsOf(() => sleep(seconds * 1000));
    const replicaCpu = (cpuMicroseconds(pid) - before.replica) / 1e6 / elapsed;
    const postgresCpu = (familyCpuMicroseconds(postmaster) - before.postgres) / 1e6 / elapsed;
    const counts = await askProbe<Record<string, number>>(probe, '/queries/stop');

    if (this.#hubs.watches !== watches || this.#hubs.watched.size !== this.size) {
      throw new Error(`of ${this.size} idle hosts, some lost their bridge`);
    }
    const [failed] = await fleet.sql('select problem from host_drift where problem is not null');
    if (failed) throw new Error(`a look for drift failed: ${failed.problem}`);
    const rates = Object.entries(counts).map(([text, count]) => [text, count / elapsed]);
    const memory = await weigh(pid, probe);
    return { replicaCpu, postgresCpu, queries: Object.fromEntries(rates), ...memory };
  }

  async #startReplica(): Promise<void> {
    this.probe = join(this.fleet.dir, `${this.fleet.replicas.length}.probe`);
    await this.fleet.startReplica(probeEnv(this.probe));
  }

  #untilAttached(since: Date, earlierWatches: number): Promise<void> {
    const hubs = this.#hubs;
    return this.#until(`${this.size} hosts to attach`, async () => {
      if (hubs.watches - earlierWatches < this.size) return false;
      const [{ online }] = await this.fleet.sql(PROGRESS, [since]);
      return online === this.size && new Set(hubs.watched.values()).size === this.size;
    });
  }

  async #until(what: string, isMet: () => Promise<boolean>): Promise<void> {
    const deadline = performance.now() + DEADLINE_MS;
    while (!(await isMet())) {
      if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
      await sleep(POLL_MS);
    }
  }
}

import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { BenchClient, Expectation } from './client.ts';
import { type Figures, median } from './report.ts';
import type { Route, Stage } from './stage.ts';
import { askProbe, cpuMicroseconds, residentKib } from './usage.ts';

const MEASURE_MS = 750;
const IDLE_CLIENTS_PER_ROUND = 300;
const CONNECTING_AT_ONCE = 20;
const ONE_CLIENT_BURST = 5000;
const MANY_CLIENTS_BURST = 500;
const BRIDGE_DEADLINE_MS = 30_000;

export interface Scenario {
  /** One round on one route. */
  measure(stage: Stage, route: Route): Promise<Figures>;
  finish?(): void;
}

async function subscribeClients(route: Route, count: number, expected: Expectation) {
  const clients: BenchClient[] = [];
  while (clients.length < count) {
    const length = Math.min(CONNECTING_AT_ONCE, count - clients.length);
    const joining = Array.from({ length }, async () => {
      const client = await BenchClient.connect(route);
      await client.subscribe(expected);
      return client;
    });
    clients.push(...(await Promise.all(joining)));
  }
  return clients;
}

/** Returns the function that gives the CPU time of the route's process since, if it has one. */
function startCpuClock({ pid }: Route): (operations: number) => number | undefined {
  if (pid === undefined) return () => undefined;
  const start = cpuMicroseconds(pid);
  return (operations) => (cpuMicroseconds(pid) - start) / operations;
}

async function roundTrips(_stage: Stage, route: Route): Promise<Figures> {
  const client = await BenchClient.connect(route);
  const page = async (): Promise<number> => {
    const params = { ref: route.ref, cursor: 'page.0' };
    const { nextCursor } = await client.call<{ nextCursor: string }>('thread/turns/list', params);
    return Number(nextCursor.slice('page.'.length));
  };
  const first = await page();
  const times: number[] = [];
  const cpuPer = startCpuClock(route);
  for (const end = performance.now() + MEASURE_MS; performance.now() < end;) {
    const start = performance.now();
    const served = await page();
    times.push((performance.now() - start) * 1000);
    if (served !== first + times.length) throw new Error('a call did not reach the hub once');
  }
  client.close();
  return { roundTrip: median(times), cpuPerCall: cpuPer(times.length) };
}

/** Keeps two bursts on their way: the path never runs dry, and nobody falls far behind. */
async function pump(
  { control }: Stage,
  hubRef: string,
  count: number,
  received: (frames: number) => Promise<unknown>,
): Promise<{ frames: number; seconds: number }> {
  const start = performance.now();
  const emit = (): Promise<unknown> => control.call('bench/emit', { ref: hubRef, count });
  await emit();
  let frames = count;
  do {
    await Promise.all([emit(), received(frames)]);
    frames += count;
  } while (performance.now() < start + MEASURE_MS);
  await received(frames);
  return { frames, seconds: (performance.now() - start) / 1000 };
}

async function stream(stage: Stage, route: Route, clientCount: number, burstFrames: number) {
  const clients = await subscribeClients(
    route,
    clientCount,
    new Expectation(route.ref, burstFrames),
  );
  const cpuPer = startCpuClock(route);
  const { frames, seconds } = await pump(stage, route.hubRef, burstFrames, (count) =>
    Promise.all(clients.map((client) => client.received(count))),
  );
  const deliveries = frames * clientCount;
  const cpu = cpuPer(deliveries);
  const residentMib = route.pid && residentKib(route.pid) / 1024;

  for (const client of clients) {
    // The answer comes after anything else that was on its way, so a surplus frame shows too.
    await client.call('thread/unsubscribe', { ref: route.ref });
    if (client.deltas !== frames) throw new Error(`a client got ${client.deltas} of ${frames}`);
    client.close();
  }
  return { rate: deliveries / seconds, cpu, residentMib };
}

/** Each round adds clients to those of the last, so that it cannot reuse their memory. */
function idleClients(): Scenario {
  const idle: BenchClient[] = [];
  const weigh = async (pid: number, probe: string | undefined) => ({
    heapKib: probe ? (await askProbe<number>(probe, '/memory')) / 1024 : undefined,
    residentKib: residentKib(pid),
  });
  return {
    async measure(_stage, route) {
      const { pid, probe, ref } = route;
      if (pid === undefined) return {};
      const count = IDLE_CLIENTS_PER_ROUND;
      const before = await weigh(pid, probe);
      const clients = await subscribeClients(route, count, new Expectation(ref, 1));
      const after = await weigh(pid, probe);
      idle.push(...clients);
      // A client that had been dropped would cost nothing.
      await Promise.all(clients.map((client) => client.call('ping', {})));
      return {
        idleResident: (after.residentKib - before.residentKib) / count,
        idleHeap: after.heapKib && before.heapKib && (after.heapKib - before.heapKib) / count,
      };
    },
    finish: () => idle.splice(0).forEach((client) => client.close()),
  };
}

/** Frames a second out of `hub attach` alone: the most that Drover or the forwarder can get. */
export async function bridgeRate(stage: Stage): Promise<number> {
  const ref = await stage.createSession();
  const bridge = stage.attachLocally();
  const output = bridge.stdout as Readable;
  const signal = AbortSignal.timeout(BRIDGE_DEADLINE_MS);
  let lines = 0;
  output.on('data', (chunk: Buffer) => {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines += 1;
  });
  const linesRead = async (count: number): Promise<void> => {
    while (lines < count) await once(output, 'data', { signal });
  };
  const requests = [
    { id: 1, method: 'initialize', params: { protocolVersion: APPWIRE_VERSION } },
    { id: 2, method: 'thread/read', params: { ref, subscribe: true } },
  ];
  bridge.stdin?.write(requests.map((request) => `${JSON.stringify(request)}\n`).join(''));
  await linesRead(requests.length);
  const run = async (): Promise<number> => {
    lines = 0;
    const { frames, seconds } = await pump(stage, ref, ONE_CLIENT_BURST, linesRead);
    return frames / seconds;
  };
  await run();
  const rate = median([await run(), await run(), await run()]);
  bridge.stdin?.end();
  return rate;
}

/** Memory comes first, before streaming has grown the heaps. */
export const SCENARIOS: Record<string, Scenario> = {
  memory: idleClients(),
  roundtrip: { measure: roundTrips },
  stream: {
    async measure(stage, route) {
      const { rate, cpu } = await stream(stage, route, 1, ONE_CLIENT_BURST);
      return { streamRate: rate / 1000, streamCpu: cpu };
    },
  },
  fanout: {
    async measure(stage, route) {
      const { rate, cpu, residentMib } = await stream(stage, route, 100, MANY_CLIENTS_BURST);
      return { fanoutRate: rate / 1000, fanoutCpu: cpu, fanoutResident: residentMib };
    },
  },
};

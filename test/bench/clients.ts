// What a subscribed client costs a replica, as their number grows.
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { mapConcurrently } from '#async/map-concurrently';
import { BenchClient, Expectation } from './client.ts';
import { risingSizes, runBenchmark, secondsOf, wholeNumber } from './program.ts';
import { describeMachine, formatNumber, sizeTable } from './report.ts';
import { Stage } from './stage.ts';
import { cpuMicroseconds, weigh } from './usage.ts';

const CALLS_AT_ONCE = 20;
/** Keeps each token well within the default rate limit. */
const CLIENTS_PER_TOKEN = 1000;
const SPARE_FILES = 500;
const BURST_FRAMES = 10;

const options = new Command('npm run bench -- clients')
  .description('Measure one replica with many subscribed clients')
  .option('--sizes <counts>', 'clients at each step', risingSizes(1, 25_000), [1000, 10_000])
  .option('--sessions <count>', 'sessions that they are spread over', wholeNumber(1, 1000), 100)
  .parse(process.argv.slice(3), { from: 'user' })
  .opts<{ sizes: number[]; sessions: number }>();

const stage = new Stage();

function checkFileLimit(clients: number): void {
  const limit = /Max open files\s+(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1];
  if (Number(limit) < clients + SPARE_FILES) {
    throw new Error(
      `it needs ${clients + SPARE_FILES} open files and may have ${limit}. Raise \`ulimit -Hn\`, or lower --sizes.`,
    );
  }
}

async function measure(): Promise<string> {
  const machine = describeMachine();
  const most = options.sizes.at(-1)! + options.sessions;
  checkFileLimit(most);
  await stage.start();
  const { url, pid = 0, probe = '' } = stage.routes.find(({ name }) => name === 'drover')!;
  const tokens: string[] = [];
  while (tokens.length * CLIENTS_PER_TOKEN < most)
    tokens.push((await stage.fleet.api.withToken(['read'])).token);
  const hubRefs: string[] = [];
  while (hubRefs.length < options.sessions) hubRefs.push(await stage.createSession());
  const expectations = hubRefs.map(
    (ref) => new Expectation(ref.replace('local', stage.host.name), BURST_FRAMES),
  );

  const clients: BenchClient[] = [];
  const growTo = async (count: number): Promise<void> => {
    const places = Array.from({ length: count - clients.length }, (_, n) => clients.length + n);
    await mapConcurrently(places, CALLS_AT_ONCE, async (place) => {
      const client = await BenchClient.connect({ url, token: tokens[place % tokens.length]! });
      await client.subscribe(expectations[place % expectations.length]!);
      clients.push(client);
    });
  };
  /** A client that had been dropped would cost nothing, so each must get exactly one more burst. */
  const deliver = async (): Promise<void> => {
    const due = clients.map(({ deltas }) => deltas + BURST_FRAMES);
    const emit = (ref: string) => stage.control.call('bench/emit', { ref, count: BURST_FRAMES });
    await Promise.all([
      mapConcurrently(hubRefs, CALLS_AT_ONCE, emit),
      ...clients.map((each, at) => each.received(due[at]!)),
    ]);
    if (clients.some(({ deltas }, at) => deltas !== due[at])) throw new Error('a frame came twice');
  };

  // The baseline has a client on each session, so that the feeds are open and their code has run.
  await growTo(options.sessions);
  await deliver();
  const baseline = await weigh(pid, probe);
  const steps = [];
  for (const size of options.sizes) {
    console.error(`subscribing ${size}`);
    const joining = options.sessions + size - clients.length;
    const cpuBefore = cpuMicroseconds(pid);
    const joinSeconds = await secondsOf(() => growTo(options.sessions + size));
    const joinCpu = (cpuMicroseconds(pid) - cpuBefore) / joining;
    const burstSeconds = await secondsOf(deliver);
    const { residentKib, heapKib } = await weigh(pid, probe);
    steps.push({
      residentMib: residentKib / 1024,
      resident: (residentKib - baseline.residentKib) / size,
      heap: (heapKib - baseline.heapKib) / size,
      joinRate: joining / joinSeconds,
      joinCpu,
      burstMs: burstSeconds * 1000,
    });
  }

  const figures = sizeTable(
    options.sizes.map((size) => `${formatNumber(size)} clients`),
    [
      ['Replica, resident (MiB)', steps.map(({ residentMib }) => residentMib)],
      ['Each client, resident (KiB)', steps.map(({ resident }) => resident), 20],
      ['Each client, heap and buffers (KiB)', steps.map(({ heap }) => heap), 20],
      ['Clients that join, a second', steps.map(({ joinRate }) => joinRate)],
      ['CPU for one to join (µs)', steps.map(({ joinCpu }) => joinCpu)],
      [`${BURST_FRAMES} frames to every client (ms)`, steps.map(({ burstMs }) => burstMs)],
    ],
  );
  return `${machine} Sessions: ${options.sessions}.\n\n${figures}`;
}

await runBenchmark([stage.fleet], measure, () => stage.stop());

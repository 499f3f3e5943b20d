// What an attached, idle host costs a replica and Postgres, and how long a restart takes.
import { writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { HostFleet, type Idleness } from './host-fleet.ts';
import { risingSizes, runBenchmark, wholeNumber } from './program.ts';
import { describeMachine, formatNumber, sizeTable, table } from './report.ts';
import { askProbe } from './usage.ts';

/** Whole rounds of both a watcher's pings (15 s) and its lists (25 s). */
const IDLE_SECONDS = 75;
const SETTLE_MS = 5_000;
const QUERIES_SHOWN = 10;

const options = new Command('npm run bench -- hosts')
  .description('Measure one replica with many attached hosts')
  .option('--sizes <counts>', 'hosts in each fleet', risingSizes(2, 5000), [100, 1000])
  .option('--sessions <count>', 'saved sessions on each host', wholeNumber(0, 100), 10)
  .option(
    '--idle <seconds>',
    'how long the fleets are left idle',
    wholeNumber(1, 900),
    IDLE_SECONDS,
  )
  .option('--profile <file>', "write the largest replica's idle CPU profile, which slows it")
  .parse(process.argv.slice(3), { from: 'user' })
  .opts<{ sizes: number[]; sessions: number; idle: number; profile?: string }>();

/** The fleet of one host is the baseline. */
const stages = [1, ...options.sizes].map((size) => new HostFleet(size, options.sessions));

const queryRate = ({ queries }: Idleness): number =>
  Object.values(queries).reduce((sum, rate) => sum + rate, 0);

function commonestQueries({ queries }: Idleness, size: number): string {
  const rows = Object.entries(queries)
    .sort(([, a], [, b]) => b - a)
    .slice(0, QUERIES_SHOWN)
    .map(([text, rate]) => [`\`${text.replaceAll(/["|]/g, '')}\``, formatNumber(rate)]);
  return table([`Commonest queries at ${formatNumber(size)} hosts`, 'A second'], rows);
}

async function measure(): Promise<string> {
  const machine = describeMachine();
  const restarts: number[] = [];
  for (const stage of stages) {
    console.error(`attaching ${stage.size}`);
    await stage.start();
    console.error(`restarting with ${stage.size}`);
    restarts.push(await stage.restart());
  }

  console.error(`idling for ${options.idle} s`);
  await sleep(SETTLE_MS);
  const largest = stages.at(-1)!;
  if (options.profile) await askProbe(largest.probe, '/profile/start');
  const idle = await Promise.all(stages.map((stage) => stage.idle(options.idle)));
  if (options.profile) {
    await writeFile(
      options.profile,
      JSON.stringify(await askProbe(largest.probe, '/profile/stop')),
    );
  }

  const perHost = (figure: (idleness: Idleness) => number): (number | undefined)[] =>
    stages.map(({ size }, at) =>
      at === 0 ? undefined : (figure(idle[at]!) - figure(idle[0]!)) / (size - 1),
    );
  const figures = sizeTable(
    stages.map(({ size }) => (size === 1 ? '1 host' : `${formatNumber(size)} hosts`)),
    [
      ['Replica, resident (MiB)', idle.map(({ residentKib }) => residentKib / 1024)],
      ['Each host, resident (KiB)', perHost(({ residentKib }) => residentKib), 300],
      ['Each host, heap and buffers (KiB)', perHost(({ heapKib }) => heapKib), 300],
      ['Idle replica (% of a core)', idle.map(({ replicaCpu }) => replicaCpu * 100), 10],
      ['Idle Postgres (% of a core)', idle.map(({ postgresCpu }) => postgresCpu * 100)],
      ['Restart, until all are attached (s)', restarts, 60],
      ['Queries a second, for the replica', idle.map(queryRate)],
      ['Queries a second, for each host', perHost(queryRate)],
    ],
  );
  const setting = `Saved sessions on each host: ${options.sessions}. Idle for ${options.idle} s.`;
  return [`${machine} ${setting}`, figures, commonestQueries(idle.at(-1)!, largest.size)].join(
    '\n\n',
  );
}

await runBenchmark(
  stages.map(({ fleet }) => fleet),
  measure,
);

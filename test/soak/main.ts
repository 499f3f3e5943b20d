import { once, setMaxListeners } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { waitUntil } from '#embedded/wait';
import { describeMachine, formatNumber } from '#test/bench/report';
import { FINAL, type History, noProcessLeft, SETTLING } from './checks.ts';
import { Conversation } from './conversation.ts';
import { Dice } from './dice.ts';
import { readEvents } from './event-reader.ts';
import { FAULT_NAMES, injectFaults } from './faults.ts';
import { Gauge } from './gauge.ts';
import { Operator } from './operator.ts';
import { type Safeguard, SAFEGUARDS } from './sabotage.ts';
import { Stage } from './stage.ts';

/** A request to a frozen replica or a stalled host holds one up for many seconds. */
const OPERATORS = 10;
/** Long enough for a silent replica's remnant, and for a stopped hub to be started again. */
const SETTLE_MS = 120_000;
const EXIT_MS = 20_000;
const PROBLEMS_SHOWN = 5;

const within = (low: number, high: number) => (text: string) => {
  if (Number(text) >= low && Number(text) <= high) return Number(text);
  throw new InvalidArgumentError(`Give a number from ${low} to ${high}.`);
};

const options = new Command('npm run soak --')
  .description('Work a fleet under a seeded schedule of faults, then check that nothing was lost')
  .option('--seed <number>', 'chooses the faults and the work', within(0, 2 ** 32), 1)
  .option('--minutes <number>', 'how long faults go on', within(0.5, 600), 2)
  .addOption(
    new Option('--faults <kind...>', 'inject only these')
      .choices(FAULT_NAMES)
      .default(FAULT_NAMES, 'all'),
  )
  .addOption(
    new Option('--without <safeguard>', 'remove one, to see a check fail').choices(SAFEGUARDS),
  )
  .option('--logs <dir>', "write the faults, the events and the replicas' logs there")
  .parse()
  .opts<{ seed: number; minutes: number; faults: string[]; without?: Safeguard; logs?: string }>();

const faultLog: string[] = [];

async function writeLogs(dir: string, { stage, events }: History): Promise<void> {
  const operations = await stage.fleet.sql('select * from operations order by id');
  const asLines = (records: object[]): string =>
    records.map((record) => JSON.stringify(record)).join('\n');
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, 'faults.log'), faultLog.join('\n'));
  await writeFile(join(dir, 'events.jsonl'), asLines(events));
  await writeFile(join(dir, 'operations.jsonl'), asLines(operations));
  for (const { name, output } of stage.fleet.replicas)
    await writeFile(join(dir, `${name}.log`), output);
}

async function summarize(
  { stage, operator, conversations, events, gauge }: History,
  faults: Map<string, number>,
) {
  const sum = (numbers: number[]): number => numbers.reduce((a, b) => a + b, 0);
  const states = await stage.fleet.sql(
    'select state, count(*) from operations group by 1 order by 1',
  );
  return [
    `Faults: ${sum([...faults.values()])} (${[...faults].map(([name, count]) => `${count} ${name}`).join(', ')})`,
    `Operations: ${states.map(({ state, count }) => `${count} ${state}`).join(', ')}; ${events.filter(({ type }) => type === 'operation.resumed').length} resumptions`,
    `Edits: ${operator.done.edits}. Pushes: ${operator.done.pushes}. Events: ${events.length}. Turns: ${sum(conversations.map(({ acknowledged }) => acknowledged.size))}.`,
    gauge.trends
      .map(
        ({ name, earlier, later }) =>
          `${name}: ${formatNumber(earlier)}, then ${formatNumber(later)}.`,
      )
      .join(' '),
  ];
}

async function soak(stage: Stage): Promise<boolean> {
  const { seed, minutes } = options;
  const machine = describeMachine();
  console.error('Setting the fleet up');
  await stage.start(options.without);
  const conversations = await Promise.all(
    stage.hosts.map((host) => Conversation.start(stage, host)),
  );
  const history: History = {
    stage,
    conversations,
    operator: new Operator(stage),
    events: [],
    gauge: new Gauge(),
  };

  console.error(`Injecting faults for ${minutes} minutes`);
  const [working, listening] = [
    AbortSignal.timeout(Math.round(minutes * 60_000)),
    new AbortController(),
  ];
  setMaxListeners(0, listening.signal);
  const listeners = Promise.all([
    readEvents(stage, new Dice(seed, 'events'), history.events, listening.signal),
    ...conversations.map((conversation) => conversation.follow(seed, listening.signal)),
  ]);
  const [faults] = await Promise.all([
    injectFaults(stage, options, working, (line) =>
      faultLog.push(`${new Date().toISOString()} ${line}`),
    ),
    history.gauge.watch(stage, working),
    ...Array.from({ length: OPERATORS }, (_, n) =>
      history.operator.work(new Dice(seed, `operator ${n}`), working),
    ),
    ...conversations.map((conversation) => conversation.talk(seed, working)),
  ]);

  console.error('Letting it settle');
  const verdicts = new Map<string, string[]>();
  const passes = async (checks: typeof SETTLING): Promise<boolean> => {
    for (const [name, check] of Object.entries(checks)) verdicts.set(name, await check(history));
    return Object.keys(checks).every((name) => verdicts.get(name)!.length === 0);
  };
  await waitUntil(async () => {
    await history.operator.attachEdited(new Dice(seed, 'settling'));
    return (await passes(SETTLING)) || sleep(1000, false);
  }, SETTLE_MS);
  await passes(FINAL);
  listening.abort();
  await listeners;
  // Their bridges go with them, after which a host should run only its hub and its session.
  await Promise.all(stage.replicas.map((replica) => replica.stop()));
  await waitUntil(() => passes({ 'No process is left': noProcessLeft }), EXIT_MS);

  if (options.logs) await writeLogs(options.logs, history);
  console.log(
    [`Seed ${seed}, ${minutes} minutes. ${machine}`, ...(await summarize(history, faults))].join(
      '\n',
    ),
  );
  for (const [name, problems] of verdicts) {
    console.log(problems.length === 0 ? `ok      ${name}` : `FAILED  ${name} (${problems.length})`);
    for (const problem of problems.slice(0, PROBLEMS_SHOWN))
      console.log(`          ${problem.slice(0, 1000)}`);
  }
  return [...verdicts.values()].flat().length === 0;
}

if (process.platform !== 'linux') {
  console.error('The soak reads processes from /proc. Run it on Linux.');
  process.exit(1);
}
const stage = new Stage();
const interrupted = Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
try {
  process.exitCode = (await Promise.race([soak(stage), interrupted])) === true ? 0 : 1;
} finally {
  await stage.stop();
}
process.stdout.write('', () => process.exit());

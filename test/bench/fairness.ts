// How much one greedy caller, or one stuck host, slows everybody else.
import { Command } from 'commander';
import { BRIDGE_CASES } from './fairness-bridges.ts';
import type { Contest, FairnessCase } from './fairness-case.ts';
import { STORE_CASES } from './fairness-stores.ts';
import { runBenchmark, secondsOf, wholeNumber } from './program.ts';
import { describeMachine, formatNumber, median, table } from './report.ts';
import { SessionFleet } from './session-fleet.ts';

const CASES: FairnessCase[] = [...STORE_CASES, ...BRIDGE_CASES];

const SESSIONS = 10_000;
const WARM_UP = 3;
const MAX_SLOWDOWN = 3;

const options = new Command('npm run bench -- fairness')
  .description('Time one token while another is greedy')
  .option('--case <words>', 'run only the cases that have these words in their name', '')
  .option('--rounds <count>', 'calls timed, with and without the load', wholeNumber(1, 1000), 20)
  .parse(process.argv.slice(3), { from: 'user' })
  .opts<{ case: string; rounds: number }>();

const stage = new SessionFleet(SESSIONS);

async function time(contest: Contest, rounds: number): Promise<{ ms: number; refused: number }> {
  const times: number[] = [];
  let refused = 0;
  while (times.length < rounds)
    times.push(1000 * (await secondsOf(() => contest.other().catch(() => refused++))));
  return { ms: median(times), refused };
}

async function run(each: FairnessCase): Promise<string[]> {
  console.error(each.name);
  const contest = await each.prepare(stage.fleet);
  await time(contest, WARM_UP);
  const usual = await time(contest, options.rounds);
  const endLoad = await contest.startLoad();
  const loaded = await time(contest, options.rounds);
  await endLoad();
  const [slowdown, refused] = [loaded.ms / usual.ms, usual.refused + loaded.refused];
  const figures = [usual.ms, loaded.ms, slowdown, refused].map(formatNumber);
  return [each.name, ...figures, slowdown <= MAX_SLOWDOWN && refused === 0 ? 'yes' : 'no'];
}

async function measure(): Promise<string> {
  const chosen = CASES.filter(({ name }) => name.includes(options.case));
  if (chosen.length === 0) throw new Error(`no case has "${options.case}" in its name`);
  const machine = describeMachine();
  await stage.start();
  const rows: string[][] = [];
  for (const each of chosen) rows.push(await run(each));
  const headings = ['Case', 'Usual (ms)', 'Under load (ms)', 'Ratio', 'Refused', 'Met'];
  const target = `The target is a ratio of ${MAX_SLOWDOWN} or less, and no refusal.`;
  return `${machine} Medians of ${options.rounds}. ${target}\n\n${table(headings, rows)}`;
}

await runBenchmark([stage.fleet], measure);

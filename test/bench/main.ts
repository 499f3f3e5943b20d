import { writeFile } from 'node:fs/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { describeMachine, formatNumber, report, type Rounds } from './report.ts';
import { bridgeRate, type Scenario, SCENARIOS } from './scenarios.ts';
import { Stage } from './stage.ts';
import { askProbe } from './usage.ts';

const MAX_ROUNDS = 10;

function parseRounds(text: string): number {
  const rounds = Number(text);
  if (Number.isInteger(rounds) && rounds >= 1 && rounds <= MAX_ROUNDS) return rounds;
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_ROUNDS}.`);
}

const options = new Command('npm run bench --')
  .description('Compare a Drover replica with an SSH tunnel and a bare forwarder')
  .addOption(new Option('--scenario <name>', 'run only this one').choices(Object.keys(SCENARIOS)))
  .option('--rounds <count>', 'rounds after the warm-up', parseRounds, 5)
  .option('--profile <file>', "write the replica's CPU profile, which slows it")
  .parse()
  .opts<{ scenario?: string; rounds: number; profile?: string }>();

/** Round 0 warms up. Each round starts with another route, so that none always follows another. */
async function runScenario(stage: Stage, name: string, scenario: Scenario, rounds: Rounds) {
  const { routes } = stage;
  for (let round = 0; round <= options.rounds; round++) {
    console.error(`${name}: ${round === 0 ? 'warm-up' : `round ${round} of ${options.rounds}`}`);
    const first = round % routes.length;
    for (const route of [...routes.slice(first), ...routes.slice(0, first)]) {
      const figures = await scenario.measure(stage, route).catch((error: Error) => {
        throw new Error(`${name} through ${route.name}: ${error.message}`);
      });
      if (round > 0) rounds[route.name].push(figures);
    }
  }
  scenario.finish?.();
}

async function measure(stage: Stage): Promise<string> {
  const machine = describeMachine();
  await stage.start();
  const probe = stage.routes.find(({ name }) => name === 'drover')?.probe ?? '';
  const chosen = Object.entries(SCENARIOS).filter(([name]) => name === (options.scenario ?? name));
  const rounds: Rounds = { direct: [], tunnel: [], forwarder: [], drover: [] };
  if (options.profile) await askProbe(probe, '/profile/start');
  for (const [name, scenario] of chosen) await runScenario(stage, name, scenario, rounds);
  if (options.profile) {
    await writeFile(options.profile, JSON.stringify(await askProbe(probe, '/profile/stop')));
  }

  const paragraphs = [`${machine} Rounds: ${options.rounds}.`, report(rounds)];
  if (chosen.some(([name]) => name === 'stream')) {
    const rate = formatNumber(await bridgeRate(stage));
    paragraphs.push(`\`hub attach\` alone, without SSH, carried ${rate} frames/s.`);
  }
  if (stage.errors.length > 0) throw new Error('the replica logged errors');
  return paragraphs.join('\n\n');
}

if (process.platform !== 'linux') {
  console.error('The benchmark reads CPU time and memory from /proc. Run it on Linux.');
  process.exit(1);
}
const stage = new Stage();
const interrupted = new Promise<never>((_resolve, reject) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error(signal)));
});
try {
  console.log(await Promise.race([measure(stage), interrupted]));
} catch (error) {
  console.error([`The benchmark failed: ${(error as Error).message}`, ...stage.errors].join('\n'));
  process.exitCode = 1;
}
await stage.stop();
process.stdout.write('', () => process.exit());

import { writeFile } from 'node:fs/promises';
import { Command, Option } from 'commander';
import { runBenchmark, wholeNumber } from './program.ts';
import { describeMachine, formatNumber, report, type Rounds } from './report.ts';
import { bridgeRate, type Scenario, SCENARIOS } from './scenarios.ts';
import { Stage } from './stage.ts';
import { askProbe } from './usage.ts';

const options = new Command('npm run bench --')
  .description('Compare a Drover replica with an SSH tunnel and a bare forwarder')
  .addOption(new Option('--scenario <name>', 'run only this one').choices(Object.keys(SCENARIOS)))
  .option('--rounds <count>', 'rounds after the warm-up', wholeNumber(1, 10), 5)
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
  return paragraphs.join('\n\n');
}

const stage = new Stage();
await runBenchmark(
  [stage.fleet],
  () => measure(stage),
  () => stage.stop(),
);

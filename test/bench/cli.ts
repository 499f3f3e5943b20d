// How long a command that makes one call takes, beside an empty Node program.
import { execFileSync } from 'node:child_process';
import { TestFleet } from '#test/support/fleet';
import { DROVER } from '#test/support/replica';
import { runBenchmark } from './program.ts';
import { describeMachine, formatNumber, median, table } from './report.ts';

const ROUNDS = 40;
const TARGET_RATIO = 3;
const COMMANDS = ['host list', 'release list', 'session list'];

async function measure(fleet: TestFleet) {
  console.log(`${describeMachine()}\n`);
  await fleet.start();
  // Nothing else, since a setting such as NODE_EXTRA_CA_CERTS slows both and flatters the ratio.
  const env = { HOME: fleet.dir, DROVER_URL: fleet.live[0]!.url, DROVER_TOKEN: fleet.token };
  const millisecondsOf = (args: string[]) => {
    const start = performance.now();
    execFileSync(process.execPath, args, { env, stdio: 'pipe' });
    return performance.now() - start;
  };
  const rows = COMMANDS.map((command) => {
    const rounds = Array.from({ length: ROUNDS }, () => ({
      empty: millisecondsOf(['-e', '0']),
      drover: millisecondsOf([DROVER, ...command.split(' ')]),
    }));
    const empty = median(rounds.map((round) => round.empty));
    const drover = median(rounds.map((round) => round.drover));
    const figures = [drover, empty, drover / empty].map(formatNumber);
    return [`\`drover ${command}\``, ...figures, drover / empty <= TARGET_RATIO ? 'yes' : 'no'];
  });
  console.log(table(['Command', 'ms', '`node -e 0`', 'Ratio', `At most ${TARGET_RATIO}`], rows));
}

const fleet = new TestFleet({ env: { DROVER_RATE_LIMIT: '0' } });
await runBenchmark([fleet], () => measure(fleet));

// These commands load their code when they run, so that the others start quickly.
import { type Command, Option } from 'commander';
import type { DemoOptions } from '#cli/demo/demo';
import { type Role, ROLES } from '#controller/role';
import { addCommand, examples, upTo } from './options.ts';

const MAX_DEMO_HOSTS = 100;
const MAX_DEMO_REPLICAS = 8;

const SETTINGS = `
Settings:
  DATABASE_URL, REDIS_URL  Without them, a private Postgres and Redis run in the data directory.
  DROVER_SECRET_KEY        Seals stored secrets: 32 characters or more, the same on every replica.
  DROVER_LISTEN            Where to listen. Default: 127.0.0.1:9280
  DROVER_PUBLIC_URL        The address that clients use.
  DROVER_DATA_DIR          The data directory.`;

export function addServerCommands(program: Command): void {
  program
    .command('serve')
    .description('run a replica until SIGTERM or SIGINT')
    .addOption(
      new Option('--role <role>', 'relay serves clients, worker works on hosts, all does both')
        .choices(ROLES)
        .default('all'),
    )
    .option('--json', 'log JSON lines, as it always does')
    .addHelpText('after', SETTINGS)
    .addHelpText(
      'after',
      examples('drover serve', 'DROVER_LISTEN=127.0.0.1:9281 drover serve --role relay'),
    )
    .action(async ({ role }: { role: Role }) => {
      const { serve } = await import('#cli/serve');
      await serve({ role });
    });

  addCommand(program, 'demo', 'run a throwaway fleet on this machine and show what Drover does')
    .option('--dir <dir>', "where to put the fleet's own directory (default: the temporary one)")
    .option('--hosts <n>', `how many hosts, up to ${MAX_DEMO_HOSTS}`, upTo(MAX_DEMO_HOSTS), 3)
    .option('--replicas <n>', `how many, up to ${MAX_DEMO_REPLICAS}`, upTo(MAX_DEMO_REPLICAS), 2)
    .option('--keep', 'leave the fleet up until Ctrl-C; with --json, skip the story')
    .addHelpText('after', examples('drover demo --keep', 'drover demo --keep --json --hosts 10'))
    .action(async (options: DemoOptions) => {
      const { runDemo } = await import('#cli/demo/demo');
      await runDemo(options);
    });
}

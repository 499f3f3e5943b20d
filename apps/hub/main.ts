import { Command, Option } from 'commander';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { BUILD_VERSION, launchCheck } from './host/build.ts';
import type { HubConfig, HubFlags } from './host/config.ts';

// Each command imports its own code, so that the one-shot ones do not pay for the server's.
async function configOf(command: Command): Promise<HubConfig> {
  const { loadConfig } = await import('./host/config.ts');
  return loadConfig(command.optsWithGlobals<HubFlags>());
}

const configOption = (): Option => new Option('--config <path>', 'the hub.toml to read');

const program = new Command('evener')
  .description("Drover's bundled hub")
  .version(`evener ${BUILD_VERSION} (Drover's bundled hub)`, '--version')
  .enablePositionalOptions();

const hub = program
  .command('hub')
  .description('serve the sessions of this machine')
  .addOption(configOption())
  .option('--addr <host:port>', 'where to listen')
  .action(async (_flags: unknown, command: Command) => {
    const { serve } = await import('./server/serve.ts');
    const { inheritLogin } = await import('./host/login-environment.ts');
    const config = await configOf(command);
    inheritLogin();
    await serve(config);
  });

hub
  .command('attach')
  .description('connect stdin and stdout to the running hub')
  .requiredOption('--stdio', 'carry one AppWire message per line')
  .addOption(configOption())
  .option('--hub-url <origin>', 'fail unless the hub listens at this origin')
  .action(async ({ hubUrl }: { hubUrl?: string }, command: Command) => {
    const { runBridge } = await import('./host/bridge.ts');
    const { loadBridgeConfig } = await import('./host/last-good.ts');
    await runBridge(loadBridgeConfig(command.optsWithGlobals<HubFlags>()), hubUrl);
  });

hub
  .command('endpoint')
  .description('report whether a hub is running, and where')
  .requiredOption('--json', 'print one JSON object')
  .addOption(configOption())
  .action(async (_flags: unknown, command: Command) => {
    const { inspectEndpoint } = await import('./host/endpoint.ts');
    console.log(JSON.stringify(await inspectEndpoint(await configOf(command))));
  });

program
  .command('launch-check')
  .description('describe this file')
  .requiredOption('--json', 'print one JSON object')
  .option('--protocol <version>', 'fail unless this protocol is spoken', APPWIRE_VERSION)
  .action(({ protocol }: { protocol: string }) => {
    console.log(JSON.stringify(launchCheck(protocol)));
  });

program
  .command('session <directory> <idle-seconds> [config]', { hidden: true })
  .action(async (directory: string, idleSeconds: string, configPath = '') => {
    const { runSessionProcess } = await import('./runner/process.ts');
    await runSessionProcess(directory, Number(idleSeconds), configPath);
  });

program.parseAsync().catch((error: Error) => {
  process.stderr.write(`[hub] ${error.message}\n`, () => process.exit(1));
});

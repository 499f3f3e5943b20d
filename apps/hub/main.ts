// Drover runs the one-shot commands many times, so each command imports only its own code, and the
// arguments are read by Node's own parser.
import { parseArgs } from 'node:util';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { BUILD_VERSION, launchCheck } from './host/build.ts';

const USAGE = `Drover's bundled hub

evener hub [--config PATH] [--addr HOST:PORT]                 serve the sessions of this machine
evener hub attach --stdio [--config PATH] [--hub-url ORIGIN]  connect stdin and stdout to the running hub
evener hub endpoint --json [--config PATH]                    report whether a hub is running, and where
evener launch-check --json [--protocol VERSION]               describe this file
evener --version`;

const OPTIONS = {
  addr: { type: 'string' },
  config: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
  'hub-url': { type: 'string' },
  json: { type: 'boolean' },
  protocol: { type: 'string' },
  stdio: { type: 'boolean' },
  version: { type: 'boolean' },
} as const;
type Option = keyof typeof OPTIONS;

async function main(): Promise<void> {
  const { values: flags, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  const command = positionals.join(' ');
  const takes = (optional: Option[], required?: Option): void => {
    const given = Object.keys(flags) as Option[];
    const unknown = given.find((name) => name !== required && !optional.includes(name));
    if (unknown) throw new Error(`"${command}" has no option --${unknown}. See --help.`);
    if (required && !flags[required]) throw new Error(`"${command}" needs --${required}.`);
  };

  if (flags.help || positionals.includes('help')) {
    console.log(USAGE);
  } else if (command === '' && flags.version) {
    console.log(`evener ${BUILD_VERSION} (Drover's bundled hub)`);
  } else if (command === 'launch-check') {
    takes(['protocol'], 'json');
    console.log(JSON.stringify(launchCheck(flags.protocol ?? APPWIRE_VERSION)));
  } else if (command === 'hub endpoint') {
    takes(['config', 'addr'], 'json');
    const { loadConfig } = await import('./host/config.ts');
    const { inspectEndpoint } = await import('./host/endpoint.ts');
    console.log(JSON.stringify(await inspectEndpoint(loadConfig(flags))));
  } else if (command === 'hub attach') {
    takes(['config', 'addr', 'hub-url'], 'stdio');
    const { runBridge } = await import('./host/bridge.ts');
    const { loadBridgeConfig } = await import('./host/last-good.ts');
    await runBridge(loadBridgeConfig(flags), flags['hub-url']);
  } else if (command === 'hub') {
    takes(['config', 'addr']);
    const { loadConfig } = await import('./host/config.ts');
    const { inheritLogin } = await import('./host/login-environment.ts');
    const { serve } = await import('./server/serve.ts');
    const config = loadConfig(flags);
    inheritLogin();
    await serve(config);
  } else if (positionals[0] === 'session' && positionals.length >= 3) {
    const [, directory = '', idleSeconds, configPath = ''] = positionals;
    const { runSessionProcess } = await import('./runner/process.ts');
    await runSessionProcess(directory, Number(idleSeconds), configPath);
  } else {
    throw new Error(command ? `unknown command "${command}". See --help.` : USAGE);
  }
}

main().catch((error: Error) => {
  process.stderr.write(`[hub] ${error.message}\n`, () => process.exit(1));
});

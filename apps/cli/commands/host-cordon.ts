import type { Command } from 'commander';
import { describeCordon } from '#api/cordon-text';
import type { DrainStatus } from '#api/cordons';
import { DroverError } from '#api/error';
import type { HostView } from '#api/hosts';
import { Rest } from '#cli/client/rest';
import { Exit, statusOf } from '#cli/terminal/exit';
import { note, Output } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption, seconds, someLabels } from './options.ts';

/** Shorter than a proxy's usual patience. */
const WAIT_SEC = 20;
const DEFAULT_TIMEOUT_SEC = 60 * 60;

interface Options extends JsonOption {
  selector?: string;
  reason?: string;
  force?: boolean;
  timeout?: number;
}

async function chosen(rest: Rest, name: string | undefined, { selector }: Options) {
  if (name !== undefined) return [name];
  const hosts = await rest.list('GET /v1/hosts', 'hosts', { query: { selector } });
  const names = hosts.filter((host) => !host.removed).map((host) => host.name);
  if (names.length > 0) return names;
  const next = '`drover host list` shows the labels.';
  throw new DroverError('host_not_found', `No host matches ${selector}.`, next);
}

async function changeEach(
  given: string | undefined,
  options: Options,
  change: (rest: Rest, name: string) => Promise<HostView>,
) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const hosts: HostView[] = [];
  for (const name of await chosen(rest, given, options)) {
    const host = await change(rest, name);
    hosts.push(host);
    const cordons = host.cordons?.map(describeCordon).join(' and ');
    if (!output.isJson)
      output.say(`${host.name} ${cordons ? `is cordoned ${cordons}` : 'is not cordoned'}.`);
  }
  output.result(given === undefined ? { hosts } : hosts[0]);
  return hosts;
}

async function cordon(given: string | undefined, options: Options) {
  const body = { reason: options.reason };
  await changeEach(given, options, (rest, name) =>
    rest.request('POST /v1/hosts/{name}/cordon', { params: { name }, body }),
  );
}

async function uncordon(given: string | undefined, options: Options) {
  const body = { force: options.force };
  const hosts = await changeEach(given, options, (rest, name) =>
    rest.request('POST /v1/hosts/{name}/uncordon', { params: { name }, body }),
  );
  if (hosts.some((host) => host.cordons))
    note('A rollout lifts its own cordon when it is done with the host. --force lifts it now.');
}

function describeDrain({ host, cordoned, state, running, sessions, problem }: DrainStatus): string {
  if (!cordoned) return `${host} was uncordoned during the drain.`;
  if (state === 'idle') return `${host} is drained.`;
  if (state === 'unknown') return `${host} cannot be asked about its turns: ${problem}`;
  const named = sessions.length > 0 ? `: ${sessions.slice(0, 5).join(', ')}` : '';
  return `${host} has ${count(running, 'running turn')}${named}.`;
}

async function drain(given: string | undefined, options: Options) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const deadline = performance.now() + (options.timeout ?? DEFAULT_TIMEOUT_SEC) * 1000;
  const ask = (name: string, waitSec: number): Promise<DrainStatus> =>
    rest.request('POST /v1/hosts/{name}/drain', {
      params: { name },
      body: { reason: options.reason, waitSec },
      timeoutMs: (waitSec + 60) * 1000,
    });
  process.once('SIGINT', () => {
    note('\nThe cordon stays. `drover host uncordon` lifts it.');
    process.exit(statusOf('SIGINT'));
  });

  // Every host is cordoned before any is waited for.
  const first: DrainStatus[] = [];
  for (const name of await chosen(rest, given, options)) first.push(await ask(name, 0));
  const hosts: DrainStatus[] = [];
  for (let status of first) {
    let said = '';
    while (status.cordoned && status.state !== 'idle' && performance.now() < deadline) {
      if (describeDrain(status) !== said) note(`Waiting. ${(said = describeDrain(status))}`);
      const leftSec = Math.ceil((deadline - performance.now()) / 1000);
      status = await ask(status.host, Math.max(0, Math.min(WAIT_SEC, leftSec)));
    }
    hosts.push(status);
    if (!output.isJson) output.say(describeDrain(status));
  }
  output.result(given === undefined ? { hosts } : hosts[0]);
  if (hosts.some(({ cordoned }) => !cordoned)) process.exitCode = Exit.failed;
  else if (hosts.some(({ state }) => state !== 'idle')) {
    note('The time is up. The cordon stays: drain again, or use `drover session interrupt`.');
    process.exitCode = Exit.tryLater;
  }
}

export function addHostCordonCommands(host: Command): void {
  const onHosts = (verb: string, summary: string): Command =>
    addCommand(host, `${verb} [name]`, summary)
      .option('--selector <labels>', 'every host with all these labels', someLabels)
      .hook('preAction', (command) => {
        if ((command.args.length === 0) === (command.opts().selector === undefined))
          command.error('error: give either a name or --selector');
      });

  onHosts('cordon', 'keep new sessions off a host')
    .option('--reason <text>', 'shown to whoever is turned away')
    .addHelpText('after', examples('drover host cordon build-1 --reason "new disk"'))
    .action(cordon);
  onHosts('uncordon', 'let a host take new sessions again')
    .option('--force', "also lift a rollout's cordon")
    .addHelpText('after', examples('drover host uncordon build-1'))
    .action(uncordon);
  onHosts('drain', 'cordon a host, and wait until no turn runs on it')
    .option('--reason <text>', 'shown to whoever is turned away')
    .option('--timeout <duration>', 'how long to wait (default: 1h)', seconds)
    .addHelpText(
      'after',
      examples('drover host drain build-1', 'drover host drain --selector rack=4 --timeout 10m'),
    )
    .action(drain);
}

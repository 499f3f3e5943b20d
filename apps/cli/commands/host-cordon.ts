import type { Command } from 'commander';
import { describeCordon } from '#api/cordon-text';
import type { DrainStatus } from '#api/cordons';
import { DroverError } from '#api/error';
import type { HostChoice, HostOutcome } from '#api/host-batches';
import type { HostView } from '#api/hosts';
import { Rest } from '#cli/client/rest';
import { Exit, statusOf } from '#cli/terminal/exit';
import { note, Output } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import { BATCH_WORK, failedOn, failureOf } from './host-batch.ts';
import { addCommand, examples, type JsonOption, seconds, someLabels } from './options.ts';

/** Shorter than a proxy's usual idle timeout. */
const WAIT_SEC = 20;
const DEFAULT_TIMEOUT_SEC = 60 * 60;

interface Options extends JsonOption {
  selector?: string;
  reason?: string;
  force?: boolean;
  timeout?: number;
}

function choiceOf(name: string | undefined, { selector }: Options): HostChoice {
  return name === undefined ? { selector } : { hosts: [name.trim()] };
}

/** Prints what became of each host, and throws if any failed. */
function report<Result>(
  name: string | undefined,
  options: Options,
  outcomes: HostOutcome<Result>[],
  describe: (result: Result) => string,
): Result[] {
  const output = new Output(options);
  const hosts = outcomes.flatMap(({ result }) => result ?? []);
  const failed = outcomes.filter(({ error }) => error);
  if (name !== undefined && failed[0]?.error) throw DroverError.from(failed[0].error);
  if (!output.isJson) for (const host of hosts) output.say(describe(host));
  for (const outcome of failed) note(`${outcome.host}: ${failureOf(outcome)}`);
  output.result(name === undefined ? { hosts, ...(failed.length > 0 && { failed }) } : hosts[0]);
  if (failed.length > 0) throw failedOn(failed.length, outcomes.length);
  return hosts;
}

function describeCordons({ name, cordons }: HostView): string {
  const holders = cordons?.map(describeCordon).join(' and ');
  return `${name} ${holders ? `is cordoned ${holders}` : 'is not cordoned'}.`;
}

async function cordon(name: string | undefined, options: Options) {
  const body = { ...choiceOf(name, options), reason: options.reason };
  const rest = await Rest.connect();
  const { results } = await rest.request('POST /v1/host-cordons', { ...BATCH_WORK, body });
  report(name, options, results, describeCordons);
}

async function uncordon(name: string | undefined, options: Options) {
  const body = { ...choiceOf(name, options), force: options.force };
  const rest = await Rest.connect();
  const { results } = await rest.request('POST /v1/host-uncordons', { ...BATCH_WORK, body });
  if (report(name, options, results, describeCordons).some((host) => host.cordons))
    note('A rollout lifts its own cordon when it is done with the host. --force lifts it now.');
}

function describeDrain({ host, cordoned, state, running, sessions, problem }: DrainStatus): string {
  if (!cordoned) return `${host} was uncordoned during the drain.`;
  if (state === 'idle') return `${host} is drained.`;
  if (state === 'unknown') return `${host} cannot be asked about its turns: ${problem}`;
  const named = sessions.length > 0 ? `: ${sessions.slice(0, 5).join(', ')}` : '';
  return `${host} has ${count(running, 'running turn')}${named}.`;
}

function isWaitedFor(status: DrainStatus | undefined): boolean {
  return status !== undefined && status.cordoned && status.state !== 'idle';
}

async function drain(name: string | undefined, options: Options) {
  const rest = await Rest.connect();
  const deadline = performance.now() + (options.timeout ?? DEFAULT_TIMEOUT_SEC) * 1000;
  process.once('SIGINT', () => {
    note('\nThe cordon stays. `drover host uncordon` lifts it.');
    process.exit(statusOf('SIGINT'));
  });

  /** The last message printed for each host that has been cordoned. */
  const said = new Map<string, string>();
  const ask = async (waitSec: number): Promise<HostOutcome<DrainStatus>[]> => {
    const cordonedBefore = [...said.keys()];
    const body = { ...choiceOf(name, options), reason: options.reason, waitSec, cordonedBefore };
    return (await rest.request('POST /v1/host-drains', { ...BATCH_WORK, body })).results;
  };
  let outcomes = await ask(0);
  while (outcomes.some(({ result }) => isWaitedFor(result)) && performance.now() < deadline) {
    for (const { host, result } of outcomes) {
      if (!result) continue;
      const line = describeDrain(result);
      if (isWaitedFor(result) && said.get(host) !== line) note(`Waiting. ${line}`);
      said.set(host, line);
    }
    const leftSec = Math.ceil((deadline - performance.now()) / 1000);
    outcomes = await ask(Math.max(0, Math.min(WAIT_SEC, leftSec)));
  }

  const hosts = report(name, options, outcomes, describeDrain);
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

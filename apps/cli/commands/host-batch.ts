// What the host commands do when they are given labels in place of a name.
import { type Command, Option } from 'commander';
import { DroverError } from '#api/error';
import type { HostChoice, HostOutcome } from '#api/host-batches';
import type { AttachResult } from '#api/hosts';
import { EVERY_HOST } from '#api/labels';
import type { Planned, PlanOptions, PlanResult } from '#api/operations';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import { type JsonOption, someLabels } from './options.ts';

/** The server keeps starting on new hosts for 10 minutes, and the last one may take 15 more. */
export const BATCH_WORK = { timeoutMs: 30 * 60_000 };

export function selectorOption(help = 'each host with all these labels, as in env=prod'): Option {
  return new Option('--selector <labels>', help).argParser(someLabels);
}

export function addHostChoice(command: Command): Command {
  return command.argument('[name]').addOption(selectorOption()).option('--all', 'every host');
}

/** The action of a command that has been through `addHostChoice`. */
export function oneOrMany<Options>(
  one: (name: string, options: Options) => Promise<void>,
  many: (choice: HostChoice, options: Options) => Promise<void>,
): (name: string | undefined, options: Options, command: Command) => Promise<void> {
  return (name, options, command) => {
    const { selector, all } = command.opts<{ selector?: string; all?: true }>();
    if ([name, selector, all].filter((given) => given !== undefined).length !== 1) {
      command.error("error: give one of a host's name, --selector and --all");
    }
    return name === undefined
      ? many({ selector: selector ?? EVERY_HOST }, options)
      : one(name, options);
  };
}

export function failureOf({ error }: HostOutcome<unknown>): string | undefined {
  return error && `${error.message} ${error.next}`.trim();
}

export function failedOn(failed: number, of: number): DroverError {
  return new DroverError(
    'host_command_failed',
    `That failed on ${failed} of ${count(of, 'host')}.`,
    'Correct the reason given for each, then run it again.',
  );
}

function report<Result>(
  results: HostOutcome<Result>[],
  options: JsonOption,
  done: string,
  columns: Columns<HostOutcome<Result>> = {},
  reasonOf: (outcome: HostOutcome<Result>) => string | undefined = failureOf,
): void {
  const all: Columns<HostOutcome<Result>> = {
    HOST: ({ host }) => host,
    RESULT: (outcome) => (reasonOf(outcome) === undefined ? done : 'failed'),
    ...columns,
    REASON: reasonOf,
  };
  new Output(options).list({ results }, results, all, '');
  const failed = results.filter((outcome) => reasonOf(outcome) !== undefined);
  if (failed.length > 0) throw failedOn(failed.length, results.length);
}

export async function attachHosts(
  rest: Rest,
  body: HostChoice,
): Promise<HostOutcome<AttachResult>[]> {
  if (process.stderr.isTTY) note('Attaching. Installing a hub can take minutes.');
  return (await rest.request('POST /v1/host-attachments', { ...BATCH_WORK, body })).results;
}

export async function attachMany(choice: HostChoice, options: JsonOption): Promise<void> {
  report(await attachHosts(await Rest.connect(), choice), options, 'attached', {
    HUB: ({ result }) => result?.hubVersion ?? result?.serverVersion,
  });
}

export async function detachMany(body: HostChoice, options: JsonOption): Promise<void> {
  const rest = await Rest.connect();
  const { results } = await rest.request('POST /v1/host-detachments', { ...BATCH_WORK, body });
  report(results, options, 'detached');
}

function plannedOf({ result }: HostOutcome<PlanResult>): Planned | undefined {
  return result?.outcome === 'planned' ? result : undefined;
}

export async function planMany(
  choice: HostChoice,
  options: PlanOptions & JsonOption,
): Promise<void> {
  const body = { ...choice, version: options.version, replace: options.replace };
  const call = { ...BATCH_WORK, body, isHarmless: true };
  const { results } = await (await Rest.connect()).request('POST /v1/host-plans', call);
  const columns: Columns<HostOutcome<PlanResult>> = {
    RUNNING: (outcome) => plannedOf(outcome)?.plan.runningVersion,
    RELEASE: (outcome) => plannedOf(outcome)?.plan.controllerRevision,
    RESTART: (outcome) => plannedOf(outcome)?.plan.restartFollows,
    WARNINGS: (outcome) => plannedOf(outcome)?.warnings.join(' '),
  };
  report<PlanResult>(results, options, 'planned', columns, (outcome) =>
    outcome.result?.outcome === 'no-token' ? outcome.result.staleFacts.message : failureOf(outcome),
  );
}

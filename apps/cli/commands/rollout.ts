import { type Command, Option } from 'commander';
import { ROLLOUT_STATES } from '#api/constants';
import { DroverError } from '#api/error';
import type {
  RolloutHostView,
  RolloutSpec,
  RolloutState,
  RolloutSummary,
  RolloutView,
} from '#api/rollouts';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output, table } from '#cli/terminal/output';
import {
  type Confirmable,
  confirm,
  requireWayToConfirm,
  showBeforeAsking,
} from '#cli/terminal/prompt';
import { count } from '#cli/terminal/text';
import { HOST_WORK } from '#client/client';
import { addCommand, examples, type JsonOption, someLabels, upTo, yesOption } from './options.ts';
import {
  describeCounts,
  describePace,
  describePlan,
  describeWork,
  followRollout,
  HOST_COLUMNS,
  readRollout,
  watchRollout,
} from './rollout-display.ts';
import { addPaceOptions, paceFieldsOf, type PaceOptions } from './rollout-options.ts';

const MAX_PAGE = 200;

type Following = JsonOption & { detach?: boolean };
type StartOptions = PaceOptions &
  Following &
  Confirmable &
  Pick<RolloutSpec, 'release' | 'restart' | 'selector' | 'replace'> & { dryRun?: boolean };

const COLUMNS: Columns<RolloutSummary> = {
  ID: (rollout) => rollout.id,
  WORK: describeWork,
  SELECTOR: (rollout) => rollout.selector,
  STATE: (rollout) => rollout.state,
  HOSTS: describeCounts,
  STARTED: (rollout) => rollout.createdAt,
};

const RETURN_COLUMNS: Columns<RolloutHostView> = {
  HOST: (host) => host.host,
  HAS: (host) => host.to,
  'RETURNS TO': (host) => host.from,
};

async function follow(rest: Rest, rollout: RolloutView, options: Following): Promise<void> {
  if (!options.detach) return followRollout(rest, rollout, options);
  const { id, state } = rollout;
  const text = `Rollout ${id} is ${state}. \`drover rollout status ${id} --follow\` follows it.`;
  new Output(options).result(rollout, text);
}

async function start(options: StartOptions) {
  if (!options.dryRun) requireWayToConfirm(options);
  const { release, restart, selector, replace } = options;
  const rest = await Rest.connect();
  const plan = await rest.request('POST /v1/rollouts/plan', {
    ...HOST_WORK,
    body: { release, restart, selector, replace, ...paceFieldsOf(options) },
    isHarmless: true,
  });
  if (options.dryRun) return new Output(options).result(plan, describePlan(plan));
  showBeforeAsking(options, describePlan(plan));
  const hosts = count(plan.hosts.filter(({ action }) => action === 'change').length, 'host');
  if (plan.hosts.some(({ action }) => action !== 'blocked'))
    await confirm(options, restart ? `Restart ${hosts}?` : `Deploy ${release} to ${hosts}?`);
  const body = { planId: plan.planId };
  await follow(rest, await rest.request('POST /v1/rollouts', { body }), options);
}

async function list(
  options: JsonOption & { state?: RolloutState; limit: number; cursor?: string },
) {
  const { state, limit, cursor } = options;
  const query = { state, limit, cursor };
  const page = await (await Rest.connect()).request('GET /v1/rollouts', { query });
  new Output(options).list(page, page.rollouts, COLUMNS, 'No rollouts.');
  if (page.nextCursor && !options.json) note(`For older ones, add --cursor ${page.nextCursor}`);
}

async function newestId(rest: Rest): Promise<string> {
  const { rollouts } = await rest.request('GET /v1/rollouts', { query: { limit: 1 } });
  if (rollouts[0]) return rollouts[0].id;
  throw new DroverError('not_found', 'There is no rollout.', '`drover rollout start` starts one.');
}

async function status(id: string | undefined, options: JsonOption & { follow?: boolean }) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const rollout = await readRollout(rest, id ?? (await newestId(rest)));
  if (options.follow) return followRollout(rest, rollout, options);
  output.details(rollout, {
    Id: rollout.id,
    Work: describeWork(rollout),
    Selector: rollout.selector || undefined,
    Pace: describePace(rollout.pace),
    State: rollout.state,
    Reason: rollout.reason,
    Rollback: rollout.rollbackPending ? 'starts once it has ended' : rollout.rollbackId,
    Hosts: describeCounts(rollout),
    By: rollout.actor,
    Started: rollout.createdAt,
    Ended: rollout.finishedAt,
  });
  if (!output.isJson) output.say(`\n${table(rollout.hosts, HOST_COLUMNS)}`);
}

function send(rest: Rest, verb: 'pause' | 'resume' | 'cancel' | 'retry', id: string) {
  return rest.request(`POST /v1/rollouts/{id}/${verb}`, { params: { id } });
}

async function halt(verb: 'pause' | 'cancel', id: string, options: JsonOption) {
  const rollout = await send(await Rest.connect(), verb, id);
  const state = rollout.state === 'failed' ? 'has failed' : `is ${rollout.state}`;
  new Output(options).result(rollout, `Rollout ${id} ${state}: ${describeCounts(rollout)}.`);
}

async function goOn(verb: 'resume' | 'retry', id: string, options: Following) {
  const rest = await Rest.connect();
  await follow(rest, await send(rest, verb, id), options);
}

async function rollBack(id: string, options: Following & Confirmable) {
  requireWayToConfirm(options);
  const rest = await Rest.connect();
  const { kind, hosts, finishedAt } = await readRollout(rest, id);
  const changed = hosts.filter((host) => host.changed || host.state === 'updating');
  // Otherwise the server says why there is nothing to do.
  if (kind === 'deploy' && (changed.length > 0 || !finishedAt)) {
    showBeforeAsking(options, table(changed, RETURN_COLUMNS));
    await confirm(
      options,
      finishedAt
        ? `Roll back ${count(changed.length, 'host')}?`
        : `Cancel rollout ${id}, and roll back every host that it has changed by then?`,
    );
  }
  const input = { params: { id }, body: { cancel: !finishedAt } };
  const reply = await rest.request('POST /v1/rollouts/{id}/rollback', input);
  if (reply.kind === 'rollback') return follow(rest, reply, options);
  const { rollbackId, reason = '' } = await watchRollout(rest, reply, new Output(options));
  if (!rollbackId) throw new DroverError('conflict', `Rollout ${id} has ended. ${reason}`, '');
  await follow(rest, await readRollout(rest, rollbackId, true), options);
}

function detachOption(): Option {
  return new Option('--detach', 'do not follow it');
}

function addStartOptions(command: Command): Command {
  command.option('--selector <labels>', 'only hosts with these labels', someLabels);
  return addPaceOptions(command)
    .option('--dry-run', 'only show the plan')
    .addOption(detachOption())
    .addOption(yesOption());
}

export function addRolloutCommands(program: Command): void {
  const rollout = program.command('rollout').description('deploy or restart a fleet, in batches');
  const startCommand = addCommand(rollout, 'start', 'plan, ask, then deploy: canaries first')
    .requiredOption('--release <version>', 'the release')
    .option('--replace', 'allow another family of hub, or a protocol Drover cannot relay');
  addStartOptions(startCommand)
    .addHelpText(
      'after',
      examples(
        'drover rollout start --release 1.5.0 --dry-run',
        "drover rollout start --release 1.5.0 --selector env=prod --soak 10m --check 'make test'",
      ),
    )
    .action(start);
  addStartOptions(addCommand(rollout, 'restart', 'plan, ask, then restart hubs: canaries first'))
    .addHelpText('after', examples('drover rollout restart --batch 2 --drain'))
    .action((options: StartOptions) => start({ ...options, restart: true }));

  addCommand(rollout, 'list', 'list rollouts, newest first')
    .addOption(new Option('--state <state>', 'only those in this state').choices(ROLLOUT_STATES))
    .option('--limit <n>', `how many, up to ${MAX_PAGE}`, upTo(MAX_PAGE), 50)
    .option('--cursor <cursor>', 'continue an earlier list')
    .addHelpText('after', examples('drover rollout list --state paused'))
    .action(list);
  addCommand(rollout, 'status [id]', 'show a rollout and its hosts (default: the newest)')
    .option(
      '-f, --follow',
      'follow it to its end, and fail unless it completes with no host blocked',
    )
    .addHelpText('after', examples('drover rollout status 3 --follow'))
    .action(status);

  for (const [verb, summary] of [
    ['pause', 'begin no further host until it is resumed'],
    ['cancel', 'begin no further host, and end it'],
  ] as const) {
    addCommand(rollout, `${verb} <id>`, summary)
      .addHelpText('after', examples(`drover rollout ${verb} 3`))
      .action((id: string, options: JsonOption) => halt(verb, id, options));
  }
  for (const [verb, summary] of [
    ['resume', 'go on with a paused rollout, with your rights'],
    ['retry', 'take up the hosts that failed or were not reached'],
  ] as const) {
    addCommand(rollout, `${verb} <id>`, summary)
      .addOption(detachOption())
      .addHelpText('after', examples(`drover rollout ${verb} 3`))
      .action((id: string, options: Following) => goOn(verb, id, options));
  }
  addCommand(rollout, 'rollback <id>', 'return each changed host to its own earlier release')
    .addOption(detachOption())
    .addOption(yesOption())
    .addHelpText('after', examples('drover rollout rollback 3'))
    .action(rollBack);
}

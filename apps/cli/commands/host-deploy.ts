// The commands that replace or restart a host's hub.
import { type Command, Option } from 'commander';
import type { Planned, PlanOptions } from '#api/operations';
import { readHost } from '#cli/client/hosts';
import { requestPlan, requirePlan, startOperation } from '#cli/client/operations';
import { Rest } from '#cli/client/rest';
import { alignColumns, Output } from '#cli/terminal/output';
import {
  type Confirmable,
  confirm,
  requireWayToConfirm,
  showBeforeAsking,
} from '#cli/terminal/prompt';
import { addHostChoice, oneOrMany, planMany } from './host-batch.ts';
import { followToEnd } from './operation.ts';
import { addCommand, examples, type JsonOption, yesOption } from './options.ts';

type DeployOptions = PlanOptions & Confirmable & JsonOption & { token?: string };

function describePlan({ plan, digest, warnings }: Planned): string {
  const health = plan.runningHealthy ? 'healthy' : 'not healthy';
  const facts = alignColumns([
    ['Host', plan.host],
    ['Running', plan.runningVersion ? `${plan.runningVersion} (${health})` : 'no hub answers'],
    ['Release', plan.controllerRevision],
    ['SHA-256', digest],
    ['Path', plan.targetPath],
    ['Restart', plan.restartFollows],
  ]);
  return [facts, ...warnings.map((warning) => `Warning: ${warning}`)].join('\n');
}

async function planOrFail(rest: Rest, name: string, options: DeployOptions): Promise<Planned> {
  const { version, rollback, replace } = options;
  const result = await requestPlan(rest, name, { version, rollback, replace });
  if (result.outcome !== 'planned') new Output(options).result(result);
  return requirePlan(result);
}

async function plan(name: string, options: DeployOptions) {
  const planned = await planOrFail(await Rest.connect(), name, options);
  const next = `drover host deploy ${planned.plan.host} --token=${planned.token}`;
  const text = `${describePlan(planned)}\n\nTo deploy it, within 5 minutes:\n  ${next}`;
  new Output(options).result(planned, text);
}

/** Returns the token of a plan that the operator has agreed to. */
async function agreeOnPlan(rest: Rest, name: string, options: DeployOptions): Promise<string> {
  // Checked first, because a new plan would void the token of an earlier one.
  requireWayToConfirm(options);
  if (options.token !== undefined) {
    await confirm(options, `Deploy the earlier plan to ${name}?`);
    return options.token;
  }
  const planned = await planOrFail(rest, name, options);
  showBeforeAsking(options, describePlan(planned));
  const { host, controllerRevision: version } = planned.plan;
  await confirm(
    options,
    options.rollback ? `Roll ${host} back to ${version}?` : `Deploy ${version} to ${host}?`,
  );
  return planned.token;
}

async function deploy(name: string, options: DeployOptions) {
  const rest = await Rest.connect();
  const token = await agreeOnPlan(rest, name, options);
  await followToEnd(rest, await startOperation(rest, name, 'deploy', { token }), options);
}

async function restart(name: string, options: Confirmable & JsonOption) {
  const rest = await Rest.connect();
  const { name: known, generation, incarnationId } = await readHost(rest, name);
  await confirm(options, `Restart the hub on ${known}?`);
  const operation = await startOperation(rest, name, 'restart', { generation, incarnationId });
  await followToEnd(rest, operation, options);
}

export function addHostDeployCommands(host: Command): void {
  const version = (): Option =>
    new Option('--version <version>', 'the release (default: the target release)');
  const replace = (): Option =>
    new Option('--replace', 'allow another family of hub, or a protocol Drover cannot relay');

  addHostChoice(addCommand(host, 'plan', 'show what a deploy would do, and change nothing'))
    .addOption(version())
    .addOption(replace())
    .addHelpText(
      'after',
      examples('drover host plan build-1 --version 1.5.0', 'drover host plan --selector env=prod'),
    )
    .action(oneOrMany(plan, planMany));

  addCommand(host, 'deploy <name>', 'plan, ask, then install a release and restart the hub')
    .addOption(version())
    .addOption(replace())
    .addOption(
      new Option('--token <token>', 'deploy the plan that `host plan` made').conflicts([
        'version',
        'replace',
      ]),
    )
    .addOption(yesOption())
    .addHelpText('after', examples('drover host deploy build-1 --version 1.5.0'))
    .action(deploy);

  addCommand(host, 'rollback <name>', 'return to the release that the last deploy replaced')
    .addOption(replace())
    .addOption(yesOption())
    .addHelpText('after', examples('drover host rollback build-1'))
    .action((name: string, options: DeployOptions) => deploy(name, { ...options, rollback: true }));

  addCommand(host, 'restart <name>', 'restart the hub; running turns carry on')
    .addOption(yesOption())
    .addHelpText('after', examples('drover host restart build-1 --yes'))
    .action(restart);
}

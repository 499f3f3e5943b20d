import { type Command, Option } from 'commander';
import { FLEET_KEY } from '#api/constants';
import { DroverError, invalidRequest } from '#api/error';
import type { HostChange, ImportPlan, ImportResult } from '#api/inventory';
import { Rest } from '#cli/client/rest';
import type { ReadOptions } from '#cli/inventory/read';
import { note, Output } from '#cli/terminal/output';
import { type Confirmable, confirm, showBeforeAsking } from '#cli/terminal/prompt';
import { count, safeCell } from '#cli/terminal/text';
import { HOST_WORK } from '#client/client';
import { attachHosts, failureOf, selectorOption } from './host-batch.ts';
import { addCommand, examples, type JsonOption, repeated, yesOption } from './options.ts';

interface ImportOptions extends ReadOptions, Confirmable, JsonOption {
  prune?: boolean;
  selector?: string;
  dryRun?: boolean;
  attach?: boolean;
}

const SIGNS = { add: '+', update: '~', label: '~', remove: '-' } as const;

function describeChange({ host, action, fields, detaches }: HostChange): string[] {
  const isEdit = action === 'update' || action === 'label';
  const remark = isEdit ? ' (its connections close, and it is attached again)' : ' (attached now)';
  return [
    `${SIGNS[action]} ${host}${detaches ? remark : ''}`,
    ...fields.map(({ field, from, to }) =>
      isEdit
        ? `    ${field}: ${from ?? '(none)'} -> ${to ?? '(none)'}`
        : `    ${field}: ${to ?? from}`,
    ),
  ];
}

function describePlan({ changes, unchanged, keys, warnings }: ImportPlan): string {
  const signed = (sign: string): number =>
    changes.filter(({ action }) => SIGNS[action] === sign).length;
  return [
    ...changes.flatMap(describeChange),
    ...keys.map((file) => `Uploads ${file}. Drover keeps a sealed copy.`),
    ...warnings.map((warning) => `Note: ${warning}`),
    `${signed('+')} to add, ${signed('~')} to change, ${signed('-')} to remove, ${unchanged} unchanged.`,
  ]
    .map(safeCell)
    .join('\n');
}

/** An edit leaves a host unattached, so those that were attached are attached again. */
async function finish(
  rest: Rest,
  { changes }: ImportPlan,
  result: ImportResult & { attachments?: unknown },
  options: ImportOptions,
): Promise<void> {
  const output = new Output(options);
  const added = changes.filter(({ action }) => action === 'add');
  const edited = changes.filter(({ action, detaches }) => action === 'update' && detaches);
  const hosts = [...edited, ...(options.attach ? added : [])].map(({ host }) => host);
  if (added.some(({ fields }) => fields.some(({ to }) => to === FLEET_KEY))) {
    output.say('Where Drover logs in with its own key, authorise what `drover host key` prints.');
  }
  if (added.length > 0 && !options.attach) output.say('Next: drover host attach --all');
  const attachments = hosts.length > 0 ? await attachHosts(rest, { hosts }) : [];
  result.attachments = attachments;
  const failed = attachments.filter(({ error }) => error);
  for (const outcome of failed) note(`${outcome.host}: ${failureOf(outcome)}`);
  if (hosts.length > 0) output.say(`Attached ${count(hosts.length - failed.length, 'host')}.`);
  if (result.remnants.length > 0) {
    const message = `The import is saved, but its teardown is not confirmed for ${count(result.remnants.length, 'host')}.`;
    throw new DroverError('remnant_open', message, '`drover remnant list` says why.');
  }
  if (failed.length === 0) return;
  const message = `The import is saved, but ${count(failed.length, 'host')} could not be attached.`;
  const next = 'Correct the reason given for each, then run `drover host attach`.';
  throw new DroverError('host_command_failed', message, next);
}

async function importHosts(file: string, options: ImportOptions) {
  const { prune, selector: pruneSelector } = options;
  if (pruneSelector && !prune) throw invalidRequest('--selector limits --prune, and goes with it.');
  const [rest, output] = [await Rest.connect(), new Output(options)];
  // Loaded here because it brings libraries that other commands do without.
  const { readInventory } = await import('#cli/inventory/read');
  const { hosts, ownedLabels, keys, leftOut, notes, isExcluded } = await readInventory(
    file,
    options,
  );
  const excluded = prune && options.exclude ? await rest.list('GET /v1/hosts', 'hosts') : [];
  const keep = [...new Set([...leftOut, ...excluded.map(({ name }) => name).filter(isExcluded)])];
  const request = { hosts, ownedLabels, prune, pruneSelector, keep };
  // A private key leaves this machine only once the plan has named it and is agreed to.
  const keysWith = (uploads: string[]) =>
    Object.fromEntries(
      [...keys].map(([path, pair]) => [
        path,
        uploads.includes(path) ? pair : { publicKey: pair.publicKey },
      ]),
    );

  const planned = await rest.request('POST /v1/inventory/plans', {
    ...HOST_WORK,
    body: { ...request, keys: keysWith([]) },
    isHarmless: true,
  });
  const plan = { ...planned, warnings: [...notes, ...planned.warnings] };
  if (options.dryRun || plan.changes.length === 0) {
    return output.result({ ...plan, applied: false }, describePlan(plan));
  }
  showBeforeAsking(options, describePlan(plan));
  await confirm(options, `Apply this to ${count(plan.changes.length, 'host')}?`);

  const body = { ...request, keys: keysWith(plan.keys), digest: plan.digest };
  const { remnants } = await rest.request('POST /v1/inventory/imports', { ...HOST_WORK, body });
  output.say(`Applied the changes to ${count(plan.changes.length, 'host')}.`);
  const result = { ...plan, applied: true, remnants };
  await finish(rest, plan, result, options).finally(() => output.result(result));
}

async function exportHosts(options: JsonOption & { selector?: string }) {
  const query = { selector: options.selector };
  const inventory = await (await Rest.connect()).request('GET /v1/inventory', { query });
  const { writeDroverYaml } = await import('#inventory/formats/drover-yaml');
  new Output(options).result(inventory, writeDroverYaml(inventory).trimEnd());
}

export function addHostInventoryCommands(host: Command): void {
  const format = new Option(
    '--format <format>',
    'what the file is (default: by its name or content)',
  );
  addCommand(host, 'import', 'show what a file of hosts would change, ask, then apply it all')
    .argument(
      '<file>',
      'an ssh_config, an Ansible file or directory, CSV or an export; - for stdin',
    )
    .addOption(format.choices(['ssh', 'ini', 'yaml', 'csv']))
    .option('--dry-run', 'only show the changes')
    .option('--prune', 'also remove the hosts that the file does not name')
    .addOption(selectorOption('with --prune, remove only hosts with all these labels'))
    .option('--exclude <pattern>', 'leave hosts with such names alone; may be repeated', repeated)
    .option('--no-keys', 'upload none of the key files that it names')
    .option('--passphrase-file <file>', "holds the keys' passphrase (default: ask for it)")
    .option('--attach', 'attach the hosts that are added')
    .addOption(yesOption())
    .addHelpText(
      'after',
      examples(
        "drover host import ~/.ssh/config --exclude '*github.com'",
        'drover host import inventory.ini --prune --dry-run',
        'drover host import hosts.csv --attach --yes',
      ),
    )
    .action(importHosts);

  addCommand(host, 'export', 'print the hosts as YAML that `host import` reads, without secrets')
    .addOption(selectorOption())
    .addHelpText('after', examples('drover host export > hosts.yaml'))
    .action(exportHosts);
}

// The commands that add, change and remove hosts.
import { randomUUID } from 'node:crypto';
import { type Command } from 'commander';
import { DroverError, invalidRequest } from '#api/error';
import type { HostMutation, HostView } from '#api/hosts';
import { parseLabels } from '#api/labels';
import { readHost } from '#cli/client/hosts';
import { Rest } from '#cli/client/rest';
import { note, Output } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { HOST_WORK } from '#client/client';
import { addEntryOptions, entryFields, type EntryOptions } from './host-entry.ts';
import { describeAttached } from './host-state.ts';
import { addCommand, examples, type JsonOption, repeated, yesOption } from './options.ts';

/** Makes a change apply once, and only to the host as the operator saw it. */
function guardOf(host: HostView) {
  return {
    mutationId: randomUUID(),
    expectedGeneration: host.generation,
    expectedIncarnationId: host.incarnationId,
  };
}

async function teardownFailure(
  rest: Rest,
  { host, remnantId }: HostMutation,
): Promise<DroverError> {
  // A token that may edit hosts need not be one that may read remnants.
  const remnants = await rest.list('GET /v1/remnants', 'remnants').catch(() => []);
  const reason = remnants.find(({ id }) => id === remnantId)?.reason ?? '';
  return new DroverError(
    'remnant_open',
    `The change to ${host.name} is saved, but its teardown is not confirmed. ${reason}`.trim(),
    `Drover keeps trying; \`drover remnant retry ${remnantId}\` tries now.`,
  );
}

async function showDroverKey(rest: Rest, output: Output, host: HostView): Promise<void> {
  const jumps = (host.jumps ?? []).filter((jump) => jump.usesDroverKey);
  const places = [
    ...jumps.map(({ address }) => `the jump host ${address}`),
    ...(host.usesDroverKey ? ['the host'] : []),
  ];
  if (places.length === 0) return;
  const { publicKey } = await rest.request('GET /v1/ssh-key');
  const where = places.join(' and ');
  output.say(`Drover logs in with its own key. Add this to ~/.ssh/authorized_keys on ${where}:`);
  output.say(`\n${publicKey}\n`);
}

async function add(
  name: string,
  address: string | undefined,
  options: EntryOptions & JsonOption & { label?: string[] },
) {
  const labels = options.label && parseLabels(options.label.join(','));
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const given = { ...options, address: address ?? name };
  const fields = await entryFields(rest, given, address === undefined);
  const body = {
    name,
    ...fields,
    address: fields.address ?? given.address,
    labels,
    mutationId: randomUUID(),
  };
  const added = await rest.request('POST /v1/hosts', { body });
  output.result(added, `Added ${added.host.name}.`);
  await showDroverKey(rest, output, added.host);
  output.say(`Next: drover host attach ${added.host.name}`);
}

async function showUpdate(rest: Rest, output: Output, updated: HostMutation): Promise<void> {
  const { warning, attachResult, attachError, remnantId } = updated;
  if (warning) note(warning);
  output.result(updated, attachResult && describeAttached(attachResult));
  if (attachError) throw DroverError.from(attachError);
  if (remnantId) throw await teardownFailure(rest, updated);
}

async function update(name: string, options: EntryOptions & JsonOption & { keepKeys?: boolean }) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const fields = await entryFields(rest, options);
  if (options.droverKey) fields.privateKey = '';
  if (fields.privateKey !== undefined) fields.keyPath = '';
  if (Object.values(fields).every((value) => value === undefined)) {
    throw invalidRequest('There is nothing to change.', 'See `drover host update --help`.');
  }
  const before = await readHost(rest, name);
  const body = { ...fields, ...guardOf(before), keepKeys: options.keepKeys, reattach: true };
  const updated = await rest.request('PATCH /v1/hosts/{name}', {
    ...HOST_WORK,
    params: { name },
    body,
  });
  output.say(`Updated ${before.name}.`);
  await showUpdate(rest, output, updated);
}

async function trust(name: string, hostKey: string, options: JsonOption & { jump?: string }) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const { jump } = options;
  const before = await readHost(rest, name);
  const body = { hostKey, jump, ...guardOf(before), reattach: true };
  const updated = await rest.request('POST /v1/hosts/{name}/trust', {
    ...HOST_WORK,
    params: { name },
    body,
  });
  output.say(`Pinned the key for ${jump ? `the jump host ${jump} of ` : ''}${before.name}.`);
  await showUpdate(rest, output, updated);
}

async function remove(
  name: string,
  options: Confirmable & JsonOption & { uninstall?: boolean; keepKeys?: boolean },
) {
  const { uninstall, keepKeys } = options;
  const rest = await Rest.connect();
  const host = await readHost(rest, name);
  const question = uninstall
    ? `Remove ${host.name}, stop its hub and delete what Drover installed there?`
    : `Remove ${host.name}? Its hub and sessions keep running.`;
  const keys = keepKeys ? '' : " It loses the pushed API keys and Drover's SSH key.";
  await confirm(options, question + keys);
  const query = { ...guardOf(host), uninstall, keepKeys };
  const removed = await rest.request('DELETE /v1/hosts/{name}', {
    params: { name },
    ...HOST_WORK,
    query,
  });
  new Output(options).result(removed, `Removed ${host.name}.`);
  if (removed.warning) note(removed.warning);
  if (removed.remnantId) throw await teardownFailure(rest, removed);
}

export function addHostRegistryCommands(host: Command): void {
  addEntryOptions(addCommand(host, 'add', 'register a host, without attaching it'))
    .argument('<name>', 'what Drover calls it; alone, also its alias in ~/.ssh/config')
    .argument('[address]', '[user@]host[:port], [v6]:port, ssh://… or an alias in ~/.ssh/config')
    .option('--label <key=value>', 'give it a label; may be repeated', repeated)
    .addHelpText(
      'after',
      examples(
        'drover host add myhost',
        'drover host add build-1 ci@build-1.example.com',
        'drover host add gpu 192.0.2.7:2222 --user ci --key ~/.ssh/id_ed25519 --root /srv/app',
      ),
    )
    .action(add);

  const updateCommand = addCommand(host, 'update <name>', 'change a host, and attach it again');
  addEntryOptions(updateCommand.option('--address <address>', 'where its sshd listens'))
    .option('--keep-keys', 'if this points it at another machine, leave the keys on the old one')
    .addHelpText('after', "\nOptions left out keep their value. An empty one ('') is cleared.")
    .addHelpText(
      'after',
      examples(
        'drover host update build-1 --address build-1.example.com:2222',
        'drover host update build-1 --root /srv/app --root /srv/web',
      ),
    )
    .action(update);

  addCommand(host, 'trust <name> <fingerprint>', 'accept a host key that is new or has changed')
    .option('--jump <address>', "the key is this jump host's")
    .addHelpText(
      'after',
      examples('drover host trust build-1 SHA256:q3X0m1c9Vt6JH2pYw8sLrZ4eK7uNdB5fGaT0oCiE1xM'),
    )
    .action(trust);

  addCommand(host, 'remove <name>', "forget a host, and take Drover's keys off it")
    .option('--keep-keys', "leave the pushed API keys, and Drover's line in authorized_keys")
    .option('--uninstall', 'also stop its hub and delete what Drover installed; sessions stay')
    .addOption(yesOption())
    .addHelpText('after', examples('drover host remove build-1 --uninstall'))
    .action(remove);
}

// The commands that show hosts and decide which of them Drover works with.
import type { Command } from 'commander';
import { describeCordon } from '#api/cordon-text';
import type { AttachResult, HostView } from '#api/hosts';
import { formatSelector } from '#api/labels';
import { attachHost, readHost } from '#cli/client/hosts';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { addHostChoice, attachMany, detachMany, oneOrMany } from './host-batch.ts';
import { addCommand, examples, type JsonOption } from './options.ts';

const COLUMNS: Columns<HostView> = {
  NAME: (host) => host.name,
  STATE: (host) => host.state,
  ADDRESS: addressOf,
  HUB: (host) => host.hubVersion,
  PLATFORM: platformOf,
  NOTES: notesOn,
  LABELS: (host) => formatSelector(host.labels),
};

export function addressOf({ user, address }: Pick<HostView, 'user' | 'address'>): string {
  return user ? address.replace(/^(ssh:\/\/)?/i, (scheme) => `${scheme}${user}@`) : address;
}

function platformOf({ os, arch }: { os?: string; arch?: string }): string | undefined {
  return os && `${os}/${arch}`;
}

function notesOn(host: HostView): string {
  const notes = [
    host.isDefault && 'default',
    host.cordons && 'cordoned',
    host.midAttach && 'attaching',
    host.operationId && `operation ${host.operationId}`,
    host.openRemnantId && 'open remnant',
    host.lastAttachError && 'attach failed',
  ];
  return notes.filter(Boolean).join(', ');
}

export function describeAttached(result: AttachResult): string {
  const version = result.hubVersion ?? result.serverVersion ?? 'of unknown version';
  return `Attached ${result.host}: hub ${version} on ${platformOf(result)}.`;
}

async function list(options: JsonOption & { all?: boolean; selector?: string }) {
  const query = { selector: options.selector };
  const every = await (await Rest.connect()).list('GET /v1/hosts', 'hosts', { query });
  const hosts = every.filter((host) => options.all || !host.removed);
  new Output(options).list({ hosts }, hosts, COLUMNS, 'No hosts. Add one with `drover host add`.');
}

async function status(name: string, options: JsonOption) {
  const host = await readHost(await Rest.connect(), name);
  new Output(options).details(host, {
    Name: host.name,
    State: host.state,
    Problem: host.lastAttachError,
    Cordoned: host.cordons?.map(describeCordon).join(', '),
    Default: host.isDefault,
    Labels: formatSelector(host.labels) || undefined,
    Address: addressOf(host),
    'Login key': host.usesDroverKey ? "Drover's own" : 'given for this host',
    'Host key': host.hostKey,
    'Jump hosts': host.jumps?.map(addressOf).join(', '),
    Hub: host.hubVersion,
    Platform: platformOf(host),
    Binary: host.evenerPath,
    Config: host.configPath,
    'Hub address': host.addr,
    Roots: host.roots?.join(' '),
    'Last seen': host.lastSeenAt,
    Watcher: host.watcher,
    Operation: host.operationId,
    Remnant: host.openRemnantId,
    Generation: host.generation,
  });
}

async function attach(name: string, options: JsonOption) {
  const rest = await Rest.connect();
  if (process.stderr.isTTY) note(`Attaching ${name}. Installing a hub can take minutes.`);
  const result = await attachHost(rest, name);
  new Output(options).result(result, describeAttached(result));
}

async function detach(name: string, options: JsonOption) {
  const host = await (
    await Rest.connect()
  ).request('POST /v1/hosts/{name}/detach', { params: { name } });
  new Output(options).result(host, `Detached ${host.name}. Its hub and sessions keep running.`);
}

async function defaultHost(name: string | undefined, options: JsonOption) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  if (name !== undefined) {
    const chosen = await rest.request('PUT /v1/default-host', { body: { name } });
    return output.result(chosen, `${chosen.name} is now the default host.`);
  }
  const current = await rest.request('GET /v1/default-host');
  output.result(current, current.name);
  if (!current.name) note('There is no default host. Choose one with `drover host default NAME`.');
}

async function key(options: JsonOption) {
  const sshKey = await (await Rest.connect()).request('GET /v1/ssh-key');
  new Output(options).result(sshKey, sshKey.publicKey);
}

export function addHostStateCommands(host: Command): void {
  addCommand(host, 'list', 'list the hosts')
    .option('--all', 'include removed hosts')
    .option('--selector <labels>', 'only hosts with all these labels, as in env=prod,team=ml')
    .addHelpText(
      'after',
      examples('drover host list', 'drover host list --selector env=prod,team=ml'),
    )
    .action(list);
  addCommand(host, 'status <name>', 'show one host, with the reason if it is down')
    .addHelpText('after', examples('drover host status build-1'))
    .action(status);
  addHostChoice(addCommand(host, 'attach', 'connect, installing or starting its hub if need be'))
    .addHelpText('after', '\nA hub that is already running is taken as it is.')
    .addHelpText(
      'after',
      examples('drover host attach build-1', 'drover host attach --selector env=prod'),
    )
    .action(oneOrMany(attach, attachMany));
  addHostChoice(addCommand(host, 'detach', 'disconnect, and leave its hub alone'))
    .addHelpText('after', examples('drover host detach build-1'))
    .action(oneOrMany(detach, detachMany));
  addCommand(host, 'default [name]', 'show or set the host for calls that name none')
    .addHelpText('after', examples('drover host default build-1'))
    .action(defaultHost);
  addCommand(host, 'key', "print Drover's public key, for authorized_keys")
    .addHelpText(
      'after',
      examples("drover host key | ssh ci@build-1.example.com 'cat >> .ssh/authorized_keys'"),
    )
    .action(key);
}

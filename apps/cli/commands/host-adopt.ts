import type { Command } from 'commander';
import { DroverError, explain, invalidRequest } from '#api/error';
import type { HostView } from '#api/hosts';
import { readHost } from '#cli/client/hosts';
import { Rest } from '#cli/client/rest';
import { Output } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { HOST_WORK } from '#client/client';
import { BATCH_WORK } from './host-batch.ts';
import { addressOf } from './host-state.ts';
import { addCommand, examples, type JsonOption, yesOption } from './options.ts';

const LOCKS_OUT = 'Whatever else manages';

type AdoptOptions = Confirmable & JsonOption & { all?: boolean; selector?: string };

interface Failure {
  host: string;
  code: string;
  message: string;
  /** Set if a jump host is the one at fault. */
  jump?: string;
  /** For a login with a key of its own: the command that makes it use Drover's. */
  switchKey?: string;
}

function failureOn({ name, usesDroverKey, jumps }: HostView, error: DroverError): Failure {
  const jump = jumps?.find(({ address }) => address === error.data?.jump);
  const chain = jumps?.map(({ address, user }) => `--jump ${addressOf({ address, user })}`);
  const change = jump ? chain?.join(' ') : '--drover-key';
  return {
    host: name,
    code: error.code,
    message: explain(error),
    jump: jump?.address,
    switchKey:
      (jump?.usesDroverKey ?? usesDroverKey) ? undefined : `drover host update ${name} ${change}`,
  };
}

function repairFor(refusing: Failure[], publicKey: string): string {
  const names = refusing.map(({ host, jump, switchKey }) => {
    const where = jump ? ` (its jump host ${jump})` : '';
    return `  ${host}${where}${switchKey ? `; afterwards run \`${switchKey}\`` : ''}`;
  });
  return [
    `\nThese refuse the SSH key, as they would if it was rotated after the backup was taken:`,
    ...names,
    "Restore a backup from after the rotation, or add this line to the login's ~/.ssh/authorized_keys on each:",
    `\n${publicKey}\n`,
    'Then run `drover host adopt --all` again, and `drover ssh-key rotate` to retire this key once more.',
  ].join('\n');
}

async function adoptMany(options: AdoptOptions): Promise<void> {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const listed = await rest.list('GET /v1/hosts', 'hosts', {
    query: { selector: options.selector },
  });
  const waiting = listed.filter((host) => !host.removed);
  const total = waiting.length;
  if (total > 0) await confirm(options, `Adopt ${total} hosts? ${LOCKS_OUT} them is locked out.`);

  const body = { hosts: waiting.map(({ name }) => name) };
  const { results } =
    total > 0
      ? await rest.request('POST /v1/host-adoptions', { ...BATCH_WORK, body })
      : { results: [] };
  const errors = new Map(results.map(({ host, error }) => [host, error]));
  const [adopted, failed]: [string[], Failure[]] = [[], []];
  for (const host of waiting) {
    const error = errors.get(host.name);
    const failure = error && failureOn(host, DroverError.from(error));
    if (failure) failed.push(failure);
    else adopted.push(host.name);
    const problem = failure?.code === 'host_auth_failed' ? 'refuses the SSH key' : failure?.message;
    output.say(`${host.name}: ${problem ?? 'adopted'}`);
  }
  output.result({ adopted, failed }, `Adopted ${adopted.length} of ${total} hosts.`);
  if (failed.length === 0) return;

  const refusing = failed.filter(({ code }) => code === 'host_auth_failed');
  if (refusing.length > 0) {
    output.say(repairFor(refusing, (await rest.request('GET /v1/ssh-key')).publicKey));
  }
  const message = `Not adopted: ${failed.map(({ host }) => host).join(', ')}.`;
  throw new DroverError('conflict', message, 'See to them, then run this again.');
}

async function adopt(name: string | undefined, options: AdoptOptions): Promise<void> {
  const many = options.all === true || options.selector !== undefined;
  if (many === (name !== undefined)) {
    throw invalidRequest('Give either the name of a host, or --all or --selector.');
  }
  if (name === undefined) return adoptMany(options);
  const rest = await Rest.connect();
  const { name: known } = await readHost(rest, name);
  await confirm(options, `Adopt ${known}? ${LOCKS_OUT} that machine is locked out.`);
  const host = await rest.request('POST /v1/hosts/{name}/adopt', {
    ...HOST_WORK,
    params: { name },
  });
  new Output(options).result(host, `Adopted ${host.name}.`);
}

export function addHostAdoptCommand(host: Command): void {
  addCommand(host, 'adopt [name]', 'take over a machine that another Drover or name has fenced')
    .option('--all', 'every host, as after `drover restore`')
    .option('--selector <labels>', 'every host with all these labels')
    .addOption(yesOption())
    .addHelpText('after', examples('drover host adopt build-1', 'drover host adopt --all'))
    .action(adopt);
}

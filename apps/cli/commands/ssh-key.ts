import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import { DroverError } from '#api/error';
import type { SshKeyRotation } from '#api/hosts';
import { Rest } from '#cli/client/rest';
import { whileWatching } from '#cli/terminal/exit';
import { Output } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { addCommand, examples, type JsonOption, yesOption } from './options.ts';

const POLL_MS = 300;
/** Longer than one host's job may take. */
const STALL_MINUTES = 12;
const CARRIES_ON = 'The rotation carries on. `drover ssh-key status` shows how far it is.';
const BACK_UP = 'Take a new backup now: earlier ones lack the new key, and hold the old ones.';

function describe({ finished, waiting, stuck }: SshKeyRotation): string {
  if (finished) return 'No rotation is under way.';
  const summary = `Hosts still to be moved: ${waiting + stuck.length}.`;
  return [summary, ...stuck.map(({ host, reason }) => `  ${host}: ${reason}`)].join('\n');
}

/** Returns once the rotation has finished, or every host that is left has failed. */
async function follow(rest: Rest, output: Output, first: SshKeyRotation): Promise<SshKeyRotation> {
  let [rotation, shown, changedAt] = [first, 0, performance.now()];
  while (!rotation.finished && (rotation.waiting > 0 || rotation.stuck.length === 0)) {
    if (rotation.waiting !== shown) {
      [shown, changedAt] = [rotation.waiting, performance.now()];
      if (shown > 0) output.say(`  ${shown} to go`);
    }
    if (performance.now() - changedAt > STALL_MINUTES * 60_000) {
      const next = `Check that a replica with the role "all" or "worker" is running. ${CARRIES_ON}`;
      throw new DroverError('timed_out', `No host was moved in ${STALL_MINUTES} minutes.`, next);
    }
    await delay(POLL_MS);
    rotation = await rest.request('GET /v1/ssh-key/rotation', { keepTrying: true });
  }
  return rotation;
}

async function rotate(options: Confirmable & JsonOption) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  const { finished } = await rest.request('GET /v1/ssh-key/rotation');
  await confirm(
    options,
    finished
      ? "Move every host and jump host to a new key of Drover's, and erase the uploaded keys?"
      : 'A rotation is unfinished. Try its remaining hosts again?',
  );
  const started = await rest.request('POST /v1/ssh-key/rotation');
  output.say(`Moving the fleet to this key:\n\n${started.publicKey}\n`);
  const rotation = await whileWatching(CARRIES_ON, () => follow(rest, output, started));
  if (!rotation.finished) {
    output.result(rotation, describe(rotation));
    throw new DroverError(
      'conflict',
      'The rotation is unfinished. Drover keeps the keys that those hosts accept.',
      `See to them or remove them, then run \`drover ssh-key rotate\` again. ${BACK_UP}`,
    );
  }
  output.result(rotation, 'Every host is moved, and the old and uploaded keys are erased.');
  output.say(BACK_UP);
}

async function status(options: JsonOption) {
  const rotation = await (await Rest.connect()).request('GET /v1/ssh-key/rotation');
  new Output(options).result(rotation, `${rotation.publicKey}\n${describe(rotation)}`);
}

export function addSshKeyCommands(program: Command): void {
  const sshKey = program
    .command('ssh-key')
    .description('the key that Drover logs in to hosts with');
  addCommand(sshKey, 'rotate', 'move every host to a new key, or resume doing so')
    .addOption(yesOption())
    .addHelpText('after', examples('drover ssh-key rotate'))
    .action(rotate);
  addCommand(sshKey, 'status', 'show the key, and the hosts not yet moved to it')
    .addHelpText('after', examples('drover ssh-key status'))
    .action(status);
}

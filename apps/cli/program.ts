import { Command } from 'commander';
import { refuseBlankValues } from '#cli/commands/blank-values';
import { addCompletionCommands } from '#cli/commands/completion';
import { addCredentialCommands } from '#cli/commands/credential';
import { addDoctorCommand, addHostDiagnosisCommands } from '#cli/commands/diagnosis';
import { addDriftCommand } from '#cli/commands/drift';
import { addEventCommands } from '#cli/commands/events';
import { addHostAdoptCommand } from '#cli/commands/host-adopt';
import { addHostCordonCommands } from '#cli/commands/host-cordon';
import { addHostDeployCommands } from '#cli/commands/host-deploy';
import { addHostInventoryCommands } from '#cli/commands/host-inventory';
import { addHostLabelCommand } from '#cli/commands/host-labels';
import { addHostRegistryCommands } from '#cli/commands/host-registry';
import { addHostStateCommands } from '#cli/commands/host-state';
import { addInboxCommand } from '#cli/commands/inbox';
import { addLoginCommands } from '#cli/commands/login';
import { addOperationCommands } from '#cli/commands/operation';
import { addReleaseCommands } from '#cli/commands/release';
import { addRemnantCommands } from '#cli/commands/remnant';
import { addRolloutCommands } from '#cli/commands/rollout';
import { addRpcCommand } from '#cli/commands/rpc';
import { addScheduleCommands } from '#cli/commands/schedule';
import { addServerCommands } from '#cli/commands/server';
import { addSessionCommands } from '#cli/commands/session';
import { addShareCommands } from '#cli/commands/share';
import { addSshKeyCommands } from '#cli/commands/ssh-key';
import { addStatusCommand } from '#cli/commands/status';
import { addTokenCommands } from '#cli/commands/token';
import { addUpkeepCommands } from '#cli/commands/upkeep';
import { addUsageCommands } from '#cli/commands/usage';
import { addWebhookCommands } from '#cli/commands/webhook';
import { EXIT_STATUS_HELP } from '#cli/terminal/exit';
import { safeText } from '#cli/terminal/text';
import manifest from '#package' with { type: 'json' };

const WHERE = `
Client commands reach the server at DROVER_URL with DROVER_TOKEN. They need neither after
\`drover login\`, or when \`drover serve\` runs on this machine with its private database.`;

function addHostCommands(program: Command): void {
  const host = program.command('host').description('add hosts, attach them and deploy their hubs');
  addHostRegistryCommands(host);
  addHostStateCommands(host);
  addHostLabelCommand(host);
  addHostCordonCommands(host);
  addHostInventoryCommands(host);
  addHostAdoptCommand(host);
  addHostDeployCommands(host);
  addHostDiagnosisCommands(host);
}

function addSessionAndShareCommands(program: Command): void {
  const session = program.command('session').description('run and watch sessions on the hosts');
  addSessionCommands(session);
  addShareCommands(program, session);
}

/** In the order of the help, each with the first words for which it is enough. */
const GROUPS: [names: string[], add: (program: Command) => void][] = [
  [['serve', 'demo'], addServerCommands],
  [['login', 'logout'], addLoginCommands],
  [['status'], addStatusCommand],
  [['host'], addHostCommands],
  [['release'], addReleaseCommands],
  [['operation'], addOperationCommands],
  [['rollout'], addRolloutCommands],
  [['drift'], addDriftCommand],
  [['session', 'share'], addSessionAndShareCommands],
  [['schedule'], addScheduleCommands],
  [['inbox'], addInboxCommand],
  [['usage', 'budget'], addUsageCommands],
  [['credential'], addCredentialCommands],
  [['remnant'], addRemnantCommands],
  [['ssh-key'], addSshKeyCommands],
  [['token'], addTokenCommands],
  [['events', 'trace'], addEventCommands],
  [['webhook'], addWebhookCommands],
  [['backup', 'restore', 'secret-key'], addUpkeepCommands],
  [['doctor'], addDoctorCommand],
  [['rpc'], addRpcCommand],
  // Completion reads every other command.
  [[], addCompletionCommands],
];

/** Defining every command takes a tenth of a start, so `firstWord` narrows it to one group. */
export function buildProgram(firstWord = ''): Command {
  const program = new Command('drover')
    .description(manifest.description)
    .version(manifest.version, '--version')
    // Leaves `--version V` to the subcommands that take it.
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(safeText(text)) })
    .showHelpAfterError('Add --help to see what the command takes.')
    .addHelpText('after', `${WHERE}\n${EXIT_STATUS_HELP}`)
    .hook('preAction', (_program, command) => refuseBlankValues(command))
    .exitOverride();

  const named = GROUPS.filter(([names]) => names.includes(firstWord));
  for (const [, add] of named.length > 0 ? named : GROUPS) add(program);
  return program;
}

import { Command, CommanderError } from 'commander';
import { DroverError, explain } from '#api/error';
import { addCredentialCommands } from '#cli/commands/credential';
import { addDiagnosisCommands } from '#cli/commands/diagnosis';
import { addEventCommands } from '#cli/commands/events';
import { addHostAdoptCommand } from '#cli/commands/host-adopt';
import { addHostDeployCommands } from '#cli/commands/host-deploy';
import { addHostLabelCommand } from '#cli/commands/host-labels';
import { addHostRegistryCommands } from '#cli/commands/host-registry';
import { addHostStateCommands } from '#cli/commands/host-state';
import { addOperationCommands } from '#cli/commands/operation';
import { addReleaseCommands } from '#cli/commands/release';
import { addRemnantCommands } from '#cli/commands/remnant';
import { addServerCommands } from '#cli/commands/server';
import { addSessionCommands } from '#cli/commands/session';
import { addSshKeyCommands } from '#cli/commands/ssh-key';
import { addTokenCommands } from '#cli/commands/token';
import { addWebhookCommands } from '#cli/commands/webhook';
import { addUpkeepCommands } from '#cli/commands/upkeep';
import { endOnClosedPipe, Exit, EXIT_STATUS_HELP, statusOfError } from '#cli/terminal/exit';
import { note } from '#cli/terminal/output';
import { safeText } from '#cli/terminal/text';
import manifest from '#package' with { type: 'json' };

const WHERE = `
Client commands reach the server at DROVER_URL with DROVER_TOKEN. They need neither when
\`drover serve\` runs on this machine with its private database.`;

const program = new Command('drover')
  .description(manifest.description)
  .version(manifest.version, '--version')
  // Leaves `--version V` to the subcommands that take it.
  .enablePositionalOptions()
  .configureOutput({ outputError: (text, write) => write(safeText(text)) })
  .showHelpAfterError('Add --help to see what the command takes.')
  .addHelpText('after', `${WHERE}\n${EXIT_STATUS_HELP}`)
  .exitOverride()
  .hook('preAction', (_program, command) => {
    // A server must outlive whatever reads its log.
    if (command.name() !== 'serve') endOnClosedPipe();
  });

addServerCommands(program);
const host = program.command('host').description('add hosts, attach them and deploy their hubs');
addHostRegistryCommands(host);
addHostStateCommands(host);
addHostLabelCommand(host);
addHostAdoptCommand(host);
addHostDeployCommands(host);
addReleaseCommands(program);
addOperationCommands(program);
addSessionCommands(program);
addCredentialCommands(program);
addRemnantCommands(program);
addSshKeyCommands(program);
addTokenCommands(program);
addEventCommands(program);
addWebhookCommands(program);
addUpkeepCommands(program);
addDiagnosisCommands(program, host);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has said what is wrong, or has printed the help.
    process.exitCode = error.exitCode === 0 ? 0 : Exit.usage;
  } else {
    const text = error instanceof DroverError ? `${error.message}\n${error.next}` : explain(error);
    note(`drover: ${text.trim()}`);
    process.exitCode = statusOfError(error);
  }
}

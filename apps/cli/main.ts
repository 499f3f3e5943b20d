import { CommanderError } from 'commander';
import { DroverError, explain } from '#api/error';
import { nameFields } from '#api/field-errors';
import { nameInCommand } from '#cli/commands/field-names';
import { Exit, statusOfError } from '#cli/terminal/exit';
import { note } from '#cli/terminal/output';
import { endOnClosedPipe, outliveClosedPipe } from '#cli/terminal/termination';
import { buildProgram } from './program.ts';

// Before parsing, which prints the help, the version and usage errors.
endOnClosedPipe();
const program = buildProgram(process.argv[2]);
let running = program;
program.hook('preAction', (_program, command) => {
  running = command;
  // A server must outlive whatever reads its log.
  if (command.name() === 'serve') outliveClosedPipe();
});

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    // Commander has said what is wrong, or has printed the help.
    process.exitCode = error.exitCode === 0 ? 0 : Exit.usage;
  } else {
    const nameOf = (field: string): string | undefined => nameInCommand(running, field);
    const text =
      error instanceof DroverError ? `${nameFields(error, nameOf)}\n${error.next}` : explain(error);
    note(`drover: ${text.trim()}`);
    process.exitCode = statusOfError(error);
  }
});

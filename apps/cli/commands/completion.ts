import { Argument, type Command } from 'commander';
import { candidates } from '#cli/completion/candidates';
import { SCRIPTS } from '#cli/completion/scripts';
import { Output } from '#cli/terminal/output';
import { safeCell } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption } from './options.ts';

/** The shell is frozen until the answer comes. */
const SERVER_PATIENCE_MS = 3000;

export function addCompletionCommands(program: Command): void {
  addCommand(program, 'completion', 'print a script that makes Tab complete drover commands')
    .addArgument(new Argument('<shell>', 'whose language').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      examples(
        'eval "$(drover completion bash)"   # in ~/.bashrc',
        'eval "$(drover completion zsh)"    # in ~/.zshrc',
        'drover completion fish | source    # in ~/.config/fish/config.fish',
      ),
    )
    .action((shell: keyof typeof SCRIPTS, options: JsonOption) =>
      new Output(options).result({ script: SCRIPTS[shell] }, SCRIPTS[shell]),
    );

  program.command('__complete [words...]', { hidden: true }).action(async (words: string[]) => {
    const deadline = setTimeout(() => process.exit(1), SERVER_PATIENCE_MS);
    const found = await candidates(program, words).finally(() => clearTimeout(deadline));
    process.stdout.write(found.map(([word, about]) => `${word}\t${safeCell(about)}\n`).join(''));
  });
}

import type { Command } from 'commander';

/** Each command that does something, by its full name. */
export function leavesOf(parent: Command, name = 'drover'): [string, Command][] {
  if (parent.commands.length === 0) return [[name, parent]];
  return parent.commands
    .filter((command) => !command.name().startsWith('_'))
    .flatMap((command) => leavesOf(command, `${name} ${command.name()}`));
}

export function helpOf(command: Command) {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help;
}

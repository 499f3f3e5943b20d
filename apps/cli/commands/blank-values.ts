// An unset shell variable arrives as an empty value. Treating that as "not given" would widen a change to every host,
// or use a default that nobody chose.
import type { Command } from 'commander';

/** The last words of the commands that change nothing. */
const READERS = new Set([
  'deliveries',
  'doctor',
  'drift',
  'events',
  'export',
  'history',
  'inbox',
  'list',
  'logs',
  'search',
  'show',
  'status',
  'usage',
]);

/** Free text, and the fields of a host that an empty value clears. */
const MAY_BE_BLANK = new Set([
  '--description',
  '--name',
  '--reason',
  '--addr',
  '--config-path',
  '--evener-path',
  '--jump',
  '--root',
  '--user',
]);

function hasBlank(value: unknown): boolean {
  return [value].flat().some((each) => typeof each === 'string' && each.trim() === '');
}

/** Runs before every command, so new options are covered automatically. */
export function refuseBlankValues(command: Command): void {
  if (READERS.has(command.name()) || command.name().startsWith('_')) return;
  const refuse = (what: string): never =>
    command.error(`error: ${what} is empty, as from a variable that is not set. Give it a value.`);
  for (const option of command.options) {
    const value: unknown = command.getOptionValue(option.attributeName());
    if (!MAY_BE_BLANK.has(option.long ?? '') && hasBlank(value)) refuse(`option '${option.flags}'`);
  }
  for (const [index, argument] of command.registeredArguments.entries()) {
    const isText = argument.name() === 'text';
    if (!isText && hasBlank(command.processedArgs[index])) refuse(`argument '${argument.name()}'`);
  }
}

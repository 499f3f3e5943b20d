import type { Command } from 'commander';
import { partsOfField } from '#api/field-errors';

/** Most options have the name of their field, without its unit or plural. These are the exceptions. */
const NAMED_OTHERWISE = new Map([
  ['privateKey', ['key']],
  ['passphrase', ['passphraseFile']],
  ['hostKey', ['fingerprint']],
  ['jumps.privateKey', ['jumpKey']],
  ['jumps.passphrase', ['passphraseFile']],
  ['expiresAt', ['expires']],
  ['expiresInSec', ['expires']],
  ['limit', ['cost', 'tokens']],
  ['unit', ['currency']],
  ['groupBy', ['by']],
  ['q', ['words']],
  ['requestId', ['request']],
  ['operationId', ['operation']],
  ['turnId', ['turn']],
]);

/** The option or argument of `command` that fills a field of the request. */
export function nameInCommand(command: Command, field: string): string | undefined {
  const parts = partsOfField(field);
  const [first = ''] = parts;
  const others = NAMED_OTHERWISE.get(parts.join('.')) ?? [];
  const names = [...others, first, first.replace(/(Sec|s)$/, '')];
  const options = names.flatMap((name) =>
    command.options.filter((option) => option.attributeName() === name),
  );
  const given = options.find((each) => command.getOptionValue(each.attributeName()) !== undefined);
  const argument = command.registeredArguments.find((each) => names.includes(each.name()));
  return given?.long ?? (argument ? `<${argument.name()}>` : options[0]?.long);
}

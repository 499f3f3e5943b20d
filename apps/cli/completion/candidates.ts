import type { Argument, Command, Option } from 'commander';
import type { Thread } from '#appwire/threads';
import { Rest } from '#cli/client/rest';

export type Candidate = [word: string, about: string];

/** The shell puts a candidate on the command line unquoted. */
const PLAIN_WORD = /^[\w-][\w.+~-]*$/;
const MAX_SESSIONS = 200;

async function hosts(): Promise<Candidate[]> {
  const every = await (await Rest.connect()).list('GET /v1/hosts', 'hosts');
  return every.filter(({ removed }) => !removed).map(({ name, state }) => [name, state]);
}

async function releases(): Promise<Candidate[]> {
  const every = await (await Rest.connect()).list('GET /v1/releases', 'releases');
  return every.map(({ version, family }) => [version, family]);
}

/** Names and bare ids, since a shell would break a ref at its colon. */
async function sessions(): Promise<Candidate[]> {
  const body = { method: 'thread/list', params: { limit: MAX_SESSIONS } };
  const answer = await (await Rest.connect()).request('POST /v1/rpc', { body, isHarmless: true });
  return (answer as { data: Thread[] }).data.flatMap(({ name, evener }): Candidate[] => {
    const [host = '', id = ''] = evener.ref.split(':');
    return [id, ...(typeof name === 'string' ? [name] : [])].map((word) => [word, host]);
  });
}

async function valuesOf(command: Command, slot: Argument | Option): Promise<Candidate[]> {
  if (slot.argChoices) return slot.argChoices.map((choice) => [choice, '']);
  // The argument of `add` is a new name, so there is nothing to complete.
  if (command.name() === 'add') return [];
  const isAboutHost = [command.parent, command.parent?.parent].some((up) => up?.name() === 'host');
  if (slot.name() === 'host' || (slot.name() === 'name' && isAboutHost)) return hosts();
  if (slot.name() === 'session') return sessions();
  return slot.name() === 'version' ? releases() : [];
}

async function everyCandidate(program: Command, words: string[]): Promise<Candidate[]> {
  let command = program;
  let argumentsGiven = 0;
  let awaited: Option | undefined;
  for (const word of words.slice(0, -1)) {
    const subcommand = command.commands.find((known) => known.name() === word);
    if (word === '--') return [];
    // Bash splits `--host=a` into three words.
    if (awaited) awaited = word === '=' ? awaited : undefined;
    else if (word.startsWith('-'))
      awaited = command.options.find((o) => o.required && [o.long, o.short].includes(word));
    else if (subcommand) command = subcommand;
    else if (command.commands.length === 0) argumentsGiven++;
    else if (word !== 'help') return [];
  }

  const help = command.createHelp();
  if (awaited) return valuesOf(command, awaited);
  if (words.at(-1)?.startsWith('-'))
    return help.visibleOptions(command).map(({ long = '', description }) => [long, description]);
  const argument = command.registeredArguments[argumentsGiven];
  if (argument) return valuesOf(command, argument);
  return help.visibleCommands(command).map((known) => [known.name(), known.description()]);
}

/** What the last of `words`, which follow `drover`, could become. */
export async function candidates(program: Command, words: string[]): Promise<Candidate[]> {
  const every = await everyCandidate(program, words);
  return every.filter(([word]) => word.startsWith(words.at(-1) ?? '') && PLAIN_WORD.test(word));
}

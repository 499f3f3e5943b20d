import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text as readAll } from 'node:stream/consumers';
import { split } from 'shlex';
import { describe, expect, test } from 'vitest';
import { candidates } from '#cli/completion/candidates';
import { buildProgram } from '#cli/program';
import { Exit } from '#cli/terminal/exit';
import { helpOf, leavesOf } from './commands.ts';

/** The name of the command that `words` would run. It throws where the real one would refuse them. */
function parse(words: string[]) {
  const program = buildProgram(words[0]);
  let reached: string | undefined;
  for (const [name, command] of leavesOf(program)) {
    command.configureOutput({ writeErr: () => {} }).action(() => void (reached = name));
  }
  program.parse(words, { from: 'user' });
  return reached;
}

const LEAVES = leavesOf(buildProgram());
const MANUAL = readFileSync('docs/reference/cli.md', 'utf8');

test.each(LEAVES)('%s has examples, and accepts them', (name, command) => {
  const [, examples = ''] = helpOf(command).split('\nExamples:\n');
  const calls = examples.match(new RegExp(`${name}\\b[^|<>#)\\n]*`, 'g')) ?? [];
  expect(calls).not.toEqual([]);
  for (const call of calls) {
    const words = split(call.replaceAll('$session', 'build-1:01JD8X')).slice(1);
    expect(parse(words), call).toBe(name);
  }
});

test.each(['--help', '--version', 'serve --help'])(
  'drover %s ends quietly when its reader has gone',
  async (words) => {
    const child = spawn(process.execPath, ['dist/drover.js', ...words.split(' ')]);
    child.stdout.destroy();
    expect(await Promise.all([readAll(child.stderr), once(child, 'exit')])).toEqual([
      '',
      [141, null],
    ]);
  },
);

test('the help and the manual list every exit status', () => {
  const help = helpOf(buildProgram());
  for (const status of [0, ...Object.values(Exit), 130, 141]) {
    expect(help).toMatch(new RegExp(`^  ${status} +\\w`, 'm'));
    expect(MANUAL).toMatch(new RegExp(`^\\| ${status} +\\|`, 'm'));
  }
});

test.each([
  ['ho', ['host']],
  ['_', []],
  ['host service ', ['install', 'help']],
  ['help rel', ['release']],
  ['host list --a', ['--all']],
  ['host deploy build-1 --yes --re', ['--replace']],
  ['serve --role ', ['all', 'relay', 'worker']],
  ['serve --role = w', ['worker']],
  ['completion z', ['zsh']],
  ['host add ', []],
  ['host add a b --key ', []],
  ['session send a:b -- ls --', []],
  ['nonsense ', []],
])('"drover %s" completes to %j', async (line, expected) => {
  const found = await candidates(buildProgram(), line.split(' '));
  expect(found.map(([word]) => word)).toEqual(expected);
});

describe('an empty value, as from an unset variable', () => {
  const READERS = /^drover (usage|drift|events|inbox|\w+ (list|export|search))$/;
  const WIDENING = ['--selector', '--host', '--provider', '--project', '--host-key', '--version'];
  const cases = LEAVES.filter(([name]) => !READERS.test(name)).flatMap(([name, command]) =>
    command.options
      .filter(({ long }) => WIDENING.includes(long!))
      .map(({ long }) => ({ name, flag: long!, command })),
  );

  test.each(cases)('is refused by $name $flag', ({ name, flag, command }) => {
    const needed = [
      ...command.registeredArguments.filter(({ required }) => required).map(() => 'host:id'),
      ...command.options
        .filter(({ mandatory }) => mandatory)
        .flatMap(({ long }) => [long!, 'read']),
      ...(name.includes('schedule create') ? ['--cron', '@daily'] : []),
    ];
    const words = [...name.split(' ').slice(1), ...needed, flag];
    expect(parse([...words, 'a=b'])).toBe(name);
    for (const blank of ['', ' \t']) expect(() => parse([...words, blank])).toThrow(flag);
  });

  test('is refused in place of a name, and still clears a field or filters nothing', () => {
    expect(cases.map(({ name, flag }) => `${name} ${flag}`)).toEqual(
      expect.arrayContaining(['drover host adopt --selector', 'drover webhook add --selector']),
    );
    expect(() => parse(['session', 'start', ''])).toThrow("argument 'host' is empty");
    expect(parse(['host', 'update', 'a', '--jump', ''])).toBe('drover host update');
    expect(parse(['host', 'list', '--selector', ''])).toBe('drover host list');
  });
});

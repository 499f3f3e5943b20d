import { chmod, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ensurePrograms, type ProgramName } from './programs.ts';
import { makeScratchDir } from './scratch.ts';

const redisScript = (version: string) => `echo "Redis server v=${version}"`;

/** A machine whose only commands are the shell scripts that a test puts in `bin`. */
async function bareMachine() {
  const dir = await makeScratchDir('drover-programs');
  const [bin, programs] = [join(dir, 'bin'), join(dir, 'programs')];
  vi.stubEnv('PATH', bin)
    .stubEnv('DROVER_PROGRAMS_PATH', bin)
    .stubEnv('DROVER_PROGRAMS_DIR', programs);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await rm(dir, { recursive: true, force: true });
  });
  return {
    dir,
    programs,
    async script(this: void, path: string, code: string) {
      await mkdir(dirname(join(dir, path)), { recursive: true });
      await writeFile(join(dir, path), `#!/bin/sh\nPATH=/usr/bin:/bin\n${code}\n`, { mode: 0o755 });
    },
  };
}

async function ensure(...names: ProgramName[]) {
  const said: string[] = [];
  await ensurePrograms(names, (line) => said.push(line));
  return said.join('\n');
}

test('an installed program is used without a word', async () => {
  const machine = await bareMachine();
  await machine.script('bin/valkey-server', redisScript('8.0.1'));

  expect(await ensure('redis')).toBe('');
});

test('with a program too old and no installer, it prints the one command to run', async () => {
  const machine = await bareMachine();
  await machine.script('bin/redis-server', redisScript('6.0.16'));
  await machine.script('bin/dnf', 'exit 1');

  await expect(ensure('postgres', 'redis')).rejects.toThrow(
    /Redis \(6\.2 or later\).*\n +(sudo )?dnf install postgresql-server redis$/,
  );
});

test('after micromamba fails it turns to Homebrew, and waits for its lock', async () => {
  const { dir, programs, script } = await bareMachine();
  await script('bin/micromamba', 'echo "no route to the channel" >&2; exit 1');
  await script('redis-server', redisScript('8.0.1'));
  await script(
    'bin/brew',
    `cd '${dir}'; echo "$@" >> calls
     mkdir locked && { echo "A brew process has already locked redis" >&2; exit 1; }
     cp redis-server bin/`,
  );

  const said = await ensure('redis');

  expect(said).toMatch(/^Missing: Redis[^]*no route to the channel[^]*Installing with brew/);
  expect(await readFile(join(dir, 'calls'), 'utf8')).toBe('install redis\n'.repeat(2));
  expect(await readdir(programs)).toEqual([]);
});

test('nothing is run from a programs directory that others can change', async () => {
  const { dir, programs, script } = await bareMachine();
  await script('programs/planted/bin/redis-server', `touch '${dir}/ran'; ${redisScript('8.0.1')}`);
  await script('programs/planted/.complete', '');
  await chmod(programs, 0o777);

  await expect(ensure('redis')).rejects.toThrow('DROVER_PROGRAMS_DIR');

  expect(await readdir(dir)).not.toContain('ran');
});

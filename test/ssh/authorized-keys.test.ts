import { execFileSync, spawnSync } from 'node:child_process';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import { generateKeyPair, publicKeyOf } from '#ssh/keys';

const freshKey = () => publicKeyOf(generateKeyPair('test').privateKey);
const [OLD, NEW, OTHER] = [freshKey(), freshKey(), freshKey()];
const SHELLS = ['sh', 'dash', 'bash', 'busybox sh'].filter(
  (shell) => spawnSync(`${shell} -c :`, { shell: true }).status === 0,
);

test.each(SHELLS)('under %s, steps may be repeated or come out of order', async (shell) => {
  const home = await makeScratchDir("drover ü'keys");
  onTestFinished(() => rm(home, { recursive: true }));
  const file = join(home, '.ssh/authorized_keys2');
  const scripts = ['common', 'authorized-keys'].map((name) => `libs/host-shell/scripts/${name}.sh`);
  const input = (await Promise.all(scripts.map((path) => readFile(path, 'utf8')))).join('\n');
  const after = (ACTION: string) => {
    const [program = '', ...args] = shell.split(' ');
    const env = { PATH: process.env.PATH, HOME: home, MARK: 'mark', ACTION, OLD, NEW };
    execFileSync(program, [...args, '-s'], { input, env });
    return readFile(file, 'latin1');
  };
  const others = `#${OLD}\n\\c \xe9\xff\r\ncommand="a \\" ${OLD} b" ${OTHER} ${OLD}\n`;
  const options = 'restrict,from="10.0.0.*",command="echo \\"a  b\\" %s \\n"';
  const original = `${OLD}\r\n${others}\t${options}  ${OLD} drover`;
  const added = `${NEW} drover\n${options} ${NEW} drover\n`;
  await mkdir(join(home, '.ssh'));
  await writeFile(file, original, 'latin1');

  expect(await after('remove')).toBe(original);
  expect(await after('add')).toBe(`${original}\n${added}`);
  expect(await after('add')).toBe(`${original}\n${added}`);
  expect(await after('remove')).toBe(others + added);
  expect(await after('add')).toBe(others + added);
  await writeFile(file, original, 'latin1');
  expect(await after('withdraw')).toBe(others);
  expect(await readdir(join(home, '.ssh'))).toEqual(['authorized_keys2']);
});

// A command's output reaches every kind of reader whole.
import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { appendFile, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { useBrowser } from '#test/support/console';
import { useFleet } from '#test/support/fleet';
import { DROVER } from '#test/support/replica';

const MB = 1_000_000;
const fleet = useFleet();
const browser = useBrowser();
const cli = Cli.of(fleet);
let host: SshHost;

beforeAll(async () => {
  host = await fleet.attachHost('box');
});

const sha256 = (data: Buffer | string) => createHash('sha256').update(data).digest('hex');
const numbers = (last: number) => Array.from({ length: last }, (_, n) => `${n + 1}\n`).join('');

async function ran(text: string) {
  const { ref, turnId } = await fleet.api.post('/v1/sessions', { text });
  const turn = await fleet.api.get(`/v1/sessions/${ref}/turns/${turnId}?waitSec=60`);
  return { ref, turn };
}

test('session run copies 100 MB of binary exactly, in little memory, while its hub restarts', async () => {
  const expected = createHash('sha256');
  for (let written = 0; written < 100 * MB; written += 10 * MB) {
    const bytes = randomBytes(10 * MB);
    expected.update(bytes);
    await appendFile(join(host.home, 'big'), bytes);
  }
  const env = { HOME: fleet.dir, DROVER_URL: fleet.live[0]!.url, DROVER_TOKEN: fleet.token };
  const args = ['--max-old-space-size=64', DROVER, 'session', 'run', 'box', '--', 'cat', 'big'];
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const closed = once(child, 'close');
  const residentMb = () =>
    Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))![1]) / 1000;

  const received = createHash('sha256');
  const memory: number[] = [];
  let bytes = 0;
  for await (const chunk of child.stdout) {
    received.update(chunk);
    bytes += chunk.length;
    if (memory.length === 0 && bytes > 30 * MB) {
      memory.push(residentMb());
      await fleet.api.finished(await fleet.api.post('/v1/hosts/box/restart', {}));
    } else if (memory.length === 1 && bytes > 98 * MB) memory.push(residentMb());
  }
  expect((await closed)[0]).toBe(0);
  expect(received.digest('hex')).toBe(expected.digest('hex'));
  // Holding the 68 MB between the two samples would take at least that much.
  expect(memory[1]! - memory[0]!).toBeLessThan(50);
});

test('a burst of identical lines arrives whole, live and afterwards', async () => {
  const ref = (await cli.ok('session', 'start')).trim();
  const command = 'yes the very same line | head -n 50000';
  const lines = 'the very same line\n'.repeat(50_000);
  expect(sha256(await cli.ok('session', 'send', ref, command))).toBe(sha256(lines));
  await cli.ok('session', 'stop', ref);
  const tail = await cli.ok('session', 'tail', ref, '--no-follow');
  expect(sha256(tail)).toBe(sha256(`> ${command}\n${lines}`));
  expect(sha256((await fleet.api.get(`/v1/sessions/${ref}`)).turns[0].output)).toBe(sha256(lines));

  const directory = join(host.home, '.local/state/evener/sessions', ref.split(':')[1]!);
  await rm(join(directory, 'output'), { recursive: true });
  expect(await cli.run('session', 'tail', ref, '--no-follow')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`${lines.length} bytes of output could not be read`),
  });
});

test('the REST turn has the last 8 MiB and counts the rest, and exports have it all', async () => {
  const whole = numbers(1_300_000);
  const { ref, turn } = await ran('seq 1300000');
  expect(turn.outputOmittedBytes).toBe(whole.length - 8 * 1024 * 1024);
  const tail = `[earlier output not shown]\n${whole.slice(turn.outputOmittedBytes)}`;
  expect(sha256(turn.output)).toBe(sha256(tail));

  const exported = await cli.json('session', 'export', ref);
  expect(sha256(exported.turns[0].items[1].output)).toBe(sha256(whole));
  const markdown = await cli.ok('session', 'export', ref);
  expect(markdown.includes(whole.replace(/^(?=\d)/gm, '    '))).toBe(true);
});

test('an export and the console give the exact bytes of binary output', async () => {
  const bytes = randomBytes(1.5 * MB);
  await writeFile(join(host.home, 'small'), bytes);
  const { ref } = await ran('cat small');
  const [, item] = (await cli.json('session', 'export', ref)).turns[0].items;
  expect(sha256(Buffer.from(item.outputBase64, 'base64'))).toBe(sha256(bytes));

  const { url } = await fleet.api.post(`/v1/sessions/${ref}/shares`, {});
  const page = await browser.open(fleet.api, `/sessions/${ref}`);
  for (const address of [page.url(), url]) {
    await page.goto(address);
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: 'Download all output (1.4 MiB)' }).click(),
    ]);
    expect(sha256(await readFile(await download.path()))).toBe(sha256(bytes));
  }
});

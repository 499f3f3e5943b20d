import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { mutation, says, test } from '#test/hub/fixture';

test('a disk that fills ends the turn, is named, and loses no output (needs root)', async ({
  host,
}) => {
  const sessions = join(host.stateRoot, 'sessions');
  mkdirSync(sessions, { recursive: true });
  execFileSync('mount', ['-n', '-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', sessions]);
  try {
    const ballast = join(sessions, '.ballast');
    execFileSync('dd', ['if=/dev/zero', `of=${ballast}`, 'bs=1M', 'count=2', 'status=none']);
    await host.start();
    const client = await host.dial();
    const thread = await host.startThread(client, 'yes');
    const item = await client.outcome(thread);
    const named = { message: expect.stringContaining("The host's disk is full") };
    expect(await client.lastTurn(thread)).toMatchObject({ status: 'failed', error: named });
    const printed = await client.wholeOutput(thread, item);
    expect(printed.length).toBeGreaterThan(1 << 20);
    expect(printed.equals(Buffer.alloc(printed.length, 'y\n'))).toBe(true);

    const next = { ...mutation(thread), input: says('true') };
    expect(await client.refusal('turn/start', next)).toMatchObject(named);
    expect(await client.refusal('thread/start', { cwd: host.home })).toMatchObject(named);

    rmSync(ballast);
    expect((await client.run(thread, 'echo again')).output).toBe('again\n');
    const [first] = (await client.read(thread)).thread.turns!;
    expect(first).toMatchObject({ status: 'failed', error: named });
  } finally {
    execFileSync('umount', ['-n', '-l', sessions]);
  }
});

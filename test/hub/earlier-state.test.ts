import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hubAnswers } from '#test/fixtures/hub-answers';
import { keptFixtures } from '#test/fixtures/kept';
import { test } from './fixture.ts';

for (const [version, dir] of keptFixtures('hub-state')) {
  test(`the state that hub ${version} left opens whole, and its sessions go on`, async ({
    host,
  }) => {
    cpSync(join(dir, 'hub-state'), host.stateRoot, { recursive: true });
    const answers = JSON.parse(readFileSync(join(dir, 'hub-answers.json'), 'utf8'));
    await host.start();
    const client = await host.dial();
    expect(await hubAnswers(client)).toMatchObject(answers);

    const named = (name: string) => answers.threads.find((thread: any) => thread.name === name);
    const { receipt } = await client.send(named('worked'), 'echo "héllo ✓"', 'first-turn');
    expect(receipt).toMatchObject({ disposition: 'replayed', turnId: 'turn_m1' });
    expect(await client.run(named('worked'), 'echo "${ANTHROPIC_API_KEY#a-}"')).toMatchObject({
      turnId: 'turn_m4',
      output: 'made-up-key\n',
    });

    const stopped = named('stopped with a queue');
    await client.call('thread/resume', { ref: stopped.evener.ref });
    const lastOutput = async () => (await client.lastTurn(stopped))?.items?.at(-1)?.output;
    await expect.poll(lastOutput).toBe('queued\n');
  });
}

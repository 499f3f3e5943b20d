import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from './fixture.ts';

const CONDITIONAL_SET = 'evener/auth/apiKey/conditionalSet';

test('a stored key reaches new sessions and nothing else', async ({ host, client }) => {
  const bystander = await host.dial();
  const key = { provider: 'anthropic', value: 'sk-test-secret' };
  const replies = [
    await client.call('evener/auth/apiKey/set', key),
    await client.call('evener/auth/list'),
    await client.call('evener/instance/list'),
  ];
  expect(replies[2].instances).toMatchObject([
    { name: 'anthropic', activeSource: 'store' },
    { name: 'google', activeSource: 'none' },
    { name: 'openai' },
    { name: 'openrouter' },
  ]);
  await expect
    .poll(() => bystander.paramsOf('evener/auth/updated'))
    .toEqual([{ provider: 'anthropic', activeSource: 'store' }]);
  expect(statSync(join(host.stateRoot, 'api-keys.json')).mode & 0o777).toBe(0o600);

  const seenByNewSession = async () =>
    (await client.outcome(await host.startThread(client, 'echo "[${ANTHROPIC_API_KEY#sk-}]"')))
      .output;
  expect(await seenByNewSession()).toBe('[test-secret]\n');
  expect(JSON.stringify(replies) + host.log).not.toContain(key.value);
  expect(host.pidsUsing(key.value)).toEqual([]);

  await client.call('evener/auth/apiKey/clear', { provider: 'anthropic' });
  expect(await seenByNewSession()).toBe('[]\n');
});

test('conditionalSet writes only what its caller has seen', async ({ host }) => {
  host.env.OPENROUTER_API_KEY = 'from-the-environment';
  await host.start();
  const client = await host.bridge();
  const key = { provider: 'openai', value: 'sk-one' };
  const { configRevision } = await client.call('evener/auth/status', { provider: 'openai' });
  const first = { ...key, expectedSource: 'none', expectedRevision: configRevision };

  const added = await client.call(CONDITIONAL_SET, first);
  expect(added).toMatchObject({ action: 'added', status: { activeSource: 'store' } });
  for (const stale of [{ expectedRevision: configRevision }, { expectedSource: 'none' }]) {
    expect((await client.refusal(CONDITIONAL_SET, { ...key, ...stale })).code).toBe(-32013);
  }
  const expectedRevision = added.status.configRevision;
  const updated = await client.call(CONDITIONAL_SET, { ...key, expectedRevision });
  expect(updated.action).toBe('updated');
  expect(updated.status.configRevision).not.toBe(expectedRevision);

  for (const provider of ['openrouter', 'unknown']) {
    expect((await client.call(CONDITIONAL_SET, { ...key, provider })).action).toBe('skipped');
  }
  for (const value of [' ', '$(cat key)', 'two\nlines']) {
    expect((await client.refusal(CONDITIONAL_SET, { ...key, value })).code).toBe(-32602);
  }
  expect(client.paramsOf('evener/auth/updated')).toHaveLength(2);
});

test('a damaged key file is named, not quoted or overwritten', async ({ host, client }) => {
  writeFileSync(join(host.stateRoot, 'api-keys.json'), 'sk-pasted-in');
  const refusal = await client.refusal(CONDITIONAL_SET, { provider: 'openai', value: 'sk-new' });
  expect(refusal).toMatchObject({
    code: -32013,
    message: expect.stringContaining('api-keys.json'),
  });
  expect(refusal.message).not.toContain('sk-pasted-in');
  expect(host.readState('api-keys.json')).toBe('sk-pasted-in');
});

// The keys and the mode that an agent is started with. The scripted agent stands in for each.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import type { Thread } from '#appwire/threads';
import { agentTable, script } from '#test/support/scripted-agent';
import { endedTurn, report } from './agent-fixture.ts';
import { type Client, type Host, isRunning, test } from './fixture.ts';

/** The keys here are too short to be masked, so an agent can say which it has. */
const setKey = (client: Client, provider: string, value: string) =>
  client.call('evener/auth/apiKey/set', { provider, value });

const keysIn = (env: Record<string, string>) =>
  Object.entries(env)
    .flatMap(([name, value]) => (name.endsWith('_API_KEY') ? value : []))
    .sort();

async function start(host: Host, client: Client, harness: string, settings = '', also = '') {
  host.configure(agentTable(harness, host.home, ['resume', 'modes', also]) + settings);
  return (await client.call('thread/start', { cwd: host.home, harness })).thread as Thread;
}

function put(host: Host, name: string, content: string) {
  const path = join(host.home, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

test("each agent gets its own providers' keys, and the mode in which it asks", async ({ host }) => {
  host.env.OPENROUTER_API_KEY = 'r';
  await host.start();
  const client = await host.dial();
  for (const name of ['anthropic', 'google', 'openai']) await setKey(client, name, name[0]!);
  const rules = '{"edit":"ask","bash":"ask"}';
  for (const [harness, settings, keys, mode, permission] of [
    ['claude', '', 'a', 'default'],
    ['codex', '', 'o', 'read-only'],
    ['gemini', '', 'g', 'default'],
    ['qwen', '', 'o', 'default'],
    ['opencode', '', 'agor', 'auto', rules],
    ['mine', 'providers = ["google", "openrouter"]', 'gr', 'auto'],
  ] as const) {
    const seen = await report(client, await start(host, client, harness, settings));
    const got = [harness, keysIn(seen.env).join(''), seen.mode, seen.env.OPENCODE_PERMISSION];
    expect(got).toEqual([harness, keys, mode, permission]);
  }
});

test("the host's own choice of mode stands, and an agent that will not ask is stopped", async ({
  host,
  client,
}) => {
  put(host, '.claude/settings.json', '{"permissions": {"defaultMode": "acceptEdits"}}');
  expect((await report(client, await start(host, client, 'claude'))).mode).toBe('auto');
  put(host, '.config/opencode/opencode.jsonc', '// Mine\n{"permission": {"edit": "allow"},}');
  const { env } = await report(client, await start(host, client, 'opencode'));
  expect(env.OPENCODE_PERMISSION).toBe('{"bash":"ask"}');
  expect(env.OPENCODE_CONFIG_CONTENT).toBe('{"experimental":{"continue_loop_on_deny":true}}');
  await expect(start(host, client, 'qwen', '', 'stubborn')).rejects.toThrow(
    'did not take the mode "default"',
  );
});

test('a live agent takes up a changed key before its next turn, with its context and mode', async ({
  host,
  client,
}) => {
  await setKey(client, 'anthropic', 'first');
  const thread = await start(host, client, 'claude');
  await client.send(thread, script({ waitFor: 'go' }));
  await setKey(client, 'anthropic', 'second');
  host.release('go');
  expect((await endedTurn(client, thread)).status).toBe('completed');
  const second = await report(client, thread);
  expect(second).toMatchObject({
    env: { ANTHROPIC_API_KEY: 'second' },
    prompts: 2,
    mode: 'default',
  });

  await setKey(client, 'anthropic', 'second');
  await setKey(client, 'openai', 'other');
  expect((await report(client, thread)).pid).toBe(second.pid);

  await client.call('evener/auth/apiKey/clear', { provider: 'anthropic' });
  await expect.poll(() => isRunning(second.pid)).toBe(false);
  expect(keysIn((await report(client, thread)).env)).toEqual([]);
});

test("Codex's copies of a key go with the key, and the user's own login stays", async ({
  host,
  client,
}) => {
  await setKey(client, 'openai', 'sk-first');
  const login = put(host, '.codex/auth.json', '{"OPENAI_API_KEY": "sk-first"}');
  const snapshot = put(host, '.codex/shell_snapshots/a.sh', 'export OPENAI_API_KEY=sk-first');
  const other = put(host, '.codex/shell_snapshots/b.sh', 'export EDITOR=vi');
  await setKey(client, 'openai', 'sk-second');
  expect([login, snapshot, other].map((path) => existsSync(path))).toEqual([false, false, true]);

  writeFileSync(login, '{"OPENAI_API_KEY": "sk-mine"}');
  await client.call('evener/auth/apiKey/clear', { provider: 'openai' });
  expect(readFileSync(login, 'utf8')).toContain('sk-mine');
});

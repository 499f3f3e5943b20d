import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { pruneClientSettings } from '#navigation/client-settings';
import { openDatabase } from '#store/database';
import { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 2, release: null });
const [KEYS, DISPLAY] = ['evener/settings/keybindings', 'evener/settings/transcriptDisplay'];
const CONFLICT = { code: -32013, info: 'conflict' };

const advanced = {
  roundTimings: false,
  tokenCounts: false,
  estimatedCost: false,
  systemEvents: false,
  promptEvents: false,
  hookExits: 'none',
};
const display = (content: object) => ({ version: 1, content, advanced });
const preset = (level: string) => display({ kind: 'preset', level });
const custom = { toolIntent: true, toolCalls: false, reasoning: true, expandByDefault: false };
const keys = (chord: string | null) => ({ version: 1, rules: [{ action: 'palette.open', chord }] });

/** A socket on each replica. Without a selector given, they have settings of their own. */
async function clients(selector = `team=${randomUUID()}`, scopes = ['read', 'sessions:write']) {
  const { token } = await fleet.api.withToken(scopes, { selector });
  const sockets = await Promise.all(fleet.live.map(({ url }) => Rpc.connect(url, token)));
  onTestFinished(() => sockets.forEach(({ client }) => client.close()));
  return sockets as [Rpc, Rpc];
}

test('the handshake offers both kinds of setting, and each has its default', async () => {
  const initialize = { method: 'initialize', params: { protocolVersion: 'evener-appwire-v7' } };
  expect((await fleet.api.post('/v1/rpc', initialize)).features).toMatchObject({
    keybindingsSettings: true,
    transcriptDisplaySettings: true,
  });
  const [rpc] = await clients();
  expect(await rpc.call(`${KEYS}/get`)).toEqual({ version: 1, revision: 0, rules: [] });
  expect(await rpc.call(`${DISPLAY}/get`)).toEqual({
    desktop: { revision: 0, config: preset('tools') },
    mobile: { revision: 0, config: preset('intent') },
  });
});

test('a change of keybindings takes the next revision, and is announced once on each replica', async () => {
  const [one, two] = await clients();
  const patch = (expectedRevision: number, chord: string | null) => ({
    expectedRevision,
    config: keys(chord),
  });
  const first = await one.call(`${KEYS}/patch`, patch(0, 'Mod+K'));
  expect(first).toEqual({ ...keys('Mod+K'), revision: 1 });
  for (const rpc of [one, two])
    await expect.poll(() => rpc.received(`${KEYS}/changed`)).toEqual([first]);
  expect(await two.call(`${KEYS}/patch`, patch(1, 'Mod+K'))).toEqual(first);
  const stale = await two.refusal(`${KEYS}/patch`, patch(0, 'Mod+P'));
  expect([stale, stale.current]).toEqual([expect.objectContaining(CONFLICT), first]);

  const unbound = await two.call(`${KEYS}/patch`, patch(1, null));
  expect(await one.call(`${KEYS}/get`)).toEqual({ ...keys(null), revision: 2 });
  for (const rpc of [one, two])
    await expect.poll(() => rpc.received(`${KEYS}/changed`)).toEqual([first, unbound]);
  const { events } = await fleet.api.get('/v1/events?type=preferences.changed&order=desc');
  expect(events.slice(0, 2).map(({ data }: any) => data.revision)).toEqual([2, 1]);
});

test('each layout has its own revision, and of two patches at once one wins', async () => {
  const [one, two] = await clients();
  const config = display({ kind: 'custom', custom: { ...custom, thinkingOpenByDefault: true } });
  const patch = { layout: 'mobile', expectedRevision: 0, config };
  const changed = { layout: 'mobile', revision: 1, config };
  expect(await one.call(`${DISPLAY}/patch`, patch)).toEqual(changed);
  await expect.poll(() => two.received(`${DISPLAY}/changed`)).toEqual([changed]);
  const { layout, current, ...stale } = await two.refusal(`${DISPLAY}/patch`, patch);
  expect(stale).toMatchObject(CONFLICT);
  expect([layout, current]).toEqual(['mobile', { revision: 1, config }]);

  const desktop = (rpc: Rpc, level: string) =>
    rpc.call(`${DISPLAY}/patch`, { ...patch, layout: 'desktop', config: preset(level) });
  const raced = await Promise.allSettled([desktop(one, 'chat'), desktop(two, 'full')]);
  const won = raced.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  expect(won).toHaveLength(1);
  expect(await two.call(`${DISPLAY}/get`)).toEqual({
    desktop: { revision: 1, config: won[0].config },
    mobile: current,
  });
});

test('a patch with an unknown, missing or mixed part changes nothing', async () => {
  const [rpc] = await clients();
  const rule = (only: object) => ({ version: 1, rules: [only] });
  const wrong = [
    ...[
      ...[' ', '', 'a\0', '\ud800', 'x'.repeat(257)].map(keys),
      rule({ action: 'a' }),
      rule({ action: ' ', chord: 'b' }),
      rule({ action: 'a', chord: 'b', when: 'c' }),
      { version: 2, rules: [] },
      { version: 1, rules: null },
      { version: 1, rules: Array(1001).fill({ action: 'a', chord: 'b' }) },
    ].map((config) => [KEYS, { config }] as const),
    ...[
      preset('everything'),
      display({ kind: 'preset' }),
      display({ kind: 'custom', level: 'chat', custom }),
      display({ kind: 'custom', custom: { toolIntent: true } }),
      { ...preset('chat'), advanced: { ...advanced, hookExits: undefined } },
      { ...preset('chat'), theme: 'dark' },
    ].map((config) => [DISPLAY, { layout: 'mobile', config }] as const),
    [DISPLAY, { layout: 'keybindings', config: preset('chat') }],
    [KEYS, { config: keys('a'), expectedRevision: undefined }],
    [KEYS, { config: keys('a'), force: true }],
  ] as const;
  for (const [family, params] of wrong) {
    const refusal = await rpc.refusal(`${family}/patch`, { expectedRevision: 0, ...params });
    expect(refusal.info, JSON.stringify(params).slice(0, 200)).toBe('invalidParams');
  }
  expect((await rpc.call(`${KEYS}/get`)).revision).toBe(0);
  expect((await rpc.call(`${DISPLAY}/get`)).mobile.revision).toBe(0);
});

test("a selector's settings are forgotten with its last token", async () => {
  for (const selector of ['life=short', 'life=long']) {
    const [rpc] = await clients(selector);
    await rpc.call(`${KEYS}/patch`, { expectedRevision: 0, config: keys('K') });
  }
  await fleet.sql(`delete from tokens where selector ->> 'life' = 'short'`);
  const db = openDatabase(fleet.postgres.url);
  await pruneClientSettings(db).finally(() => db.destroy());
  const kept = await fleet.sql(`select selector from client_settings where selector ? 'life'`);
  expect(kept).toEqual([{ selector: { life: 'long' } }]);
});

test('tokens share settings when their selectors are equal, even while Redis is away', async () => {
  const [writer] = await clients('a=1,b=2');
  const [, reader] = await clients('b=2,a=1', ['read']);
  const [, whole] = await clients('*');
  await fleet.redis.stop();
  const patch = (chord: string) => ({ expectedRevision: 0, config: keys(chord) });
  expect((await reader.refusal(`${KEYS}/patch`, patch('R'))).droverCode).toBe('forbidden');
  const limited = await writer.call(`${KEYS}/patch`, patch('L'));
  await expect.poll(() => reader.received(`${KEYS}/changed`)).toEqual([limited]);
  const fleetWide = await whole.call(`${KEYS}/patch`, patch('W'));
  await expect.poll(() => whole.received(`${KEYS}/changed`)).toEqual([fleetWide]);
  expect(await reader.call(`${KEYS}/get`)).toEqual(limited);
  expect(reader.received(`${KEYS}/changed`)).toEqual([limited]);
});

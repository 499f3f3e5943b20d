import { beforeAll, expect, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet();
const cli = Cli.of(fleet);

beforeAll(async () => {
  await fleet.addHost('good', { labels: { env: 'prod' } });
  await fleet.addHost('other', { labels: { env: 'dev' } });
  // Drover's own key is not authorised there.
  await fleet.addHost('locked', { labels: { env: 'prod' }, keyPath: undefined });
});

async function failing(...args: string[]) {
  const { status, stdout } = await cli.run(...args, '--selector', 'env=prod');
  expect(status).toBe(1);
  return stdout
    .trimEnd()
    .split('\n')
    .map((line) => line.split('\t'));
}

test('attach, plan and push give each match its result, and leave other hosts alone', async () => {
  expect(await failing('host', 'attach')).toEqual([
    ['good', 'attached', '1.0.0', ''],
    ['locked', 'failed', '', expect.stringContaining('refused')],
  ]);

  await fleet.addRelease('2.0.0');
  const [planned, unplanned] = await failing('host', 'plan', '--version', '2.0.0');
  expect(planned?.slice(0, 5)).toEqual(['good', 'planned', '1.0.0', '2.0.0', 'yes']);
  expect(unplanned?.slice(0, 2)).toEqual(['locked', 'failed']);

  await fleet.api.ok('PUT', '/v1/credentials/openai', { value: 'sk-test' });
  expect((await failing('credential', 'push')).map((row) => row.slice(0, 3))).toEqual([
    ['good', 'openai', 'added'],
    ['locked', 'openai', 'failed'],
  ]);
  expect(await fleet.events('other')).toEqual(['host.added']);
});

test("a plan's token is not kept for a replay", async () => {
  const key = { 'idempotency-key': 'plans' };
  const { body } = await fleet.api.send('POST', '/v1/host-plans', { hosts: ['good'] }, key);
  const { token } = body.results[0].result;
  expect(token).toHaveLength(32);
  const replay = await fleet.api.send('POST', '/v1/host-plans', { hosts: ['good'] }, key);
  expect(replay.body).toEqual({});
});

test("a selector reaches no further than the token's own", async () => {
  const limited = await fleet.api.withToken(['admin'], { selector: 'env=dev' });
  const { results } = await limited.post('/v1/host-detachments', { selector: '*' });
  expect(results).toMatchObject([{ host: 'other', result: { state: 'detached' } }]);
  for (const route of [
    'host-attachments',
    'host-plans',
    'host-cordons',
    'host-uncordons',
    'host-drains',
    'host-adoptions',
    'credential-pushes',
  ]) {
    for (const body of [{ selector: 'env=prod' }, { hosts: ['other', 'good'] }]) {
      expect((await limited.send('POST', `/v1/${route}`, body)).body.code).toBe('host_not_found');
    }
  }
});

test('no choice, two choices and an empty selector are refused', async () => {
  for (const args of [[], ['good', '--all'], ['--selector', '']]) {
    expect((await cli.run('host', 'attach', ...args)).status).toBe(2);
  }
  expect((await fleet.api.send('POST', '/v1/host-attachments', {})).status).toBe(400);
});

test('no route takes an empty selector for a change to every host', async () => {
  const changes = (selector: string): [string, string, object][] => [
    ...['host-attachments', 'host-detachments', 'host-plans', 'credential-pushes', 'sessions'].map(
      (route): [string, string, object] => ['POST', route, { selector }],
    ),
    ['POST', 'tokens', { name: 'wide', scopes: ['read'], selector }],
    ['POST', 'webhooks', { url: 'http://127.0.0.1:1/', selector }],
    ['PUT', 'budgets/wide', { period: 'day', limit: 1, unit: 'USD', selector }],
    ['POST', 'rollouts/plan', { release: '1.0.0', selector }],
    ['POST', 'inventory/plans', { hosts: [], prune: true, pruneSelector: selector }],
    ...[
      { push: { selector } },
      { restart: { selector } },
      { prompt: { text: 'true', selector } },
      { rollout: { release: '1.0.0', selector } },
    ].map((action): [string, string, object] => ['POST', 'schedules', { cron: '@daily', action }]),
  ];
  for (const [method, route, body] of [...changes(''), ...changes(' ')]) {
    const { status, body: problem } = await fleet.api.send(method, `/v1/${route}`, body);
    expect([status, problem.detail], route).toEqual([
      400,
      expect.stringContaining('elector is empty'),
    ]);
  }
  const { hosts } = await fleet.api.get('/v1/hosts');
  for (const selector of ['', '*']) {
    expect((await fleet.api.get(`/v1/hosts?selector=${selector}`)).hosts).toHaveLength(
      hosts.length,
    );
  }
});

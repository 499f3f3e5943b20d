import { expect, test } from 'vitest';
import { useFleet } from '#test/support/fleet';
import { isSignedWith, Receiver } from '#test/support/receiver';
import { Cli } from './command.ts';

const fleet = useFleet({ env: { DROVER_WEBHOOK_ALLOW: '127.0.0.1' } });
const cli = Cli.of(fleet);
const parsed = (text: string) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

test('events shows the newest, oldest first, and trace follows one to its request', async () => {
  for (const name of ['one', 'two', 'three']) await fleet.addHost(name);

  const rows = await cli.rows('events', '--type', 'host.*', '--limit', '2');

  expect(rows.map((row) => row.slice(1, 3))).toEqual([
    ['host.added', 'two'],
    ['host.added', 'three'],
  ]);
  expect((await cli.rows('trace', rows[0]![4]!))[0]!.slice(1, 3)).toEqual(['host.added', 'two']);
  const { events } = await fleet.api.get('/v1/events');
  expect(parsed(await cli.ok('events', '--since', '1h', '--json'))).toEqual(events);
  expect(await cli.refusal('events', '--since', 'yesterday')).toContain('2h (ago)');
});

test('events pages through a long log, and keeps its text from the terminal', async () => {
  const { resumeCursor } = await fleet.api.get('/v1/events');
  await fleet.sql(
    `insert into events (type, actor, data) select 'release.added', $1, $2 from generate_series(1, 1001)`,
    ['a\u001b[2J\tb', { version: '\u009b2J' }],
  );

  const rows = await cli.rows('events', '--cursor', resumeCursor);

  expect(rows.map((row) => row.length)).toEqual(Array(1001).fill(6));
  expect(rows.flat().join('')).not.toMatch(/\p{Cc}/u);
});

test('events --follow prints each event once across a restart, and ends with its token', async () => {
  const reader = await fleet.api.withToken(['read']);
  const following = cli
    .with({ DROVER_TOKEN: reader.token })
    .start('events', '--follow', '--type', 'host.added', '-n', '1', '--json');
  await following.shows('"three"');
  await fleet.addHost('four');
  await following.shows('"four"');

  const first = fleet.live[0]!;
  await first.kill();
  await fleet.sql(
    `insert into events (type, host, actor, data) values ('host.added', 'five', 'x', '{}')`,
  );
  await fleet.startReplica({ DROVER_LISTEN: new URL(first.url).host });
  await following.shows('"five"');
  await fleet.api.ok('DELETE', `/v1/tokens/${reader.id}`);

  const { status, stdout, stderr } = await following.ended;
  expect(parsed(stdout).map(({ host }) => host)).toEqual(['three', 'four', 'five']);
  expect(status).not.toBe(0);
  expect(stderr).toMatch(/drover: .*token/);
});

test('a webhook is added, tried, repaired and removed', async () => {
  const receiver = await Receiver.start(500);
  const added = await cli.rows('webhook', 'add', receiver.url, '--type', 'token.*,host.added');
  const { ID: id, Secret: secret } = Object.fromEntries(added);

  expect(await cli.run('webhook', 'ping', id)).toMatchObject({
    status: 1,
    stdout: 'The endpoint answered 500.\n',
  });
  expect(isSignedWith(secret, receiver.received[0]!)).toBe(true);
  const [failed] = await cli.rows('webhook', 'deliveries', id, '--state', 'failed');
  receiver.answer = 204;
  const rotated = await cli.json('webhook', 'rotate', id, '--overlap', '0');
  await cli.ok('webhook', 'redeliver', id, failed![0]!);
  expect(isSignedWith(rotated.secret, await receiver.nth(2))).toBe(true);
  expect(await cli.json('webhook', 'redeliver', id)).toEqual({ queued: 0 });

  await cli.ok('webhook', 'update', id, '--description', 'for CI');
  await cli.ok('webhook', 'take-over', id);
  await cli.ok('webhook', 'pause', id);
  expect(await cli.rows('webhook', 'list')).toEqual([
    [id, receiver.url, 'paused', 'token.*,host.added', '', '0', 'for CI'],
  ]);
  expect(await cli.json('webhook', 'resume', id)).toMatchObject({ paused: false });
  expect(await cli.refusal('webhook', 'remove', id)).toContain('--yes');
  await cli.ok('webhook', 'remove', id, '--yes');
  expect(await fleet.api.get('/v1/webhooks')).toEqual({ webhooks: [] });
});

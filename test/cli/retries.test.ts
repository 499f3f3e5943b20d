import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { ERRORS, type ErrorCode } from '#api/error';
import { makeScratchDir } from '#embedded/scratch';
import { Cli } from './command.ts';
import { stranger } from './stranger.ts';

const dir = await makeScratchDir('drover-cli');
afterAll(() => rm(dir, { recursive: true, force: true }));

type Answer = (response: ServerResponse) => void;

const json = (body: object) => (response: ServerResponse) => response.end(JSON.stringify(body));
const hangUp: Answer = (response) => response.destroy();
const bare = (status: number, retryAfter: string) => (response: ServerResponse) =>
  response.writeHead(status, { 'retry-after': retryAfter }).end('<h1>Slow down</h1>');
const problem =
  (code: ErrorCode, headers = {}) =>
  (response: ServerResponse) =>
    json({ code, detail: 'The cause.', next: 'The next step.', requestId: 'r-1' })(
      response.writeHead(ERRORS[code].status, headers),
    );

/** A server that gives these answers in turn, and a command pointed at it. */
async function answering(...answers: Answer[]) {
  const seen: { url?: string; key?: unknown; body: string; at: number }[] = [];
  const { server, url } = await stranger((request, response) => {
    void text(request).then((body) => {
      seen.push({
        url: request.url,
        key: request.headers['idempotency-key'],
        body,
        at: Date.now(),
      });
      answers[seen.length - 1]!(response);
    });
  });
  return { seen, server, cli: new Cli(() => ({ HOME: dir, DROVER_URL: url })) };
}

test('every attempt at a write carries the same key, and the next write another', async () => {
  const done = json({ version: '2' });
  const away = [hangUp, bare(502, ''), problem('store_unavailable')];
  const { cli, seen } = await answering(...away, problem('request_in_progress'), done, done);
  await cli.ok('release', 'use', '2');
  await cli.ok('release', 'use', '2');
  const keys = seen.map(({ key }) => key);
  expect(keys[0]).toMatch(/^[\da-f]{32}$/);
  expect(keys.map((key) => key === keys[0])).toEqual([true, true, true, true, true, false]);
});

test('an upload that is told to wait does so, and is sent again whole', async () => {
  const file = join(dir, 'hub');
  await writeFile(file, 'the hub');
  const limited = problem('too_many_requests', { 'retry-after': '1' });
  const { cli, seen } = await answering(limited, json({ version: '2' }));
  await cli.ok('release', 'add', file, '--version', '2');
  expect(seen.map(({ body }) => body)).toEqual(['the hub', 'the hub']);
  expect(seen[1]!.at - seen[0]!.at).toBeGreaterThanOrEqual(990);
});

test("a proxy's 429 counts too, and too long a wait is left to the caller", async () => {
  const inAnHour = new Date(Date.now() + 3_600_000).toUTCString();
  const { cli, seen } = await answering(bare(429, '1'), bare(429, inAnHour), bare(429, '900'));
  const { status, stderr } = await cli.run('host', 'list');
  expect([status, seen.length]).toEqual([5, 2]);
  expect(stderr).toMatch(/Try again in 3[56]\d\d s/);
  expect(await cli.run('session', 'list')).toMatchObject({
    status: 5,
    stderr: expect.stringContaining('Try again in 900 s'),
  });
});

test('a write whose answer was lost stays in doubt when its repeat is turned away', async () => {
  const { cli } = await answering(hangUp, bare(429, '900'));
  const { status, stderr } = await cli.run('release', 'use', '2');
  expect(status).toBe(6);
  expect(stderr).toContain('may have taken effect');
});

test('losing sight of work that has begun does not invite a repeat', async () => {
  const running = { id: '7', kind: 'restart', state: 'running', progress: [], progressTotal: 0 };
  const { cli } = await answering(json({ name: 'box' }), json(running), bare(429, '900'));
  const { status, stderr } = await cli.run('host', 'restart', 'box', '--yes');
  expect(status).toBe(6);
  expect(stderr).toContain('check before you repeat it');
});

test('a list follows its cursors to the end', async () => {
  const page = (provider: string, nextCursor?: string) =>
    json({ credentials: [{ provider }], nextCursor });
  const { cli, seen } = await answering(page('a', 'x&y'), page('b', 'z'), page('c'));
  expect(await cli.json('credential', 'list')).toEqual({
    credentials: [{ provider: 'a' }, { provider: 'b' }, { provider: 'c' }],
  });
  expect(seen.map(({ url }) => url?.split('?')[1])).toEqual([
    undefined,
    'cursor=x%26y',
    'cursor=z',
  ]);
});

test('the exit status tells the kinds of failure apart', async () => {
  const statuses = {
    conflict: 1,
    unauthenticated: 3,
    forbidden: 3,
    not_found: 4,
    outcome_unknown: 6,
    timed_out: 6,
  };
  const codes = Object.keys(statuses) as ErrorCode[];
  const { cli, server } = await answering(...codes.map((code) => problem(code)));
  const statusOf = async (...args: string[]) => (await cli.run(...args)).status;
  for (const [code, status] of Object.entries(statuses)) {
    expect(await statusOf('release', 'use', '2'), code).toBe(status);
  }
  expect(await statusOf('release', 'use')).toBe(2);
  await once(server.close(), 'close');
  expect(await statusOf('release', 'use', '2')).toBe(5);
});

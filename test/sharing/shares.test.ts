import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { ROUTES } from '#relay/routes';
import { CATALOG } from '#relay/shapes';
import { Cli } from '#test/cli/command';
import { Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { gate, hubError, ScriptedHub } from '#test/support/scripted-hub';
import { serveHistory } from './history.ts';

const fleet = useFleet({ replicas: 2, release: null, env: { DROVER_FAILED_LOGIN_LIMIT: '0' } });
const cli = Cli.of(fleet);
let beta: ScriptedHub;

const png = Buffer.from('89504e470d0a1a0a0000000d', 'hex');
const sha = createHash('sha256').update(png).digest('hex');
const said = (count: number, text = (index: number) => `line ${index}`) =>
  Array.from({ length: count }, (_, index) => ({
    turnId: `turn_${Math.floor(index / 7)}`,
    type: 'agentMessage',
    text: text(index),
  }));

beforeAll(async () => {
  beta = await ScriptedHub.attach(fleet, 'beta');
});
beforeEach(() => {
  beta.reset();
  serveHistory(beta, said(100));
  beta.on('evener/session/image', () => ({ data: png.toString('base64') }));
});

/** Made on one replica, and used on the other. */
async function share(creator = fleet.api, body: object = {}, ref = 'beta:s1') {
  const made = await creator.post(`/v1/sessions/${ref}/shares`, body);
  const holder = new Rest(fleet.live[1]!.url, made.secret);
  const get = (path: string, headers: object = {}) =>
    fetch(holder.url + path, {
      headers: { authorization: `Bearer ${made.secret}`, ...headers },
      redirect: 'manual',
    });
  const connect = async () => {
    const rpc = await Rpc.connect(holder.url, made.secret);
    onTestFinished(() => rpc.client.close());
    return rpc;
  };
  return { ...made, holder, get, connect };
}

describe('a share link', () => {
  test('reads, pages and follows its session, and hears nothing else', async () => {
    const link = await share(fleet.api, { name: 'private note' });
    expect(link.url).toBe(`${fleet.api.url}/share#${link.secret}`);
    const { id, createdAt, expiresAt } = link;
    const self = await link.holder.get('/v1/shares/self');
    expect(self).toEqual({ id, ref: 'beta:s1', state: 'active', createdAt, expiresAt });

    const [rpc, member] = [await link.connect(), await fleet.rpc(fleet.live[1])];
    const read = await rpc.call('thread/read', {
      ref: self.ref,
      includeTurns: true,
      subscribe: true,
    });
    const older = await rpc.call('thread/turns/list', { ref: self.ref, cursor: read.olderCursor });
    expect(read.thread.turns.at(-1).items.at(-1).text).toBe('line 99');
    expect(older.data.at(-1).items.at(-1).text).toBe('line 59');

    await member.call('thread/read', { ref: 'beta:s2', subscribe: true });
    beta.notify('local:s2', 'overlay/delta', { delta: 'theirs' });
    beta.tellWatcher('{"method":"evener/plugin/updated","params":{}}');
    await member.call('evener/auth/apiKey/set', { provider: 'openai', value: 'sk-test' });
    for (const method of ['overlay/delta', 'evener/host/notification', 'evener/auth/updated'])
      await expect.poll(() => member.received(method)).not.toEqual([]);
    beta.notify('local:s1', 'overlay/delta', { delta: 'ours' });
    await expect.poll(() => rpc.received('overlay/delta')).toMatchObject([{ delta: 'ours' }]);
    expect(rpc.notifications).toHaveLength(1);
  });

  test('cannot steer a read to another session, however it is named', async () => {
    const rpc = await (await share()).connect();
    const others = ['beta:s2', 'local:s1', 'beta:S1', ['beta:s1'], '', undefined];
    for (const method of ['thread/read', 'thread/turns/list', 'thread/unsubscribe']) {
      for (const ref of others) {
        const refusal = await rpc.refusal(method, { ref, threadId: 's2', cursor: 'before-9' });
        expect(refusal.droverCode).toBe('forbidden');
      }
    }
    expect((await rpc.refusal('thread/read', { ref: 'beta:s1', REF: 'beta:s2' })).droverCode).toBe(
      'forbidden',
    );
    beta.reset();
    const aside = { threadId: 's2', THREADID: 's2', sessionId: 's2', identity: { ref: 'beta:s2' } };
    await rpc.call('thread/read', { ref: 'beta:s1', includeDiagnostics: true, ...aside });
    expect(beta.calls('thread/read').map(({ params }) => params)).toEqual([
      { ref: 'local:s1', includeDiagnostics: false },
    ]);
  });

  test('is refused by every other method and route', async () => {
    const link = await share();
    const rpc = await link.connect();
    const reads = [
      'thread/read',
      'thread/turns/list',
      'thread/unsubscribe',
      'drover/output/read',
      'initialize',
      'ping',
    ];
    const methods = new Set([...ROUTES.keys(), ...Object.keys(CATALOG.methods), 'made/up']);
    expect(methods.size).toBeGreaterThan(130);
    for (const method of [...methods].filter((name) => !reads.includes(name))) {
      const refusal = await rpc.refusal(method, { ref: 'beta:s1', sessionId: 's1' });
      expect(refusal.droverCode, method).toBe('forbidden');
    }

    const { paths } = await fleet.api.get('/openapi.json');
    const guarded = Object.entries<any>(paths).flatMap(([path, operations]) =>
      Object.entries<any>(operations)
        .filter(([, operation]) => operation['x-scope'])
        .map(([method]) => [method.toUpperCase(), path] as const),
    );
    const hidden = ['/metrics', '/doc/file?session=beta:s1&path=a&format=raw'];
    expect(guarded.length).toBeGreaterThan(40);
    const admitted = [];
    for (const [method, path] of [...guarded, ...hidden.map((path) => ['GET', path] as const)]) {
      const filled = path.replace('{ref}', 'beta:s1').replace(/\{\w+\}/g, 'self');
      const { status } = await link.holder.send(method, filled, method === 'GET' ? undefined : {});
      if (status !== 403) admitted.push(`${method} ${path}`);
    }
    expect(admitted.sort()).toEqual(['GET /v1/sessions/{ref}/export', 'GET /v1/shares/{id}']);
    expect((await link.get('/v1/sessions/beta:s2/export')).status).toBe(403);
    expect((await link.get(`/v1/shares/${(await share()).id}`)).status).toBe(403);
  });

  test("in a signed-in browser neither takes the cookie's place nor gains its rights", async () => {
    const link = await share();
    const signedIn = await fetch(`${link.holder.url}/auth/${fleet.token}`, { redirect: 'manual' });
    const cookie = signedIn.headers.getSetCookie()[0]!.split(';')[0]!;
    for (const [path, status] of [
      [`/auth/${link.secret}`, 401],
      [`/v1/shares/self?token=${link.secret}`, 401],
      ['/v1/shares/self', 200],
      ['/v1/hosts', 403],
    ] as const) {
      const response = await link.get(path, { cookie });
      expect([path, response.status, response.headers.getSetCookie()]).toEqual([path, status, []]);
    }

    const socket = new WebSocket(`${link.holder.url}/rpc`, ['drover-share', link.secret], {
      headers: { cookie, origin: link.holder.url },
    });
    onTestFinished(() => socket.terminate());
    await once(socket, 'open');
    const ask = async (method: string, params: object) => {
      socket.send(JSON.stringify({ id: 1, method, params }));
      return JSON.parse(String((await once(socket, 'message'))[0]));
    };
    const { result } = await ask('initialize', { protocolVersion: 'evener-appwire-v7' });
    expect(Object.keys(result)).toEqual(['serverInfo', 'protocolVersion', 'sourceId', 'features']);
    expect(Object.keys(result.features)).toHaveLength(12);
    expect((await ask('thread/list', {})).error.data.droverCode).toBe('forbidden');
  });

  test('is stored as a hash, where an older release does not look for tokens', async () => {
    const { secret, id } = await share();
    const hash = createHash('sha256').update(secret).digest();
    expect(await fleet.sql('select id from shares where hash = $1', [hash])).toEqual([{ id }]);
    expect(await fleet.sql('select from tokens where $1 in (hash, old_hash)', [hash])).toEqual([]);
    const stored = await fleet.sql(
      'select s::text from shares s union select e::text from events e',
    );
    expect(JSON.stringify(stored)).not.toContain(secret);
  });

  test('fetches the images of its transcript, and no other file', async () => {
    const shown = (path: string, session = 's1') => ({
      turnId: 'turn_0',
      type: 'commandExecution',
      outputImages: [{ url: `/doc/image?session=${session}&path=${encodeURIComponent(path)}` }],
    });
    const items = [shown('old plot.png'), shown('theirs.png', 's2'), ...said(100)];
    serveHistory(beta, items);
    const { get } = await share();
    const statusOf = async (path: string, ref = 'beta:s1') =>
      (await get(`/doc/image?session=${ref}&path=${path}`)).status;

    const image = await get(`/s/beta:s1/images/${sha}`);
    expect(Buffer.from(await image.arrayBuffer())).toEqual(png);
    expect(image.headers.get('cache-control')).toBe('private, no-cache');
    expect((await get(`/s/beta:s2/images/${sha}`)).status).toBe(403);
    expect(await statusOf('old%20plot.png')).toBe(200);
    for (const path of ['private.png', 'theirs.png', 'new.png'])
      expect(await statusOf(path), path).toBe(403);
    expect(await statusOf('theirs.png', 'beta:s2')).toBe(403);
    items.push(shown('new.png'));
    expect(await statusOf('new.png')).toBe(200);
    expect(beta.calls('thread/turns/list')).toHaveLength(2);
    const asked = beta.calls('evener/session/image').map(({ params }) => params.path);
    expect(asked).toEqual([undefined, 'old plot.png', 'new.png']);
  });

  const label = (labels: object) => fleet.api.ok('PUT', '/v1/hosts/beta/labels', { labels });
  test.for([
    ['it is revoked', 'revoked', (id) => fleet.api.ok('DELETE', `/v1/shares/${id}`)],
    ['its creator is revoked', 'revoked', (_, by) => fleet.api.ok('DELETE', `/v1/tokens/${by}`)],
    ["its host leaves its creator's selector", 'lapsed', () => label({ env: 'prod' })],
    [
      'it expires',
      'expired',
      (id) => fleet.sql('update shares set expires_at = now() where id = $1', [id]),
    ],
  ] as [string, string, (id: string, by: string) => Promise<unknown>][])(
    'ends on another replica when %s',
    async ([, state, end]) => {
      await label({ env: 'dev' });
      const creator = await fleet.api.withToken(['read', 'sessions:write'], {
        selector: 'env=dev',
      });
      const link = await share(creator);
      const rpc = await link.connect();
      await end(link.id, creator.id);
      expect((await link.get('/v1/shares/self')).status).toBe(401);
      expect((await link.get(`/s/beta:s1/images/${sha}`)).status).toBe(401);
      expect(String(await rpc.client.closed)).toContain('1008');
      await expect(link.connect()).rejects.toThrow('401');
      expect((await fleet.api.get(`/v1/shares/${link.id}`)).state).toBe(state);
    },
  );

  test('does not open a later host of the same name', async () => {
    await ScriptedHub.attach(fleet, 'gamma');
    const link = await share(fleet.api, {}, 'gamma:s1');
    await fleet.api.ok('DELETE', '/v1/hosts/gamma');
    await fleet.api.post('/v1/hosts', { name: 'gamma', address: '127.0.0.1:1' });
    expect((await link.holder.send('GET', '/v1/shares/self')).body.detail).toContain('lapsed');
  });

  test("is made within its creator's rights, once, and managed by its family alone", async () => {
    const creator = await fleet.api.withToken(['read', 'sessions:write'], { expiresInSec: 600 });
    const stranger = await fleet.api.withToken(['read', 'sessions:write']);
    const link = await share(creator);
    expect(link.expiresAt).toBe((await creator.get('/v1/tokens/self')).expiresAt);
    expect((await creator.get('/v1/shares')).shares).toMatchObject([{ id: link.id }]);
    expect((await stranger.get('/v1/shares')).shares).toEqual([]);
    expect((await stranger.send('DELETE', `/v1/shares/${link.id}`)).status).toBe(404);

    const make = (by: Rest, ref = 'beta:s1', headers = {}) =>
      by.send('POST', `/v1/sessions/${ref}/shares`, {}, headers);
    expect((await make(await fleet.api.withToken(['sessions:write']))).status).toBe(403);
    expect((await make(await fleet.api.withToken(['admin'], { selector: 'a=b' }))).status).toBe(
      404,
    );
    expect((await make(creator, 'beta:missing')).status).toBe(404);
    const key = { 'idempotency-key': 'once' };
    const { secret, url, ...first } = (await make(stranger, 'beta:s1', key)).body;
    expect(url).toContain(secret);
    expect((await make(stranger, 'beta:s1', key)).body).toEqual(first);

    await fleet.sql(
      `insert into shares (id, hash, owner_id, host, incarnation_id, session_id, expires_at)
      select gen_random_uuid(), sha256(n::text::bytea), owner_id, host, incarnation_id, session_id, expires_at
      from shares, generate_series(1, 999) n where id = $1`,
      [link.id],
    );
    const child = await creator.withToken(['read', 'sessions:write']);
    expect((await make(child)).body.detail).toContain('holds 1000 share links');
    await creator.ok('DELETE', `/v1/shares/${link.id}`);
    expect((await make(child)).status).toBe(201);
  });

  test('is made, exported without a login, listed and revoked from the command line', async () => {
    const url = (await cli.ok('session', 'share', 'beta:cli', '--expires', '2h')).trim();
    const guest = cli.with({ DROVER_URL: undefined, DROVER_TOKEN: undefined });
    expect(await guest.ok('session', 'export', url)).toMatch(/^# beta:cli\n.*line 0\n.*line 99\n/s);
    const [[id = '', ...row] = []] = await cli.rows('share', 'list', 'beta:cli');
    expect(row.slice(0, 2)).toEqual(['beta:cli', 'active']);
    await cli.ok('share', 'revoke', id);
    expect(await guest.run('session', 'export', url)).toMatchObject({ status: 3, stdout: '' });
    expect((await fleet.events('beta')).slice(-2)).toEqual(['share.created', 'share.revoked']);
  });
});

describe('an export', () => {
  const PATH = '/v1/sessions/beta:s1/export';

  test.for([0, 41, 300])('of %i items has each once and in order', async (count) => {
    const items = said(count, (index) => `${index} ${'é'.repeat(20_000)}`);
    serveHistory(beta, items);
    const { session, turns } = await fleet.api.get(PATH);
    expect(session.ref).toBe('beta:s1');
    expect(turns.map(({ id }: any) => id)).toEqual([...new Set(items.map(({ turnId }) => turnId))]);
    expect(turns.flatMap((turn: any) => turn.items)).toEqual(
      items.map((item, index) => ({ id: `item_${index}`, ...item })),
    );
    // Of the seven older pages of 300, five fit in memory and two are read again.
    expect(beta.calls('thread/turns/list')).toHaveLength({ 0: 0, 41: 1, 300: 9 }[count]!);
  });

  test('that fails part-way leaves the earlier file, and says so', async () => {
    const file = join(fleet.dir, 'export.json');
    await cli.ok('session', 'export', 'beta:s1', '-o', file);
    beta.on('thread/turns/list', () => {
      throw hubError(-32602, 'transcriptItemCursorStale');
    });
    const failed = await cli.run('session', 'export', 'beta:s1', '-o', file);
    expect(failed).toMatchObject({ status: 5, stderr: expect.stringContaining('cut short') });
    expect(JSON.parse(await readFile(file, 'utf8')).turns).toHaveLength(15);
    expect((await readdir(fleet.dir)).filter((name) => name.includes('partial'))).toEqual([]);
  });

  test('that Ctrl-C ends leaves no part of its file', async () => {
    const { open, opened } = gate();
    onTestFinished(open);
    beta.on('thread/turns/list', () => opened.then(() => ({ data: [] })));
    const left = async () => (await readdir(fleet.dir)).filter((name) => name.startsWith('cut.md'));
    const running = cli.start('session', 'export', 'beta:s1', '-o', join(fleet.dir, 'cut.md'));
    await expect.poll(left).toHaveLength(1);
    running.child.kill('SIGINT');
    expect((await running.ended).status).toBe(130);
    expect(await left()).toEqual([]);
  });

  test('ends when a host pages in a circle', async () => {
    beta.on('thread/turns/list', () => ({ data: [], nextCursor: 'again' }));
    await expect(fleet.api.get(PATH)).rejects.toThrow('terminated');
  });

  test('is cut when its link is revoked', async () => {
    const { open, opened } = gate();
    onTestFinished(open);
    beta.on('thread/turns/list', () => opened.then(() => ({ data: [] })));
    const link = await share();
    const response = await link.get('/v1/sessions/shared/export');
    expect(response.status).toBe(200);
    await fleet.api.ok('DELETE', `/v1/shares/${link.id}`);
    await expect(response.text()).rejects.toThrow('terminated');
  });
});

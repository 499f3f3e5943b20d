import pg from 'pg';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { AUDIENCES } from '#relay/audiences';
import { ROUTES } from '#relay/routes';
import { CATALOG } from '#relay/shapes';
import { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { ANSWERED, hubError, ScriptedHub, threadOf } from '#test/support/scripted-hub';
import { AS_HUB, asClient, sample } from './samples.ts';
import { tokenWith, Wire } from './wire.ts';

const fleet = useFleet({ ownPostgres: true });
/** `alpha` is the default host. */
let alpha: ScriptedHub;
let beta: ScriptedHub;
let rpc: Rpc;

beforeAll(async () => {
  alpha = await ScriptedHub.attach(fleet, 'alpha');
  beta = await ScriptedHub.attach(fleet, 'beta');
  await fleet.api.ok('PUT', '/v1/target-release', { version: '1.0.0' });
  rpc = await fleet.rpc();
});
beforeEach(() => [alpha, beta].forEach((hub) => hub.reset()));

const routedTo = (to: string) =>
  [...ROUTES].filter(([, route]) => route.to === to).map(([name]) => name);

async function clientWith(scopes: string[], selector?: object) {
  const client = await Rpc.connect(fleet.live[0]!.url, await tokenWith(fleet, scopes, selector));
  onTestFinished(() => client.client.close());
  return client;
}

describe('methods', () => {
  test("the bundled hub's own methods go to the host of their session", async () => {
    beta.on('drover/approval/read', ({ params }) => params);
    beta.on('drover/output/read', ({ params }) => ({ data: '', totalBytes: 0, asked: params.ref }));
    const request = { ref: 'beta:s1', escalationId: 'e1' };
    expect(await rpc.call('drover/approval/read', request)).toEqual(request);
    expect(beta.calls('drover/approval/read')).toMatchObject([{ params: { ref: 'local:s1' } }]);
    const page = await rpc.call('drover/output/read', { ref: 'beta:s1', outputId: 'o', offset: 0 });
    expect(page.asked).toBe('local:s1');
  });

  const published = (to: string) => routedTo(to).filter((method) => method in CATALOG.methods);
  test.each(published('ref'))('%s goes to the host of its session', async (method) => {
    const { params, result } = CATALOG.methods[method]!;
    const [sent, wanted] = [sample(params, asClient('beta')), sample(params, AS_HUB)];
    if ('source' in sent) [sent.source, wanted.source] = ['beta', undefined];
    if ('sessionId' in sent) [sent.sessionId, wanted.sessionId] = ['beta:s1', 's1'];
    if ('subscribe' in sent)
      [sent.subscribe, wanted.subscribe, wanted.replaceSubscription] = [false, false, undefined];
    beta.on(method, () => sample(result[0]!, AS_HUB));

    const navigation = {
      generation_id: rpc.handshake.navigation.generationId,
      targets: expect.any(Array),
    };
    expect(await rpc.call(method, sent)).toEqual(
      sample(result[0]!, { ...asClient('beta'), navigation }),
    );
    expect(beta.calls(method).map((call) => call.params)).toContainEqual(wanted);
    expect(alpha.calls(method)).toEqual([]);
  });

  test.each(published('default'))('%s goes to the default host as it is', async (method) => {
    const { params, result } = CATALOG.methods[method]!;
    alpha.on(method, () => sample(result[0]!, AS_HUB));
    expect(await rpc.call(method, sample(params, AS_HUB))).toEqual(sample(result[0]!, AS_HUB));
    expect(alpha.calls(method)).toMatchObject([{ params: sample(params, AS_HUB) }]);
  });

  test('`local` and bare ids mean the default host, whichever that is now', async () => {
    const refOf = async (params: object) =>
      (await rpc.call('thread/read', params)).thread.evener.ref;
    expect(await refOf({ threadId: 'x' })).toBe('alpha:x');
    await fleet.api.ok('PUT', '/v1/default-host', { name: 'beta' });
    expect(await refOf({ ref: 'local:x' })).toBe('beta:x');
    await fleet.api.ok('PUT', '/v1/default-host', { name: 'alpha' });
    expect(await refOf({ ref: 'local:x' })).toBe('alpha:x');
  });

  test('an ordinary call asks nothing of Postgres', async () => {
    alpha.on('goal/set', () => ({ started: true }));
    alpha.on('model/list', () => ({ data: [] }));
    await rpc.call('model/list');
    const blocker = new pg.Client(fleet.postgres.url);
    await blocker.connect();
    onTestFinished(() => blocker.end());
    await blocker.query('begin; lock table hosts, installation, tokens, sessions');
    const waiting = 'select from pg_locks where not granted and pid <> pg_backend_pid()';
    await expect.poll(async () => (await fleet.sql(waiting)).length).toBeGreaterThan(0);

    const calls = {
      'goal/set': { ref: 'local:s1' },
      'thread/read': { ref: 'alpha:s1' },
      'model/list': {},
    };
    // Sooner than a query gives up, after which a call would go ahead with what it knows.
    for (const [method, params] of Object.entries(calls))
      await rpc.client.request(method, params, 8000);
    expect(alpha.calls('goal/set')).toHaveLength(1);
  });

  test('every known method refuses params that are not an object', async () => {
    for (const method of ROUTES.keys()) {
      for (const params of [[], 'text', 7]) {
        expect([method, await rpc.refusal(method, params)]).toMatchObject([
          method,
          { code: -32602, info: 'invalidParams' },
        ]);
      }
    }
    expect(await rpc.refusal('evener/daemon/status', [])).toMatchObject({ code: -32601 });
  });

  test('of the methods that Drover answers, none is unavailable but by design', async () => {
    const unavailable = [];
    for (const method of routedTo('drover')) {
      const outcome = await rpc.call(method).catch((error) => error);
      expect([method, outcome.code]).not.toEqual([method, -32601]);
      if (outcome.data?.evenerErrorInfo === 'actionUnavailable') unavailable.push(method);
    }
    // No hub updates itself, and Drover is no host.
    expect(unavailable).toEqual([
      'evener/upgrade',
      'evener/update/apply',
      'evener/hub/restart',
      'evener/host/running',
    ]);
    for (const method of unavailable) {
      expect(await rpc.refusal(method)).toMatchObject({ code: -32014, info: 'actionUnavailable' });
      expect(alpha.calls(method)).toEqual([]);
    }
    expect((await rpc.refusal('evener/upgrade')).message).toContain('drover host deploy');
    expect(await rpc.call('evener/update/check')).toMatchObject({
      latestTag: '1.0.0',
      applicable: false,
    });
  });

  test('a token reaches only what its scopes and its selector allow', async () => {
    const [reader, stranger] = await Promise.all([
      clientWith(['read']),
      clientWith(['admin'], { team: 'other' }),
    ]);
    for (const [method, { scope }] of ROUTES) {
      if (scope === 'read') continue;
      expect(await reader.refusal(method, { ref: 'beta:s1' })).toMatchObject({
        droverCode: 'forbidden',
      });
    }
    expect(await stranger.refusal('thread/read', { ref: 'beta:s1' })).toMatchObject({
      droverCode: 'host_not_found',
    });
    expect(await stranger.refusal('model/list')).toMatchObject({ info: 'actionUnavailable' });
    expect(await stranger.call('evener/daemon/list')).toMatchObject({ daemons: [] });
    expect(beta.calls('evener/daemon/list')).toEqual([]);
  });

  test('activity and daemons are gathered from every host, less forged rows and failing hosts', async () => {
    for (const hub of [alpha, beta]) {
      const refs = ['local:b', 'beta:forged', 'local:a'];
      hub.on('evener/activity/read', ({ params }) => ({
        sessions: (params.refs ?? refs).map((ref: string) => ({ ref })),
      }));
      hub.on('evener/daemon/list', () => ({
        defaultTimeoutMillis: hub.name.length,
        daemons: refs.map((ref) => ({ identity: { ref } })),
      }));
    }
    const all = ['alpha:a', 'alpha:b', 'beta:a', 'beta:b'];
    // Polled, because a host whose bridge is slow to open is left out.
    await expect
      .poll(() => rpc.call('evener/activity/read'))
      .toEqual({ sessions: all.map((ref) => ({ ref })) });
    await expect
      .poll(() => rpc.call('evener/daemon/list'))
      .toEqual({ defaultTimeoutMillis: 5, daemons: all.map((ref) => ({ identity: { ref } })) });
    expect(
      await rpc.call('evener/activity/read', { refs: ['beta:z', 'local:y', 'gone:x'] }),
    ).toEqual({
      sessions: [{ ref: 'alpha:y' }, { ref: 'beta:z' }],
    });
    expect(
      await rpc.refusal('evener/activity/read', { refs: Array(501).fill('beta:z') }),
    ).toMatchObject({ code: -32602 });

    alpha.on('evener/activity/read', () => ANSWERED);
    expect(await rpc.call('evener/activity/read')).toEqual({
      sessions: [{ ref: 'beta:a' }, { ref: 'beta:b' }],
    });
  });

  test('a deleted project leaves the list by the time the call is answered', async () => {
    const listed = async () =>
      (await rpc.call('thread/list', { searchTerm: 'doomed' })).data.length;
    const saved = { status: { type: 'notLoaded' } };
    beta.on('thread/list', () => ({ data: [threadOf('local:doomed', saved)] }));
    beta.on('thread/fork', () => ({ thread: threadOf('local:doomed', saved) }));
    beta.on('thread/read', () => Promise.reject(hubError(-32602, 'resourceNotFound')));
    await rpc.call('thread/fork', { ref: 'beta:s1' });
    expect(await listed()).toBe(1);
    beta.on('thread/list', () => ({ data: [] }));
    beta.on('evener/project/delete', () => ({ deleted: ['doomed'], skipped: [] }));
    await rpc.call('evener/project/delete', { key: 'p', source: 'beta' });
    expect(await listed()).toBe(0);
  });
});

describe('methods of newer hubs', () => {
  const echo = (hub: ScriptedHub, method: string) =>
    hub.on(method, ({ params }) => ({ on: hub.name, got: JSON.stringify(params) }));
  const got = (on: string, params: object) => ({ on, got: JSON.stringify(params) });
  const eventsOf = async (method: string) =>
    fleet.sql("select type, data from events where data ->> 'method' = $1 order by id", [method]);

  test('a file search goes by its ref, its named host or the default host', async () => {
    const method = 'evener/files/search';
    for (const hub of [alpha, beta]) echo(hub, method);
    const reader = await clientWith(['read']);
    const params = { cwd: '/src', query: 'a' };
    expect(await reader.call(method, { ref: 'beta:s1' })).toEqual(got('beta', { ref: 'local:s1' }));
    expect(await reader.call(method, params)).toEqual(got('alpha', params));
    expect(await reader.call('evener/host/request', { host: 'beta', method, params })).toEqual(
      got('beta', params),
    );
  });

  test.each(['plugin/components', 'instance/modelGet', 'instance/modelEdit'])(
    'evener/%s goes to the default host',
    async (name) => {
      echo(alpha, `evener/${name}`);
      expect(await rpc.call(`evener/${name}`, { name: 'x' })).toEqual(got('alpha', { name: 'x' }));
    },
  );

  test.each(['job', 'owned_delegate'])('a stop finds its session inside `%s`', async (mode) => {
    echo(beta, 'evener/jobs/stop');
    expect(await rpc.call('evener/jobs/stop', { mode, [mode]: { ref: 'beta:s1' } })).toEqual(
      got('beta', { mode, [mode]: { ref: 'local:s1' } }),
    );
  });

  test('an unknown method goes to the host of its session, by either door, and is recorded', async () => {
    const method = 'evener/future/poke';
    const said = (source: string) => ({
      ref: `${source}:s1`,
      peers: [{ otherRef: `${source}:s2`, transcriptRef: 'job:1', refs: [`${source}:s3`] }],
      git: { ref: 'main', href: 'mailto:someone' },
      raw: { ref: 'local:text' },
    });
    beta.on(method, () => ({ ...said('local'), forged: { ref: 'alpha:s1' } }));
    const writer = await clientWith(['sessions:write']);
    const wanted = { ...said('beta'), forged: { ref: '' } };
    expect(await writer.call(method, said('beta'))).toEqual(wanted);
    expect(beta.calls(method)[0]!.params).toEqual(said('local'));

    const body = { method, params: { sessionId: 'beta:s1' } };
    const once = { 'idempotency-key': 'poke' };
    for (let sent = 0; sent < 2; sent++)
      expect((await fleet.api.send('POST', '/v1/rpc', body, once)).body).toEqual(wanted);
    expect(beta.calls(method).slice(1)).toMatchObject([{ params: { sessionId: 's1' } }]);
    const event = { type: 'session.changed', data: { ref: 'beta:s1', outcome: 'applied' } };
    await expect.poll(() => eventsOf(method)).toMatchObject([event, event]);
  });

  test('an unknown method needs the right to write to that session, and stays within it', async () => {
    const [method, ref] = ['evener/future/prod', 'beta:s1'];
    const ofHub = ['evener/hub/stop', 'evener/auth/export', 'Evener/Upgrade/now', 'drover/x/y'];
    const unpassed = [...ofHub, 'evener/daemon/status', 'odd name/\0', `a/${'b'.repeat(200)}`];
    for (const name of [method, ...unpassed]) for (const hub of [alpha, beta]) echo(hub, name);
    const [reader, stranger] = await Promise.all([
      clientWith(['read']),
      clientWith(['admin'], { team: 'other' }),
    ]);
    expect(await reader.refusal(method, { ref })).toMatchObject({ droverCode: 'forbidden' });
    expect(await stranger.refusal(method, { ref })).toMatchObject({ droverCode: 'host_not_found' });
    expect(await rpc.refusal(method, { ref, to: { ref: 'alpha:s1' } })).toMatchObject({
      code: -32602,
    });
    for (const params of [{}, { ref: 'main' }]) {
      expect(await rpc.refusal(method, params)).toMatchObject({ code: -32601 });
      expect((await fleet.api.send('POST', '/v1/rpc', { method, params })).status).toBe(404);
    }
    for (const name of unpassed)
      expect(await rpc.refusal(name, { ref }), name).toMatchObject({ code: -32601 });
    expect([...alpha.calls(method), ...beta.calls(method)]).toEqual([]);
  });

  test('a start that fails after it made a session names that session, and is recorded', async () => {
    const data = { createdRef: 'local:made', otherRef: 'alpha:s1', cause: 'local:text' };
    beta.on('thread/start', () => Promise.reject(hubError(-32014, 'sessionUnavailable', data)));
    const wanted = { ...data, createdRef: 'beta:made', otherRef: '' };
    const params = { source: 'beta', cwd: '/' };
    expect(await rpc.refusal('thread/start', params)).toMatchObject(wanted);
    const { body } = await fleet.api.send('POST', '/v1/rpc', { method: 'thread/start', params });
    expect(body.data).toMatchObject(wanted);
    expect(body.data.mutationOutcome).not.toBe('notAccepted');
    await expect
      .poll(async () => (await eventsOf('thread/start')).at(-1))
      .toMatchObject({ type: 'session.started', data: { ref: 'beta:made' } });
  });
});

describe('exactness', () => {
  const exact = '"n":18446744073709551615,"f":1.0,"s":"\\u00e9\\/ local:s1"';

  test('64-bit integers and spelling survive in ids, params, results, errors and notifications', async () => {
    const wire = await (await Wire.connect(fleet)).follow('beta:exact');
    const id = '9007199254740993';
    const ask = (method: string, params: string) =>
      wire.exchange(`{"params":${params},\n"id":${id},"method":"${method}"}`, id);
    beta.on('evener/subagentPreview', () => Buffer.from(`{${exact},"ref":"local:s1"}`));
    expect(await ask('evener/subagentPreview', `{"ref":"beta:s1","x":{\n${exact}}}`)).toBe(
      `{"id":${id},"result":{${exact},"ref":"beta:s1"}}`,
    );
    expect(beta.calls('evener/subagentPreview')[0]!.line).toContain(
      `{"ref":"local:s1","x":{ ${exact}}}`,
    );

    const error = `{"code":-32013,"message":"no","data":{${exact}}}`;
    beta.on('model/list', (request) => {
      request.peer.write(`{"error":${error},"id":${request.id}}`);
      return ANSWERED;
    });
    expect(
      await ask('evener/host/request', `{"host":"beta","method":"model/list","params":{${exact}}}`),
    ).toBe(`{"id":${id},"error":${error}}`);
    expect(beta.calls('model/list')[0]!.line).toContain(exact);

    const notification = (ref: string) =>
      `{"method":"future/thing","params":{${exact},"ref":"${ref}"}}`;
    beta.broadcast(notification('local:exact'));
    await expect.poll(() => wire.notifications).toEqual([notification('beta:exact')]);
  });

  test('a host cannot answer with, or speak for, the session of another', async () => {
    beta.on('thread/read', () => ({ thread: threadOf('alpha:s1') }));
    for (const subscribe of [false, true]) {
      expect(await rpc.refusal('thread/read', { ref: 'beta:s1', subscribe })).toMatchObject({
        code: -32603,
      });
    }
    beta.reset();
    const wire = await (await Wire.connect(fleet)).follow('alpha:mine');
    await wire.follow('beta:own');
    beta.broadcast('{"method":"warning","params":{"ref":"alpha:mine"}}');
    beta.broadcast('{"method":"warning","params":{"REF":"alpha:mine","ref":"local:own"}}');
    beta.broadcast('{"method":"warning","params":{"threadId":"mine"}}');
    beta.notify('local:own', 'evener/host/notification', { host: 'alpha' });
    beta.broadcast('{"method":"warning","params":{"threadId":"own"}}');
    await expect
      .poll(() => wire.notifications)
      .toEqual(['{"method":"warning","params":{"threadId":"own"}}']);
  });

  test('bad frames and refs from a client are refused, and never reach a host', async () => {
    const wire = await Wire.connect(fleet);
    const deep = `${'['.repeat(2000)}${']'.repeat(2000)}`;
    for (const params of ['{"ref":"beta:s1",}', `{"ref":"beta:s1","x":${deep}}`]) {
      expect(
        await wire.exchange(`{"id":1,"method":"goal/set","params":${params}}`, 'null'),
      ).toContain('-32700');
    }
    for (const params of [
      {},
      { ref: 'beta' },
      { ref: 'beta:../x' },
      { ref: 7 },
      { ref: 'beta:s1', expectedDaemon: { ref: 'alpha:s1' } },
    ]) {
      expect(await rpc.refusal('evener/thread/forceStop', params)).toMatchObject({ code: -32602 });
    }
    expect([...beta.calls('goal/set'), ...beta.calls('evener/thread/forceStop')]).toEqual([]);
  });
});

test("a hub's own notification keeps its 64-bit integers and its spelling", async () => {
  const wire = await Wire.connect(fleet);
  const params = '{"n":18446744073709551615, "f":1.0}';
  alpha.tellWatcher(`{"method":"future/counted","params":${params}}`);
  await expect
    .poll(() => wire.notifications)
    .toEqual([
      `{"method":"evener/host/notification","params":{"host":"alpha","method":"future/counted","params":${params}}}`,
    ]);
});

test('each notification reaches its audience, less those that a client opts out of', async () => {
  const optedOut = ['overlay/delta', 'evener/host/notification'];
  const follower = await (await Wire.connect(fleet)).follow('alpha:s1');
  const picky = await (
    await Wire.connect(fleet, { optOutNotificationMethods: optedOut })
  ).follow('alpha:s1');
  const bystander = await (await Wire.connect(fleet)).follow('alpha:elsewhere');
  const stranger = await clientWith(['admin'], { team: 'other' });
  // One of these says that the session has closed. Were it found live again, a resync would follow.
  alpha.on('thread/read', (request) => alpha.read(request, { status: { type: 'notLoaded' } }));
  const wanted = { session: [] as any[], hubWide: [] as any[] };
  for (const [method, type] of [
    ...Object.entries(CATALOG.notifications),
    ['future/hubWide', 'EmptyParams'],
  ] as const) {
    const params = sample(type, AS_HUB);
    const audience = AUDIENCES.get(method) ?? 'host';
    alpha.broadcast(JSON.stringify({ method, params }));
    if (audience === 'session')
      wanted.session.push({ method, params: sample(type, asClient('alpha')) });
    if (audience === 'default') wanted.hubWide.push({ method, params });
    if (audience === 'default' || audience === 'host') {
      wanted.hubWide.push({
        method: 'evener/host/notification',
        params: { host: 'alpha', method, params },
      });
    }
  }
  beta.broadcast('{"method":"evener/plugin/updated","params":{}}');
  wanted.hubWide.push({
    method: 'evener/host/notification',
    params: { host: 'beta', method: 'evener/plugin/updated', params: {} },
  });

  const all = [...wanted.session, ...wanted.hubWide];
  const heard = (wire: Wire, expected: object[]) =>
    expect
      .poll(() => wire.notifications.toSorted())
      .toEqual(expected.map((entry) => JSON.stringify(entry)).sort());
  await heard(follower, all);
  await heard(
    picky,
    all.filter(({ method }) => !optedOut.includes(method)),
  );
  await heard(bystander, wanted.hubWide);
  expect(stranger.notifications).toEqual([]);
});

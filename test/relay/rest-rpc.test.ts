import { randomUUID } from 'node:crypto';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { ROUTES } from '#relay/routes';
import { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { ANSWERED, hubError, ScriptedHub, threadOf } from '#test/support/scripted-hub';
import { tokenWith } from './wire.ts';

const fleet = useFleet({ release: null });
/** `alpha` is the default host, and only `beta` has a label. */
let alpha: ScriptedHub;
let beta: ScriptedHub;

beforeAll(async () => {
  alpha = await ScriptedHub.attach(fleet, 'alpha');
  beta = await ScriptedHub.attach(fleet, 'beta');
  await fleet.sql(`update hosts set labels = '{"team":"ml"}' where name = 'beta'`);
});
beforeEach(() => [alpha, beta].forEach((hub) => hub.reset()));

interface Sending {
  token?: string;
  key?: string;
  url?: string;
}

async function post(path: string, body: unknown, { token, key, url }: Sending = {}) {
  const response = await fetch((url ?? fleet.live[0]!.url) + path, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token ?? fleet.token}`,
      'content-type': 'application/json',
      ...(key && { 'idempotency-key': key }),
    },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  const text = await response.text();
  const replayed = response.headers.has('idempotent-replayed');
  return { status: response.status, text, body: JSON.parse(text), replayed };
}

const call = (method: string, params?: unknown, sending?: Sending) =>
  post('/v1/rpc', { method, params }, sending);
const onBeta = (method: string, sending?: Sending) =>
  call('evener/host/request', { host: 'beta', method, params: {} }, sending);

test('a request gets the result that a socket would, to the byte, and subscribes nobody', async () => {
  const exact = '"n":18446744073709551615,"f":1.0';
  beta.on('evener/subagentPreview', () => Buffer.from(`{${exact},"ref":"local:s1"}`));
  const body = `\uFEFF{"params":{"ref":"beta:s1",\r\n${exact}},"method":"evener/subagentPreview"}`;
  expect(await post('/v1/rpc', body)).toMatchObject({ text: `{${exact},"ref":"beta:s1"}` });
  expect(beta.calls('evener/subagentPreview')[0]!.line).toContain(`"local:s1",${exact}`);

  const read = await call('thread/read', { ref: 'beta:s1', subscribe: true });
  expect(read.body.thread.evener.ref).toBe('beta:s1');
  expect(beta.calls('thread/read').map(({ params }) => params)).toEqual([{ ref: 'local:s1' }]);
  expect((await call('evener/host/list', null)).body.hosts).toHaveLength(2);
  expect(await call('ping')).toMatchObject({ status: 200, text: '{}' });
  const greeting = await call('initialize', { protocolVersion: APPWIRE_VERSION });
  expect(greeting.body.serverInfo.name).toBe('drover');
});

test('a bad request is refused with its cause, and reaches no host', async () => {
  const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  const goal = (params: string) => `{"method":"goal/set","params":${params}}`;
  for (const [body, status, cause] of [
    ['', 400, /JSON/],
    ['[]', 400, /object/],
    ['{"params":{}}', 400, /method/],
    ['{"method":"ping","id":1}', 400, /unknown field id/],
    ['{"method":"no/such"}', 404, /no\/such/],
    ['{"method":"initialize"}', 400, /protocol/i],
    [goal('[]'), 400, /params must be an object/],
    [goal('{"ref":"beta:s1",}'), 400, /JSON/],
    [goal(`{"ref":"beta:s1","x":${deep}}`), 400, /JSON/],
    [goal('{"ref":"gamma:s1"}'), 404, /gamma/],
    [goal(`{"ref":"beta:s1","x":"${'x'.repeat(1024 * 1024)}"}`), 413, /at most/],
  ] as const) {
    const refusal = await post('/v1/rpc', body, { key: randomUUID() });
    expect(refusal.body).toMatchObject({ status, detail: expect.stringMatching(cause) });
  }
  expect(beta.calls('goal/set')).toEqual([]);
});

test.each([
  [-32602, 'invalidParams', {}, 400, 'invalid_request'],
  [-32602, 'pathOutsideSession', {}, 403, 'forbidden'],
  [-32602, 'resourceNotFound', {}, 404, 'not_found'],
  [-32014, 'actionUnavailable', { mutationOutcome: 'targetDeleted' }, 404, 'not_found'],
  [-32602, 'transcriptItemCursorStale', {}, 409, 'cursor_invalidated'],
  [-32013, 'conflict', {}, 409, 'conflict'],
  [-32014, 'actionUnavailable', {}, 409, 'action_unavailable'],
  [-32014, 'connectionBackpressure', {}, 429, 'too_many_requests'],
  [-32603, 'transcriptIndexLocked', { retryDisposition: 'automatic' }, 502, 'hub_unavailable'],
  [-32603, 'mutationOutcomeUnknown', {}, 502, 'outcome_unknown'],
  [-32601, 'methodNotFound', {}, 502, 'host_unsupported'],
  [-32603, 'internal', {}, 502, 'host_command_failed'],
])("a host's %i %s %j is %i %s", async (appwireCode, info, data, status, code) => {
  beta.on('thread/read', () => Promise.reject(hubError(appwireCode, info, data)));
  expect(await call('thread/read', { ref: 'beta:s1' })).toMatchObject({
    status,
    body: { code, data: { ...data, appwireCode, evenerErrorInfo: info } },
  });
});

describe('rights', () => {
  test('a missing scope is 403, for every method', async () => {
    const [reader, writer] = [await tokenWith(fleet, ['read']), await tokenWith(fleet, [])];
    for (const [method, { scope }] of ROUTES) {
      const token = scope === 'read' ? writer : reader;
      const { status } = await call(method, { ref: 'beta:s1' }, { token });
      expect([method, status]).toEqual([method, 403]);
    }
  });

  test.each(['resolve', 'getLayer', 'setLayer', 'trustRepo'])(
    'evener/launch/%s needs credentials:write, by either way',
    async (name) => {
      const method = `evener/launch/${name}`;
      for (const hub of [alpha, beta]) hub.on(method, () => ({}));
      const statuses = async (scopes: string[]) => {
        const token = await tokenWith(fleet, scopes);
        return [
          (await call(method, {}, { token })).status,
          (await onBeta(method, { token })).status,
        ];
      };
      const others = ['read', 'sessions:write', 'hosts:operate', 'hosts:write'];
      expect(await statuses(others)).toEqual([403, 403]);
      expect([...alpha.calls(method), ...beta.calls(method)]).toEqual([]);
      expect(await statuses(['read', 'credentials:write'])).toEqual([200, 200]);
    },
  );

  test("a session's files need sessions:write, and a host inside the selector", async () => {
    for (const hub of [alpha, beta]) hub.on('evener/session/document', () => ({ totalSize: 0 }));
    const statuses = async (host: string, token: string) => {
      const headers = { authorization: `Bearer ${token}` };
      const path = `/doc/file?session=${host}:s1&path=a&format=raw`;
      const params = { sessionId: `${host}:s1`, path: 'a' };
      return [
        (await fetch(fleet.live[0]!.url + path, { headers })).status,
        (await call('evener/session/document', params, { token })).status,
      ];
    };
    const writer = await tokenWith(fleet, ['sessions:write'], { team: 'ml' });
    expect(await statuses('beta', await tokenWith(fleet, ['read']))).toEqual([403, 403]);
    await expect.poll(() => statuses('beta', writer)).toEqual([200, 200]);
    expect(await statuses('alpha', writer)).toEqual([404, 404]);
    expect(alpha.calls('evener/session/document')).toEqual([]);
  });

  test('a selector limits lists, notifications and calls to a named host', async () => {
    const token = await tokenWith(fleet, ['admin'], { team: 'ml' });
    const [limited, admin] = [await Rpc.connect(fleet.live[0]!.url, token), await fleet.rpc()];
    onTestFinished(() => limited.client.close());
    for (const hub of [alpha, beta]) {
      const thread = threadOf('local:listed');
      hub.on('thread/list', () => ({ data: [thread] }));
      hub.on('thread/fork', () => ({ thread }));
      hub.on('model/list', () => ({}));
      hub.on('evener/activity/read', () => ({ sessions: [{ ref: 'local:listed' }] }));
      await call('thread/fork', { ref: `${hub.name}:s1` });
    }
    const sources = async (sending: Sending) =>
      (await call('thread/list', { searchTerm: 'listed' }, sending)).body.data
        .map(({ source }: any) => source)
        .sort();
    expect([await sources({}), await sources({ token })]).toEqual([['alpha', 'beta'], ['beta']]);
    expect((await call('evener/host/list', {}, { token })).body.hosts).toMatchObject([
      { name: 'beta' },
    ]);
    await expect
      .poll(() => limited.call('evener/activity/read'))
      .toEqual({ sessions: [{ ref: 'beta:listed' }] });

    expect((await onBeta('model/list', { token })).status).toBe(200);
    for (const [method, params, status] of [
      ['evener/host/request', { host: 'alpha', method: 'model/list' }, 404],
      ['thread/list', { sourceIds: ['alpha'] }, 404],
      ['thread/read', { ref: 'local:listed' }, 409],
      ['model/list', {}, 409],
    ] as const) {
      expect([method, (await call(method, params, { token })).status]).toEqual([method, status]);
    }
    expect(alpha.calls('model/list')).toEqual([]);

    const heard = (rpc: Rpc) => rpc.received('evener/host/notification').map(({ host }) => host);
    for (const hub of [alpha, beta]) hub.tellWatcher('{"method":"evener/plugin/updated"}');
    await expect.poll(() => new Set(heard(admin))).toEqual(new Set(['alpha', 'beta']));
    await limited.call('ping');
    expect(heard(limited)).toEqual(['beta']);
    expect(JSON.stringify(limited.notifications)).not.toContain('alpha');
  });
});

describe('with an Idempotency-Key', () => {
  const STARTS = [
    ['/v1/rpc', { method: 'thread/start', params: { source: 'beta', cwd: '/' } }],
    ['/v1/sessions', { host: 'beta', cwd: '/' }],
  ] as const;
  const loseReplyTo = (method: string) =>
    beta.on(method, ({ peer }) => {
      peer.socket.destroy();
      return ANSWERED;
    });
  const answerStarts = () => beta.on('thread/start', () => ({ thread: threadOf('local:new') }));
  const unknown = { status: 502, body: { code: 'outcome_unknown' } };

  test.each(STARTS)('a start through %s is answered twice and sent once', async (path, body) => {
    const key = randomUUID();
    answerStarts();
    const first = await post(path, body, { key });
    expect(first.text).toContain('"beta:new"');
    expect(await post(path, body, { key })).toEqual({ ...first, replayed: true });
    expect(beta.calls('thread/start')).toHaveLength(1);
  });

  test.each(STARTS)('a start through %s whose reply is lost stays unknown', async (path, body) => {
    const key = randomUUID();
    loseReplyTo('thread/start');
    expect(await post(path, body, { key })).toMatchObject(unknown);
    answerStarts();
    expect(await post(path, body, { key })).toMatchObject(unknown);
    expect(beta.calls('thread/start')).toHaveLength(1);
  });

  test('a start whose replica is killed stays unknown on another', async () => {
    const doomed = await fleet.startReplica({ DROVER_LEASE_MS: '2000' }, 'relay');
    const keyed = STARTS.map(([path, body]) => ({ path, body, key: randomUUID() }));
    const send = (url?: string) =>
      keyed.map(({ path, body, key }) => post(path, body, { key, url }));
    beta.on('thread/start', () => ANSWERED);
    const cut = Promise.allSettled(send(doomed.url));
    await expect.poll(() => beta.calls('thread/start').length).toBe(STARTS.length);
    await doomed.kill();
    await cut;
    answerStarts();
    expect(await Promise.all(send())).toMatchObject(STARTS.map(() => unknown));
    expect(beta.calls('thread/start')).toHaveLength(STARTS.length);
  });

  test('a start that never reached its host is sent by the retry', async () => {
    const [[path, body], key] = [STARTS[0], randomUUID()];
    const relay = await fleet.startReplica({}, 'relay');
    onTestFinished(() => relay.stop().then(() => {}));
    loseReplyTo('initialize');
    expect((await post(path, body, { key, url: relay.url })).body.code).toBe('hub_unavailable');
    beta.reset();
    answerStarts();
    expect(await post(path, body, { key })).toMatchObject({ status: 200, replayed: false });
  });

  test('a mutation that the host knows again is sent again', async () => {
    const [params, key] = [{ ref: 'beta:s1', clientMutationId: 'm1' }, randomUUID()];
    loseReplyTo('turn/steer');
    expect(await call('turn/steer', params, { key })).toMatchObject(unknown);
    beta.on('turn/steer', () => ({}));
    expect((await call('turn/steer', params, { key })).status).toBe(200);
    expect(beta.calls('turn/steer')).toHaveLength(2);
  });

  test('a replay holds no secret, and a read is never kept', async () => {
    const layer = { env: { KEY: 'hunter2' } };
    const resolved = { effective: layer, layers: { global: layer }, provenance: {} };
    for (const [method, result, kept] of [
      ['evener/launch/setLayer', resolved, { provenance: {} }],
      ['evener/launch/trustRepo', resolved, { provenance: {} }],
      ['evener/auth/login/start', { provider: 'p', flowId: 'f', url: 'u' }, { provider: 'p' }],
      ['evener/auth/device/start', { provider: 'p', userCode: 'c' }, { provider: 'p' }],
    ] as const) {
      for (const hub of [alpha, beta]) hub.on(method, () => result);
      for (const send of [onBeta, (name: string, sending: Sending) => call(name, {}, sending)]) {
        const key = randomUUID();
        expect((await send(method, { key })).body).toEqual(result);
        expect((await send(method, { key })).body).toEqual(kept);
      }
    }
    const key = randomUUID();
    beta.on('evener/launch/getLayer', () => layer);
    expect((await onBeta('evener/launch/getLayer', { key })).body).toEqual(layer);
    expect(await fleet.sql('select from idempotency_keys where key = $1', [key])).toEqual([]);
  });
});

import { randomUUID } from 'node:crypto';
import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import { Cli } from '#test/cli/command';
import { Rest } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { ANSWERED, hubError, ScriptedHub, threadOf } from '#test/support/scripted-hub';

const fleet = useFleet();
/** Runs the bundled hub, and has no root. */
let box: SshHost;
let scripted: ScriptedHub;

beforeAll(async () => {
  box = await fleet.attachHost('box', { labels: { team: 'ml' } });
  scripted = await ScriptedHub.attach(fleet, 'scripted');
});

/** Reads server-sent events as they come. */
class Stream {
  readonly events: any[] = [];
  lastId = '';
  readonly ended: Promise<void>;

  private constructor(readonly response: Response) {
    this.ended = this.#read().catch(() => {});
  }

  static async open(path: string, lastId?: string, { url, token } = fleet.api) {
    const leave = new AbortController();
    onTestFinished(() => leave.abort());
    const headers = {
      authorization: `Bearer ${token}`,
      ...(lastId && { 'last-event-id': lastId }),
    };
    const response = await fetch(`${url}${path}/events`, { headers, signal: leave.signal });
    return Object.assign(new Stream(response), { leave: () => leave.abort() });
  }

  get output() {
    return this.events.map(({ type, text }) => (type === 'output' ? text : '')).join('');
  }

  async #read() {
    let rest = '';
    for await (const text of this.response.body!.pipeThrough(new TextDecoderStream())) {
      const blocks = (rest + text).split('\n\n');
      rest = blocks.pop()!;
      for (const block of blocks) {
        const field = (name: string) => new RegExp(`^${name}: (.*)$`, 'm').exec(block)?.[1];
        if (field('data'))
          this.events.push({ type: field('event'), ...JSON.parse(field('data')!) });
        this.lastId = field('id') ?? this.lastId;
      }
    }
  }
}

/** A command that waits, and the function that lets it go on. */
function latch() {
  const path = join(box.home, randomUUID());
  return { wait: `until [ -e ${path} ]; do sleep 0.05; done`, open: () => writeFile(path, '') };
}

async function start(body: object = {}) {
  const { ref, turnId } = await fleet.api.post('/v1/sessions', body);
  const session = `/v1/sessions/${ref}`;
  const run = async (text: string) => {
    const sent = await fleet.api.post(`${session}/turns`, { text });
    return fleet.api.get(`${session}/turns/${sent.turnId}?waitSec=60`);
  };
  return { ref, session, turn: `${session}/turns/${turnId}`, run };
}

async function withToken(scopes: string[], selector?: string) {
  const made = await fleet.api.post('/v1/tokens', { name: randomUUID(), scopes, selector });
  return Object.assign(new Rest(fleet.api.url, made.token), { id: made.id });
}

test('a session is started, waited for, sent to, interrupted, read and listed', async () => {
  const text = 'pwd; printf é; exit 3';
  const { ref, session, turn, run } = await start({ name: 'nightly', text });
  const first = { status: 'completed', input: text, output: `${box.home}\né`, exitCode: 3 };
  expect(await fleet.api.get(`${turn}?waitSec=60`)).toMatchObject(first);

  const { turnId } = await fleet.api.post(`${session}/turns`, { text: 'echo begun; sleep 600' });
  const second = `${session}/turns/${turnId}`;
  await expect
    .poll(() => fleet.api.get(`${second}?waitSec=1`))
    .toMatchObject({ status: 'inProgress', output: 'begun\n' });
  expect((await fleet.api.send('POST', `${session}/turns`, { text: 'true' })).status).toBe(409);
  const waiting = fleet.api.get(`${second}?waitSec=60`);
  expect(await fleet.api.post(`${session}/interrupt`)).toEqual({ ref, turnId });
  expect(await waiting).toMatchObject({ status: 'interrupted' });

  await fleet.api.post('/v1/rpc', { method: 'thread/shutdown', params: { ref } });
  expect(await fleet.api.get(turn)).toMatchObject(first);
  expect(await run('echo resumed')).toMatchObject({ output: 'resumed\n', exitCode: 0 });
  expect(await fleet.api.get(session)).toMatchObject({
    ref,
    title: 'nightly',
    turns: [first, { status: 'interrupted' }, { input: 'echo resumed' }],
  });
  await expect
    .poll(() => fleet.api.get('/v1/sessions?host=box&status=idle,active&search=NIGHT'))
    .toMatchObject({ sessions: [{ ref, host: 'box', cwd: box.home }] });
});

test('history and the list come in pages, and an old turn is still found', async () => {
  const { session, run } = await start();
  await start();
  const turns = [];
  for (let count = 0; count < 21; count++) turns.push(await run(`echo ${count}`));
  const newest = await fleet.api.get(session);
  const older = await fleet.api.get(`${session}?cursor=${newest.nextCursor}`);
  expect([...older.turns, ...newest.turns]).toEqual(turns);
  expect(older.nextCursor).toBeUndefined();
  expect(await fleet.api.get(`${session}/turns/${turns[0].id}`)).toEqual(turns[0]);

  const top = await fleet.api.get('/v1/sessions?limit=1');
  const next = await fleet.api.get(`/v1/sessions?limit=1&cursor=${top.nextCursor}`);
  expect(new Set([...top.sessions, ...next.sessions].map(({ ref }) => ref)).size).toBe(2);
});

test('bad input is refused with its cause', async () => {
  const { session, turn } = await start({ text: 'true' });
  await Promise.all(
    (
      [
        ['POST', '/v1/sessions', { host: 'nowhere' }, 404, /nowhere/],
        ['POST', '/v1/sessions', { cwd: 'missing' }, 400, /box.*\/missing/],
        ['POST', '/v1/sessions', { host: 'scripted' }, 400, /no project directory/],
        ['POST', '/v1/sessions', { prompt: 'x' }, 400, /unknown field prompt/],
        ['POST', `${session}/turns`, { text: '' }, 400, /text/],
        ['POST', `${session}/interrupt`, {}, 409, /turn/],
        ['GET', '/v1/sessions/box', undefined, 404, /No session is named "box"/],
        ['GET', '/v1/sessions/box:none/events', undefined, 404, /none/],
        ['GET', `${session}/turns/none/events`, undefined, 404, /no turn "none"/],
        ['GET', `${session}?cursor=stale`, undefined, 409, /cursor/],
        ['GET', `${turn}?waitSec=301`, undefined, 400, /waitSec/],
      ] as const
    ).map(async ([method, path, body, status, cause]) => {
      if (path.endsWith('interrupt')) await fleet.api.get(`${turn}?waitSec=60`);
      const { body: problem } = await fleet.api.send(method, path, body);
      expect(problem).toMatchObject({ status, detail: expect.stringMatching(cause) });
    }),
  );
  expect((await Stream.open(turn, 'made up')).response.status).toBe(400);
});

describe('streams', () => {
  test('one resumes on another replica when its own is killed, with each byte once', async () => {
    const [middle, last] = [latch(), latch()];
    const text = `seq 1 3; ${middle.wait}; seq 4 6; ${last.wait}; echo 7; exit 4`;
    const { turn } = await start({ text });
    const doomed = await fleet.startReplica({}, 'relay');
    const before = await Stream.open(turn, undefined, fleet.rest(doomed));
    await expect.poll(() => before.output).toBe('1\n2\n3\n');
    await doomed.kill();
    await before.ended;
    await middle.open();
    await expect.poll(() => fleet.api.get(turn)).toMatchObject({ output: '1\n2\n3\n4\n5\n6\n' });

    const after = await Stream.open(turn, before.lastId);
    await last.open();
    await after.ended;
    expect(before.events[0]).toMatchObject({ type: 'input', text });
    expect(after.output).toBe('4\n5\n6\n7\n');
    expect(after.events.filter(({ type }) => type !== 'output')).toMatchObject([
      { type: 'end', status: 'completed', exitCode: 4 },
    ]);
    expect((await Stream.open(turn, after.lastId)).response.status).toBe(204);
  });

  test("a session's stream outlasts a restart of its hub, and resumes across turns", async () => {
    const { session, run } = await start();
    await run('echo one');
    const stream = await Stream.open(session);
    await fleet.api.finished(await fleet.api.post('/v1/hosts/box/restart'));
    await expect.poll(() => fleet.api.send('GET', session)).toMatchObject({ status: 200 });
    await run('echo two');
    await expect.poll(() => stream.events.length).toBe(6);
    expect(stream.output).toBe('one\ntwo\n');
    stream.leave();
    await run('echo three');
    const resumed = await Stream.open(session, stream.lastId);
    await expect
      .poll(() => resumed.events)
      .toMatchObject([{ text: 'echo three' }, { text: 'three\n' }, { type: 'end' }]);
  });

  test('a reader resumes from any byte of a long burst', async () => {
    const { wait, open } = latch();
    const { turn } = await start({ text: `echo first; ${wait}; seq 1 100000; printf '\\377'` });
    const before = await Stream.open(turn);
    await expect.poll(() => before.output).toBe('first\n');
    const place = before.lastId;
    await open();
    await before.ended;
    const burst = `${Array.from({ length: 100_000 }, (_, n) => `${n + 1}\n`).join('')}\ufffd`;
    expect(before.output === `first\n${burst}`).toBe(true);

    const after = await Stream.open(turn, place);
    await after.ended;
    expect(after.output === burst).toBe(true);
    expect(Buffer.from(after.events.at(-2).base64, 'base64').at(-1)).toBe(0o377);
  });

  test('a reader whose turn was replaced by a clear is told to start it again', async () => {
    const { ref, turn, run } = await start({ text: 'echo old' });
    const before = await Stream.open(turn);
    await before.ended;
    const rpc = (method: string, params: object) => fleet.api.post('/v1/rpc', { method, params });
    const expectedInstanceId = (await rpc('thread/read', { ref })).thread.evener.instanceId;
    await rpc('thread/clear', { ref, expectedInstanceId, clientMutationId: 'clear' });
    await run('echo new');

    const after = await Stream.open(turn, before.lastId);
    await after.ended;
    expect(after.events.map(({ type }) => type)).toEqual(['reset', 'input', 'output', 'end']);
    expect(after.output).toBe('new\n');
  });

  test('a stream and a wait end when their token is revoked or their host is relabelled', async () => {
    const { session, turn } = await start({ text: 'sleep 600' });
    const [revoked, limited] = [await withToken(['read']), await withToken(['read'], 'team=ml')];
    const streams = [
      await Stream.open(session, undefined, revoked),
      await Stream.open(turn, undefined, limited),
    ];
    const waiting = limited.send('GET', `${turn}?waitSec=300`);
    await fleet.api.ok('DELETE', `/v1/tokens/${revoked.id}`);
    await fleet.sql(`update hosts set labels = '{}' where name = 'box'`);
    await Promise.all(streams.map(({ ended }) => ended));
    expect(streams.map(({ events }) => events.at(-1))).toMatchObject([
      { type: 'error', code: 'unauthenticated' },
      { type: 'error', code: 'host_not_found' },
    ]);
    expect((await waiting).status).toBe(404);
    expect(await limited.get('/v1/sessions')).toEqual({ sessions: [] });
    expect((await limited.send('GET', session)).status).toBe(404);
    await fleet.api.post(`${session}/interrupt`);
  });

  test('readers share one subscription at the host, which ends when they leave', async () => {
    const streams = await Promise.all([1, 2, 3].map(() => Stream.open('/v1/sessions/scripted:s1')));
    expect(scripted.subscribersOf('local:s1')).toHaveLength(1);
    const text = 'a\n\nevent: end\ndata: {}\n\n';
    const item = { type: 'agentMessage', id: 'i', turnId: 't\n1', status: 'completed', text };
    scripted.notify('local:s1', 'history/updated', { items: [item] });
    for (const stream of streams) {
      await expect.poll(() => stream.events).toEqual([{ type: 'message', turnId: 't\n1', text }]);
      stream.leave();
    }
    await expect.poll(() => scripted.subscribersOf('local:s1')).toEqual([]);
  });

  test("a host's malformed history is an error of that host's", async () => {
    const stream = await Stream.open('/v1/sessions/scripted:s2');
    scripted.notify('local:s2', 'history/updated', { turns: [null] });
    await stream.ended;
    expect(stream.events).toMatchObject([{ type: 'error', code: 'host_command_failed' }]);
    scripted.on('thread/read', (request) => scripted.read(request, { turns: 7 }));
    onTestFinished(() => scripted.reset());
    expect((await fleet.api.send('GET', '/v1/sessions/scripted:s2')).status).toBe(502);
  });
});

describe("Evener's frames", () => {
  const cli = Cli.of(fleet);
  const place = { turnId: 't1', roundId: 'r1' };
  const tool = (callId: string, output: string, fields = {}) => ({
    type: 'commandExecution',
    id: callId,
    callId,
    turnId: 't1',
    status: 'completed',
    output,
    ...fields,
  });
  const reply = (text: string, roundId = 'r1') => {
    return { type: 'agentMessage', id: roundId, turnId: 't1', roundId, status: 'completed', text };
  };
  const attempt = (number: number, text: string) => {
    const key = `stream:r1/${number}:agentMessage`;
    const item = { type: 'agentMessage', id: key, status: 'inProgress', text, ...place };
    return { key, kind: 'stream', streamId: `r1/${number}`, ...place, item };
  };
  function serve(items: object[], status: string, overlay: object[] = []) {
    const turns = [{ id: 't1', status, items }];
    scripted.on('thread/read', (request) => ({ ...scripted.read(request, { turns }), overlay }));
    onTestFinished(() => scripted.reset());
  }

  test.for([
    ['the same', 'It is 41.', ['output', 'message', 'message', 'end'], 'ls\nIt is 41.'],
    [
      'other',
      'It was 42.',
      ['output', 'message', 'reset', 'output', 'message', 'end'],
      'ls\nIt is 4\nIt was 42.',
    ],
  ] as const)("a model's retry in %s words is given once", async ([name, text, types, printed]) => {
    const id = name.replace(' ', '-');
    const notify = (method: string, params: object) =>
      scripted.notify(`local:${id}`, method, params);
    serve([tool('a', 'ls\n')], 'inProgress', [attempt(1, 'It is 4')]);
    const stream = await Stream.open(`/v1/sessions/scripted:${id}/turns/t1`);
    const tail = cli.start('session', 'tail', `scripted:${id}`);
    await tail.shows('It is 4');

    serve([tool('a', 'ls\n'), reply(text)], 'completed');
    notify('overlay/reset', { streamId: 'r1/1' });
    notify('overlay/upserted', { item: attempt(2, 'It') });
    notify('overlay/delta', { key: attempt(2, '').key, field: 'text', delta: text.slice(2) });
    notify('history/updated', { items: [reply(text)], turns: [{ id: 't1', status: 'completed' }] });
    await stream.ended;
    expect(stream.events.map(({ type }) => type)).toEqual(types);
    const kept = stream.events.slice(stream.events.findIndex(({ type }) => type === 'reset') + 1);
    expect(kept.map((event) => event.text ?? '').join('')).toBe(`ls\n${text}`);
    await expect.poll(() => tail.stdout).toContain(printed);
    tail.child.kill();
    expect((await tail.ended).stderr.includes('withdrawn')).toBe(name === 'other');
  });

  test('separate outputs and replies begin on lines of their own, also after a resume', async () => {
    const turn = '/v1/sessions/scripted:apart/turns/t1';
    serve([tool('a', 'one')], 'inProgress');
    const first = await Stream.open(turn);
    await expect.poll(() => first.output).toBe('one');

    const tools = [tool('a', 'one'), tool('b', 'two\n'), tool('c', 'three')];
    serve([...tools, reply('Good.'), reply('Bye.', 'r2')], 'completed');
    const rest = await Stream.open(turn, first.lastId);
    await rest.ended;
    expect(rest.events.map(({ text }) => text ?? '')).toEqual([
      '\ntwo\n',
      'three',
      'Good.',
      '\nBye.',
      '',
    ]);
    expect(await fleet.api.get(turn)).toMatchObject({
      output: 'one\ntwo\nthree',
      message: 'Good.\n\nBye.',
    });
    expect((await cli.run('session', 'tail', 'scripted:apart', '--no-follow')).stdout).toBe(
      'one\ntwo\nthree\nGood.\nBye.\n',
    );
  });

  test('an export has the commands, edits and events that the items hold', async () => {
    const call = (toolName: string, given: object, fields = {}) =>
      tool(toolName, '', { toolName, argumentsJson: JSON.stringify(given), ...fields });
    serve(
      [
        call('shell', { command: 'make test' }, { description: 'Run the tests', exitCode: 1 }),
        call('edit_file', { file_path: 'a.ts', old_string: 'x\nold', new_string: 'x\nnew' }),
        { type: 'systemMessage', id: 's', eventKind: 'plugin_loaded', description: 'Loaded lint' },
      ],
      'completed',
    );
    const { stdout } = await cli.run('session', 'export', 'scripted:items');
    expect(stdout).toContain('shell · make test (Run the tests) · failed · exit 1');
    expect(stdout).toMatch(/· a\.ts\n[^]* x\n-old\n\+new\n/);
    expect(stdout).toContain('Loaded lint');
  });
});

describe('retries', () => {
  const keyed = (path: string, body: object, key: string, token = fleet.token) =>
    fetch(fleet.api.url + path, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        'idempotency-key': key,
      },
      body: JSON.stringify(body),
    });

  test('a turn whose reply was lost is sent again as the same mutation', async () => {
    const { token } = await withToken(['sessions:write']);
    const send = () => keyed('/v1/sessions/scripted:s3/turns', { text: 'go' }, 'once', token);
    scripted.on('turn/start', ({ peer }) => (peer.socket.destroy(), ANSWERED));
    expect(await (await send()).json()).toMatchObject({ code: 'outcome_unknown' });
    scripted.on('turn/start', () => ({ turn: { id: 't1' } }));
    expect(await (await send()).json()).toEqual({ ref: 'scripted:s3', turnId: 't1' });
    const [first, second] = scripted.calls('turn/start');
    expect(second!.params).toEqual({ ...first!.params, clientMutationId: expect.any(String) });
    expect(second!.params.clientMutationId).toBe(first!.params.clientMutationId);
  });

  test('a turn whose reply was lost does not run again after its session is cleared', async () => {
    const { ref, session } = await start();
    const key = randomUUID();
    const send = async (): Promise<any> =>
      (await keyed(`${session}/turns`, { text: 'echo ran >> cleared' }, key)).json();
    const { turnId } = await send();
    await fleet.api.get(`${session}/turns/${turnId}?waitSec=60`);
    await fleet.sql(`update idempotency_keys set status = null, sealed_answer = null,
      lease_expires_at = now() where key = '${key}'`);
    const rpc = (method: string, params: object) => fleet.api.post('/v1/rpc', { method, params });
    const expectedInstanceId = (await rpc('thread/read', { ref })).thread.evener.instanceId;
    await rpc('thread/clear', { ref, expectedInstanceId, clientMutationId: 'clear' });

    expect(await send()).toMatchObject({ code: 'outcome_unknown' });
    expect(await send()).toMatchObject({ code: 'outcome_unknown' });
    expect((await fleet.api.get(session)).turns).toEqual([]);
    expect(await readFile(join(box.home, 'cleared'), 'utf8')).toBe('ran\n');
  });

  test('a mutationId makes one turn of two requests', async () => {
    const { session } = await start();
    const body = { text: 'echo ran >> count', mutationId: 'mine' };
    const { turnId } = await fleet.api.post(`${session}/turns`, body);
    await fleet.api.get(`${session}/turns/${turnId}?waitSec=60`);
    expect(await fleet.api.post(`${session}/turns`, body)).toMatchObject({ turnId });
    expect(await readFile(join(box.home, 'count'), 'utf8')).toBe('ran\n');
  });

  test('a mutationId does not run again after a clear, or a stop after that', async () => {
    const { ref, session } = await start();
    const body = { text: 'echo ran >> once', mutationId: 'once' };
    await fleet.api.post(`${session}/turns`, body);
    await fleet.api.get(`${session}/turns/turn_m1?waitSec=60`);
    const rpc = (method: string, params: object) => fleet.api.post('/v1/rpc', { method, params });
    const expectedInstanceId = (await rpc('thread/read', { ref })).thread.evener.instanceId;
    await rpc('thread/clear', { ref, expectedInstanceId, clientMutationId: 'clear' });

    await expect(fleet.api.post(`${session}/turns`, body)).rejects.toThrow('was applied before');
    await rpc('thread/shutdown', { ref });
    await expect(fleet.api.post(`${session}/turns`, body)).rejects.toThrow('was applied before');
    expect((await fleet.api.get(session)).turns).toEqual([]);
  });

  test("Drover holds a send to its instance, and an interrupt to its turn, for a hub that can't", async () => {
    onTestFinished(() => scripted.reset());
    const evener = { ref: 'local:s9', instanceId: 'first', activeTurnId: 'next' };
    scripted.on('thread/read', (request) => scripted.read(request, { evener }));
    scripted.on('turn/interrupt', () => ({ receipt: { turnId: 'next' } }));
    scripted.on('turn/start', ({ params }) =>
      params.expectedInstanceId === evener.instanceId
        ? { turn: { id: 'next' } }
        : Promise.reject(hubError(-32013, 'conflict')),
    );
    const post = (path: string, body: object) =>
      fleet.api.post(`/v1/sessions/scripted:s9/${path}`, body);

    await expect(post('interrupt', { turnId: 'seen' })).rejects.toThrow('left alone');
    await post('interrupt', { turnId: 'next' });
    const sent = scripted.calls('turn/interrupt');
    expect(sent.map(({ params }) => 'expectedTurnId' in params)).toEqual([false]);

    const body = { text: 'hello', mutationId: 'mine' };
    await post('turns', body);
    evener.instanceId = 'second';
    await expect(post('turns', body)).rejects.toThrow('was cleared');
    await post('turns', { ...body, mutationId: 'another' });
  });

  test('a retried interrupt spares a turn that began after its first attempt', async () => {
    const { session } = await start();
    const key = randomUUID();
    const interrupt = () => keyed(`${session}/interrupt`, {}, key);
    await fleet.api.post(`${session}/turns`, { text: 'sleep 60' });
    await interrupt();
    // As if the first attempt had never reached the host.
    await fleet.sql(`update idempotency_keys set status = null, sealed_answer = null,
      retry_id = gen_random_uuid(), lease_expires_at = now() where key = '${key}'`);
    const { turnId } = await fleet.api.post(`${session}/turns`, { text: 'sleep 60' });
    expect((await interrupt()).status).toBe(409);
    expect(await fleet.api.post(`${session}/interrupt`, { turnId })).toMatchObject({ turnId });
  });

  test('a session whose name is refused is still reported', async () => {
    scripted.on('thread/start', () => ({ thread: threadOf('local:s4') }));
    scripted.on('evener/thread/name/set', () => Promise.reject(hubError(-32603, 'internal')));
    expect(
      await fleet.api.post('/v1/sessions', { host: 'scripted', cwd: '/', name: 'n' }),
    ).toMatchObject({
      ref: 'scripted:s4',
      warning: expect.stringContaining('not named'),
    });
  });
});

describe('drover session run', () => {
  const cli = Cli.of(fleet);
  const statusOf = async (ref: string) => (await fleet.api.get(`/v1/sessions/${ref}`)).status;

  test("streams the turn, exits with its status and ends the session's process", async () => {
    const ended = await cli.run('session', 'run', 'box', '--', 'ls', '-d', '$PWD;', 'exit 3');
    expect(ended).toMatchObject({ status: 3, stdout: `${box.home}\n` });
    expect(await statusOf(/box:\S+/.exec(ended.stderr)![0])).toBe('notLoaded');
  });

  test('takes its text from stdin, and can keep the session', async () => {
    const cwd = join(box.home, 'two words');
    await mkdir(cwd);
    const ended = await cli.feed('pwd', 'session', 'run', 'box', '--cwd', cwd, '--keep', '--json');
    const events = ended.stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(events).toMatchObject([
      { type: 'session' },
      { type: 'output', text: `${cwd}\n` },
      { type: 'end', exitCode: 0 },
    ]);
    expect(await statusOf(events[0].ref)).toBe('idle');
  });

  test('starts nothing without text, or for a token that could not watch', async () => {
    const count = async () => (await fleet.api.get('/v1/sessions?host=box')).sessions.length;
    const before = await count();
    expect((await cli.feed(' \n', 'session', 'run', 'box')).stderr).toContain('nothing to send');
    const blind = cli.with({ DROVER_TOKEN: (await withToken(['sessions:write'])).token });
    expect((await blind.run('session', 'run', 'box', 'true')).stderr).toContain('read scope');
    expect(await count()).toBe(before);
  });
});

describe('short ways to say things', () => {
  const cli = Cli.of(fleet);

  test("a directory is found from the host's home, even if the shell here has expanded ~", async () => {
    const cwd = join(box.home, 'app');
    await mkdir(cwd);
    for (const given of ['~/app', 'app', './app/'])
      expect(await fleet.api.post('/v1/sessions', { cwd: given })).toMatchObject({ cwd });
    const HOME = join(fleet.dir, 'laptop');
    const ran = await cli
      .with({ HOME })
      .run('session', 'run', 'box', '--cwd', `${HOME}/app`, 'pwd');
    expect(ran).toMatchObject({ stdout: `${cwd}\n`, stderr: expect.stringContaining('~/app') });
  });

  test('a name or the start of an id means one session that the token can see', async () => {
    const { ref } = await start({ name: 'fix: log in', text: 'echo unnamed' });
    const resolve = async (given: string, api: Rest = fleet.api) =>
      (await api.send('GET', `/v1/sessions/${encodeURIComponent(given)}/resolve`)).body;
    for (const given of ['fix: log in', 'box:fix: log in', ref.slice(4, 12), ref.slice(0, 12)])
      expect(await resolve(given)).toEqual({ ref });
    for (const given of ['echo unnamed', '%', 'box:', 'scripted:fix: log in'])
      expect(await resolve(given)).toMatchObject({ status: 404 });
    expect(await resolve('fix: log in', await withToken(['read'], 'team=web'))).toMatchObject({
      status: 404,
    });
    expect((await resolve(ref.slice(4, 7))).ref).toBeUndefined();
    expect(await resolve(ref.slice(4, 9))).toEqual({ ref });
    expect(await cli.run('session', 'delete', ref.slice(4, 9))).toMatchObject({
      status: 4,
      stderr: expect.stringContaining('at least 6 characters'),
    });
    const blind = await withToken(['sessions:write']);
    expect((await blind.send('DELETE', `/v1/sessions/${ref.slice(4, 12)}`)).status).toBe(403);
    expect((await cli.run('session', 'wait', 'fix: log in')).status).toBe(0);
    expect((await cli.run('session', 'send', ref.slice(4, 12), 'echo hi')).stdout).toBe('hi\n');
    const completed = await cli.run('__complete', '--', 'session', 'wait', ref.slice(4, 12));
    expect(completed.stdout).toBe(`${ref.slice(4)}\tbox\n`);

    const twin = await start({ name: 'fix: log in' });
    const { stderr } = await cli.run('session', 'delete', 'fix: log in');
    for (const each of [ref, twin.ref]) expect(stderr).toContain(each);
    await fleet.api.send('DELETE', twin.session);
    expect(await resolve('fix: log in')).toEqual({ ref });
  });
});

test('a wait outlasts the queue, and only force deletes a session that is at work', async () => {
  const cli = Cli.of(fleet);
  const { wait, open } = latch();
  const { ref, session } = await start({ text: wait });
  const { thread } = await fleet.api.post('/v1/rpc', { method: 'thread/read', params: { ref } });
  const input = [{ type: 'text', text: 'exit 7' }];
  const { instanceId: expectedInstanceId } = thread.evener;
  const params = { ref, input, expectedInstanceId, clientMutationId: 'queued' };
  await fleet.api.post('/v1/rpc', { method: 'turn/queue', params });
  const waiting = cli.start('session', 'wait', ref, '--json');
  expect((await cli.run('session', 'wait', ref, '--timeout', '0')).status).toBe(5);
  expect(await cli.refusal('session', 'delete', ref)).toContain('has a turn running');
  await open();
  const { status, stdout } = await waiting.ended;
  expect([status, JSON.parse(stdout)]).toMatchObject([
    7,
    { isIdle: true, turn: { input: 'exit 7' } },
  ]);

  await fleet.api.post(`${session}/turns`, { text: 'sleep 600' });
  const deleted = await cli.run('session', 'delete', ref, '--force', '--json');
  expect(JSON.parse(deleted.stdout)).toEqual({ ref, deleted: true });
  for (const command of ['wait', 'delete'])
    expect((await cli.run('session', command, ref)).status).toBe(4);
});

test('a mistake in hub.toml is reported, and the hub goes on serving', async () => {
  const path = join(box.home, '.config/evener/hub.toml');
  const good = await readFile(path);
  onTestFinished(() => writeFile(path, good));
  await appendFile(path, 'oops = \n');
  await fleet.api.post('/v1/hosts/box/attach');
  const ran = await Cli.of(fleet).run('session', 'run', 'box', 'echo hi');
  expect(ran).toMatchObject({
    stdout: 'hi\n',
    stderr: expect.stringMatching(/hub\.toml.*line \d/),
  });
  const { stdout } = await Cli.of(fleet).run('host', 'doctor', 'box');
  expect(stdout).toMatch(/hub\.toml.*line \d[^]*handshake/);
});

import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { SYSTEM } from '#api/actor';
import { pruneEvents, recordEvent } from '#events/log';
import { openDatabase, transact } from '#store/database';
import { Rest } from '#test/support/clients';
import { EventStream } from '#test/support/event-stream';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 2 });

const other = () => fleet.rest(fleet.replicas[1]!);
const newest = async () => (await fleet.api.get('/v1/events?order=desc&limit=1')).resumeCursor;
const read = async (query: string, api = fleet.api) =>
  (await api.get(`/v1/events?${query}`)).events;
const labels = (events: any[]) => events.map(({ type, host }) => `${type} ${host ?? ''}`.trim());
const relabel = (name: string, to: object) =>
  fleet.api.ok('PUT', `/v1/hosts/${name}/labels`, { labels: to });

async function limitedTo(selector: string, scopes = ['read']) {
  const { id, token } = await fleet.api.post('/v1/tokens', { name: 'limited', scopes, selector });
  return Object.assign(new Rest(other().url, token), { id });
}

function database() {
  const db = openDatabase(fleet.postgres.url);
  onTestFinished(() => db.destroy());
  return db;
}

/** A transaction that has written an event, and has not ended. */
async function uncommitted(actor: string) {
  const client = new pg.Client(fleet.postgres.url);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query('begin');
  await client.query(`insert into events (type, actor, data) values ('release.added', $1, '{}')`, [
    actor,
  ]);
  return client;
}

describe('order', () => {
  test('an event that is written first and commits last reaches a pager and a stream', async () => {
    const actors = (events: any[]) => events.map((event) => event.actor);
    const start = await newest();
    const stream = await EventStream.open(other());
    const slow = await uncommitted('slow');
    const undone = await uncommitted('undone');
    const quick = await uncommitted('quick');

    await quick.query('commit');
    const first = await fleet.api.get(`/v1/events?cursor=${start}`);
    expect(actors(first.events)).toEqual(['quick']);
    await expect.poll(() => actors(stream.events)).toEqual(['quick']);
    await undone.query('rollback');
    await slow.query('commit');

    expect(actors(await read(`cursor=${first.resumeCursor}`))).toEqual(['slow']);
    await expect.poll(() => actors(stream.events)).toEqual(['quick', 'slow']);
  });

  test('a reader that races eight writers gets each event once, in the order of the log', async () => {
    const db = database();
    const start = await newest();
    const stream = await EventStream.open(other());
    let isWriting = true;
    const writing = Promise.all(
      Array.from({ length: 8 }, async (_, writer) => {
        for (let n = 0; n < 80; n++) {
          await transact(db, async (tx) => {
            await recordEvent(tx, SYSTEM, { type: 'release.added', data: { writer, n } });
            await new Promise((resolve) => setTimeout(resolve, (writer * n) % 7));
          });
        }
      }),
    ).finally(() => (isWriting = false));

    const paged: any[] = [];
    for (let cursor = start, isDone = false; !isDone;) {
      const wasWriting = isWriting;
      const page = await fleet.api.get(`/v1/events?limit=25&cursor=${cursor}`);
      paged.push(...page.events);
      cursor = page.resumeCursor;
      isDone = !wasWriting && !page.nextCursor;
    }
    await writing;

    expect(paged).toHaveLength(640);
    expect(paged).toEqual(await read(`limit=1000&cursor=${start}`));
    await expect.poll(() => stream.events).toEqual(paged);
    const late = await EventStream.open(fleet.api, '', { 'last-event-id': start });
    await expect.poll(() => late.events).toEqual(paged);
  });
});

describe('reading', () => {
  test('an event names its actor, token and request, and each filter finds it', async () => {
    const start = await newest();
    const bot = await fleet.api.post('/v1/tokens', { name: 'bot', scopes: ['hosts:write'] });
    const { headers } = await new Rest(other().url, bot.token).send('POST', '/v1/hosts', {
      name: 'audited',
      address: (await fleet.newMachine()).address,
    });
    const requestId = headers.get('x-request-id');
    await fleet.addHost('bystander');

    const [event, ...others] = await read(`requestId=${requestId}`);
    expect(others).toEqual([]);
    expect(event).toMatchObject({ type: 'host.added', actor: 'bot', tokenId: bot.id, requestId });
    for (const filter of ['actor=bot', `actor=${bot.id}`, 'host=audited&type=host.*,token.*']) {
      expect(await read(filter)).toEqual([event]);
    }
    expect(await read(`host=audited&since=${event.timestamp}`)).toEqual([event]);
    expect(await read(`host=audited&until=${event.timestamp}`)).toEqual([]);
    expect(labels(await read(`cursor=${start}&type=token.created`))).toEqual(['token.created']);
    expect(JSON.stringify(await read(`cursor=${start}`))).not.toContain(bot.token);

    const back = await fleet.api.get('/v1/events?order=desc&limit=1');
    expect(labels(back.events)).toEqual(['host.added bystander']);
    expect(await read(`order=desc&limit=1&cursor=${back.nextCursor}`)).toEqual([event]);
  });

  test.each([
    ['type=host.add', /not a type of event.*host\.added/],
    ['type=hosts.*', /Use one of token\.\*, .*host\.\*/],
    ['type=host.added,', /not a type of event/],
    ['cursor=12', /not one that the event log gave/],
    ['host=a%00b', /one line/],
    ['since=yesterday', /^since/],
    ['until=2016-12-31T23:59:60Z', /^until/],
    ['limit=1001', /^limit/],
    ['follow=true&order=desc', /oldest first/],
  ])('%s is refused', async (query, words) => {
    const { status, body } = await fleet.api.send('GET', `/v1/events?${query}`);
    expect(status).toBe(400);
    expect(`${body.detail} ${body.next}`).toMatch(words);
  });

  test('a filtered stream moves its id, and Last-Event-ID outranks the cursor in the URL', async () => {
    const query = `host=resumed&cursor=${await newest()}`;
    const first = await EventStream.open(fleet.api, query);
    await fleet.addHost('resumed');
    await fleet.addHost('unwanted');
    await expect.poll(() => first.lastId).toBe(await newest());
    first.close();
    await relabel('resumed', { env: 'any' });

    const second = await EventStream.open(other(), query, { 'last-event-id': first.lastId! });

    expect(labels(first.events)).toEqual(['host.added resumed']);
    await expect.poll(() => labels(second.events)).toEqual(['host.labelled resumed']);
  });
});

describe('a selector', () => {
  test('shows its hosts and its own doings, narrows at a relabel and ends at a revoke', async () => {
    await fleet.addHost('mine', { labels: { team: 'a' } });
    await fleet.addHost('leaving', { labels: { team: 'a' } });
    await fleet.addHost('theirs', { labels: { team: 'b' } });
    const limited = await limitedTo('team=a');
    await limited.post('/v1/tokens', { name: 'child', scopes: ['read'] });
    const stream = await EventStream.open(limited, 'cursor=0');
    const before = ['host.added mine', 'host.added leaving', 'token.created'];
    await expect.poll(() => labels(stream.events)).toEqual(before);

    await relabel('leaving', { team: 'b' });
    await relabel('mine', { team: 'a', env: 'dev' });

    await expect.poll(() => labels(stream.events)).toEqual([...before, 'host.labelled mine']);
    expect(await read('host=leaving', limited)).toEqual([]);
    const [hidden] = await read('host=theirs');
    expect((await limited.send('GET', `/v1/traces/${hidden.requestId}`)).status).toBe(404);
    await fleet.api.ok('DELETE', `/v1/tokens/${limited.id}`);
    await expect.poll(() => stream.hasEnded).toBe(true);
    expect(stream.error).toMatchObject({ code: 'unauthenticated' });
  });

  test("keeps a removed host's history from whoever takes its name", async () => {
    const [former, next] = [await limitedTo('team=former'), await limitedTo('team=next')];
    const { address } = await fleet.addHost('reused');
    await relabel('reused', { team: 'former' });
    await fleet.api.ok('DELETE', '/v1/hosts/reused');
    const history = await read('', former);
    expect(labels(history)).toEqual(
      expect.arrayContaining(['host.added reused', 'host.labelled reused', 'host.removed reused']),
    );

    await fleet.api.post('/v1/hosts', { name: 'reused', address, labels: { team: 'next' } });

    expect(await read('', former)).toEqual(history);
    expect(labels(await read('', next))).toEqual(['host.added reused']);
  });

  test('learns of no other host from a change to several', async () => {
    await fleet.addHost('key-one', { labels: { team: 'keys' } });
    await fleet.addHost('key-two');
    await fleet.api.post('/v1/credentials/openai/revoke', { hosts: ['key-one', 'key-two'] });

    const seen = await read('', await limitedTo('team=keys'));

    expect(labels(seen)).toContain('credential.revoke_requested key-one');
    expect(JSON.stringify(seen)).not.toContain('key-two');
    expect(await read('type=credential.revoke_requested')).toHaveLength(2);
  });
});

test('a trace is the same timeline by operation and by request', async () => {
  const { name } = await fleet.attachHost();
  const { headers, body } = await fleet.api.send('POST', `/v1/hosts/${name}/restart`, {});
  const { progress, id } = await fleet.api.finished(body);

  const { timeline } = await other().get(`/v1/traces/${Number(id)}`);

  expect(timeline.at(0).event).toMatchObject({ type: 'operation.created', operationId: id });
  expect(timeline.at(-1).event).toMatchObject({ type: 'operation.finished', data: { ok: true } });
  expect(timeline.flatMap((entry: any) => entry.progress?.message ?? [])).toEqual(
    progress.map((line: any) => line.message),
  );
  expect(await other().get(`/v1/traces/${headers.get('x-request-id')}`)).toMatchObject({
    timeline,
  });
  const limited = await limitedTo('team=none');
  expect((await limited.send('GET', `/v1/traces/${id}`)).status).toBe(404);
  expect((await fleet.api.send('GET', '/v1/traces/latest')).status).toBe(400);
  expect((await read('type=host.online'))[0]).toMatchObject({
    actor: 'drover',
    requestId: expect.stringMatching(/^[\da-f-]{36}$/),
  });
  await fleet.api.post(`/v1/hosts/${name}/detach`);
});

describe('a cursor that can no longer be served', () => {
  const refusal = async (query: string) => {
    const { status, body } = await fleet.api.send('GET', `/v1/events?${query}`);
    return [status, body.code];
  };

  test('says so when the database was set back, even once its position is in use again', async () => {
    const kept = await newest();
    await fleet.addRelease('lost');
    const lost = await newest();
    await fleet.sql('delete from events where position > $1', [parseInt(kept)]);

    expect(await refusal(`cursor=${lost}`)).toEqual([409, 'cursor_invalidated']);
    await fleet.addRelease('after');
    expect(await refusal(`cursor=${lost}`)).toEqual([409, 'cursor_invalidated']);
    expect((await read(`cursor=${kept}`)).at(-1).data.version).toBe('after');
  });

  test('has expired once an event after it is past the retention setting', async () => {
    const [first, second, third] = await read('limit=3');
    await fleet.sql(`update events set at = now() - interval '3 days' where position <= 2`);
    await fleet.sql(`update events set at = now() - interval '1 day' where position = 3`);

    const sweeper = await fleet.startReplica(
      { DROVER_EVENT_RETENTION_DAYS: '2', DROVER_LEASE_MS: '500' },
      'worker',
    );

    await expect.poll(() => refusal(`cursor=${first.id}`)).toEqual([410, 'cursor_expired']);
    await sweeper.kill();
    expect(await refusal(`follow=true&cursor=${first.id}`)).toEqual([410, 'cursor_expired']);
    for (const cursor of [second.id, '0']) {
      expect(await read(`limit=1&cursor=${cursor}`)).toMatchObject([{ id: third.id }]);
    }
  });

  test('is not what a reader at the end holds, however old the whole log is', async () => {
    const end = await newest();
    await fleet.sql(`update events set at = now() - interval '3 days'`);

    await pruneEvents(database(), 2);

    expect(await read('')).toHaveLength(1);
    await fleet.addRelease('fresh');
    expect((await read(`cursor=${end}`)).at(-1).data.version).toBe('fresh');
  });
});

import { describe, expect, onTestFinished, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { Device } from './device.ts';

const PUBLIC_URL = 'https://drover.example.com';
const fleet = useFleet({ replicas: 2, release: null, env: { DROVER_PUBLIC_URL: PUBLIC_URL } });
const url = (replica: number) => fleet.live[replica]!.url;
const [CREATE, READ, APPROVE, CANCEL] = ['create', 'read', 'approve', 'cancel'].map(
  (verb) => `evener/devicePairing/${verb}`,
) as [string, string, string, string];
const GONE = { state: 'expired', claims: [] };

/** A new token, with a socket on each replica. */
async function operator(scopes = ['read'], fields: object = {}, creator = fleet.api) {
  const api = await creator.withToken(scopes, fields);
  const [one, two] = [await Rpc.connect(url(0), api.token), await Rpc.connect(url(1), api.token)];
  onTestFinished(() => [one, two].forEach(({ client }) => client.close()));
  return { api, one, two };
}

async function claimed(rpc: Rpc, params: object = {}) {
  const device = new Device((await rpc.call(CREATE, params)).invitation);
  await device.poll(url(1));
  return device;
}

async function paired(rpc: Rpc, params: object = {}) {
  const device = await claimed(rpc, params);
  await rpc.call(APPROVE, device);
  return device.open((await device.poll(url(0))).body.envelope)!;
}

const statusWith = async (token: string) =>
  (await new Rest(url(1), token).send('GET', '/v1/tokens/self')).status;

describe('device pairing', () => {
  test('takes each step on another replica, and gives the token to the approved key alone', async () => {
    const { one, two } = await operator();
    const invited = await one.call(CREATE, { origin: PUBLIC_URL, tailnet: false });
    expect(invited).toEqual({
      invitation: expect.stringMatching(/^[\da-f]{48}$/),
      origin: PUBLIC_URL,
      tailnet: false,
      expiresAt: expect.closeTo(Date.now() + 600_000, -5),
    });
    const { invitation } = invited;
    const [ours, other] = [new Device(invitation), new Device(invitation, 'Other')];
    const polls = [(await ours.poll(url(1))).body, (await other.poll(url(0))).body];
    const comparison = expect.stringMatching(/^[\da-f]{4}(-[\da-f]{4}){7}$/);
    expect(polls).toEqual(Array(2).fill({ state: 'pending', comparison }));
    expect((await ours.poll(url(0), { client: 'Renamed' })).body).toEqual(polls[0]);

    const claims = [ours, other].map(({ publicKey, client }, index) => ({
      publicKey,
      client,
      comparison: polls[index].comparison,
    }));
    expect(await one.call(READ, { invitation })).toEqual({ state: 'pending', claims });
    const approved = { state: 'approved', claims, approvedKey: ours.publicKey };
    expect(await two.call(APPROVE, ours)).toEqual(approved);
    const { body } = await ours.poll(url(0));
    expect(body).toEqual({ ...polls[0], state: 'approved', envelope: expect.any(String) });

    expect(await one.call(APPROVE, ours)).toEqual(approved);
    expect(await one.refusal(APPROVE, other)).toMatchObject({ code: -32013, info: 'conflict' });
    expect((await ours.poll(url(1))).body).toEqual(body);
    expect((await other.poll(url(1))).body).toEqual({ ...polls[1], state: 'rejected' });
    expect((await new Device(invitation).poll(url(1))).body).toEqual({ state: 'rejected' });
    expect(other.open(body.envelope)).toBeNull();

    const { token } = ours.open(body.envelope)!;
    const device = await Rpc.connect(url(1), token);
    onTestFinished(() => device.client.close());
    expect((await device.call('thread/list')).data).toEqual([]);
    const rows = await fleet.sql(
      'select p::text from pairings p union select e::text from events e',
    );
    const kept = JSON.stringify(rows) + fleet.replicas.map(({ output }) => output).join('');
    for (const secret of [token, invitation]) expect(kept).not.toContain(secret);
  });

  test.for([
    [{}, { flags: 2, port: 443, host: 'drover.example.com' }],
    [{ origin: 'http://box.example' }, { flags: 0, port: 80, host: 'box.example' }],
    [
      { origin: 'https://[2001:db8::7]:9280', tailnet: true },
      { flags: 3, port: 9280, host: '2001:db8::7' },
    ],
  ])('puts the origin of %j in the envelope', async ([params, address]) => {
    const token = expect.stringMatching(/^[!-~]{1,511}$/);
    const opened = await paired((await operator()).one, params);
    expect(opened).toEqual({ version: 1, path: '/rpc', token, ...address });
  });

  test("gives each device a revocable token with the approver's rights, and ends it with theirs", async () => {
    const limits = { selector: 'env=dev', expiresInSec: 3600 };
    const { api, one } = await operator(['read', 'sessions:write'], limits);
    const [first, second] = [await paired(one), await paired(one)];
    const { scopes, selector, expiresAt } = await api.get('/v1/tokens/self');
    const own = await new Rest(url(1), first.token).get('/v1/tokens/self');
    const name = 'device: Pocket terminal';
    expect(own).toMatchObject({ name, scopes, selector, expiresAt, ownerId: api.id });

    await api.ok('DELETE', `/v1/tokens/${own.id}`);
    expect([await statusWith(first.token), await statusWith(second.token)]).toEqual([401, 200]);
    const waiting = await claimed(one);
    await fleet.api.ok('DELETE', `/v1/tokens/${api.id}`);
    expect(await statusWith(second.token)).toBe(401);
    expect((await waiting.poll(url(0))).body).toEqual({ state: 'expired' });
  });

  test('makes one token when two replicas approve different keys at once', async () => {
    const { api, one, two } = await operator();
    const first = await claimed(one);
    const second = new Device(first.invitation);
    await second.poll(url(0));
    const outcomes = await Promise.allSettled([
      one.call(APPROVE, first),
      two.call(APPROVE, second),
    ]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect(await fleet.sql('select from tokens where owner_id = $1', [api.id])).toHaveLength(1);
  });

  test("is closed to a token outside its creator's line", async () => {
    const { api, one } = await operator();
    const device = await claimed(one);
    for (const { two } of [await operator(), await operator(['read'], {}, api)]) {
      expect(await two.call(READ, device)).toEqual(GONE);
      expect(await two.refusal(APPROVE, device)).toMatchObject({ info: 'conflict' });
      await two.call(CANCEL, device);
    }
    expect((await one.call(READ, device)).state).toBe('pending');
  });

  test('reads as expired when it is cancelled, old or unknown', async () => {
    const { api, one, two } = await operator();
    const old = await claimed(one);
    await fleet.sql('update pairings set expires_at = now() where owner_id = $1', [api.id]);
    const cancelled = await claimed(one);
    expect(await two.call(CANCEL, cancelled)).toEqual(GONE);
    for (const device of [old, cancelled, new Device('0'.repeat(48))]) {
      expect(await one.call(READ, device)).toEqual(GONE);
      expect(await device.poll(url(1))).toEqual({ status: 200, body: { state: 'expired' } });
      expect(await one.refusal(APPROVE, device)).toMatchObject({ info: 'conflict' });
    }
  });

  test('holds 16 invitations for a family, and 8 keys for each', async () => {
    const { api, one, two } = await operator();
    const invited = await Promise.all(
      Array.from({ length: 16 }, (_, index) => (index % 2 ? one : two).call(CREATE)),
    );
    const child = await operator(['read'], {}, api);
    expect((await child.one.refusal(CREATE)).message).toContain('16 open invitations');
    await one.call(CANCEL, invited[0]);
    const { invitation } = await child.one.call(CREATE);
    const polls = await Promise.all(
      Array.from({ length: 10 }, (_, index) => new Device(invitation).poll(url(index % 2))),
    );
    const statuses = polls.map(({ status }) => status).sort((a, b) => a - b);
    expect(statuses).toEqual([...Array(8).fill(200), 429, 429]);
  });

  test('refuses a bad claim, and records nothing of it', async () => {
    const { one } = await operator();
    const device = new Device((await one.call(CREATE)).invitation);
    for (const changes of [
      { publicKey: '00'.repeat(32) },
      { publicKey: device.publicKey.slice(2) },
      { invitation: 'x' },
      { extra: true },
      ...['', 'x'.repeat(49), 'line\n', 'é', undefined].map((client) => ({ client })),
    ]) {
      expect((await device.poll(url(0), changes)).status, JSON.stringify(changes)).toBe(400);
    }
    expect((await device.poll(url(0), {}, { origin: url(0) })).status).toBe(403);
    const tooBig = await device.poll(url(0), { client: 'x'.repeat(1024) });
    expect(tooBig).toMatchObject({
      status: 413,
      body: { detail: expect.stringContaining('1024') },
    });
    expect(await one.call(READ, device)).toEqual({ state: 'pending', claims: [] });
    const invalid = { info: 'invalidParams' };
    expect(await one.refusal(APPROVE, device)).toMatchObject(invalid);
    expect(await one.refusal(CREATE, { origin: 'http://localhost:9280' })).toMatchObject(invalid);
  });
});

describe('mobile pairing', () => {
  const PAIR = 'evener/mobile/pairing';
  const tokenIn = ({ authUrl }: { authUrl: string }) => authUrl.split('/auth/')[1]!;

  test("links to the given origin, or else the public one, with a token that is not the caller's", async () => {
    const { api, one } = await operator(['read'], { selector: 'env=dev' });
    const given = await one.call(PAIR, { origin: 'http://192.0.2.7:9290' });
    expect(given).toEqual({ authUrl: `http://192.0.2.7:9290/auth/${tokenIn(given)}` });
    const fallback = await one.call(PAIR, { origin: url(0) });
    expect(fallback).toEqual({ authUrl: `${PUBLIC_URL}/auth/${tokenIn(fallback)}` });
    expect(new Set([api.token, tokenIn(given), tokenIn(fallback)]).size).toBe(3);

    const signedIn = await fetch(`${url(1)}/auth/${tokenIn(given)}`, { redirect: 'manual' });
    const cookie = signedIn.headers.getSetCookie()[0]!.split(';')[0]!;
    const own = await (await fetch(`${url(0)}/v1/tokens/self`, { headers: { cookie } })).json();
    expect(own).toMatchObject({ name: 'mobile app', scopes: ['read'], selector: 'env=dev' });
  });

  test('works from the command line, where a replay has no link and makes no token', async () => {
    const args = ['rpc', PAIR, '--idempotency-key', 'phone'];
    const link = JSON.parse(await Cli.of(fleet).ok(...args));
    expect(await statusWith(tokenIn(link))).toBe(200);
    const tokens = await fleet.sql('select from tokens');
    expect(JSON.parse(await Cli.of(fleet).ok(...args))).toEqual({});
    expect(await fleet.sql('select from tokens')).toEqual(tokens);
  });

  test('is a conflict without a usable origin, and a link that nobody opened is revoked', async () => {
    const { api, one } = await operator();
    const [used, unused] = [tokenIn(await one.call(PAIR)), tokenIn(await one.call(PAIR))];
    expect(await statusWith(used)).toBe(200);
    const anHourOn = `update tokens set use_by = use_by - interval '1 hour' where owner_id = $1`;
    await fleet.sql(anHourOn, [api.id]);
    const fresh = tokenIn(await one.call(PAIR));

    // A short lease brings the sweep forward.
    const bare = await fleet.rpc(
      await fleet.startReplica({ DROVER_PUBLIC_URL: '', DROVER_LEASE_MS: '500' }),
    );
    for (const params of [{}, { origin: url(0) }, { origin: 'ftp://box.example' }])
      expect(await bare.refusal(PAIR, params)).toMatchObject({ code: -32013, info: 'conflict' });
    const revoked = 'select from tokens where owner_id = $1 and revoked_at is not null';
    await expect.poll(() => fleet.sql(revoked, [api.id])).toHaveLength(1);
    expect(await Promise.all([used, unused, fresh].map(statusWith))).toEqual([200, 401, 200]);
  });
});

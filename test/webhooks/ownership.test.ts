import { beforeAll, expect, test } from 'vitest';
import { Rest } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { Receiver } from '#test/support/receiver';
import { ALLOW_LOOPBACK, hook, touch } from './fixture.ts';

const fleet = useFleet({ release: null, env: { ...ALLOW_LOOPBACK, DROVER_LEASE_MS: '1000' } });
const operator = () => fleet.api.withToken(['read', 'hosts:operate'], { selector: 'env=dev' });

beforeAll(async () => {
  await fleet.addHost('dev', { labels: { env: 'dev' } });
  await fleet.addHost('prod', { labels: { env: 'prod' } });
});

test("a webhook keeps its token's selector, and hears of no other host nor of the fleet", async () => {
  const owner = await operator();
  const { receiver, path } = await hook(fleet, { types: ['*'] }, owner);
  await touch(fleet, 'prod');
  await fleet.api.withToken(['read']);
  await touch(fleet, 'dev');

  await receiver.nth(1);

  expect(receiver.heard).toEqual(['host.labelled dev']);
  expect(await owner.get(path)).toMatchObject({ selector: 'env=dev', ownerId: owner.id });
  const wider = await owner.send('POST', '/v1/webhooks', {
    url: receiver.url,
    selector: 'env=prod',
  });
  expect(wider.status).toBe(403);
  expect(
    (await hook(fleet, { selector: 'team=ml' }, owner).then((it) => owner.get(it.path))).selector,
  ).toBe('env=dev,team=ml');
});

test('a relabel takes a host out of the log, and out of deliveries that are pending', async () => {
  await fleet.addHost('leaving', { labels: { env: 'dev' } });
  const { receiver, id, log, settled } = await hook(fleet, {}, await operator());
  receiver.answer = (response) => response.writeHead(503, { 'retry-after': '1800' }).end();
  await touch(fleet, 'leaving');
  await expect.poll(async () => (await log())[0]?.attemptCount).toBe(1);

  await fleet.api.ok('PUT', '/v1/hosts/leaving/labels', { labels: { env: 'prod' } });
  receiver.answer = 204;
  await fleet.sql('update webhook_deliveries set due_at = now() where webhook_id = $1', [id]);
  await touch(fleet, 'dev');

  await settled('delivered');
  expect(receiver.heard).toEqual(['host.labelled leaving', 'host.labelled dev']);
});

test('it survives a rotation of its token, and ends with a revoke unless it was taken over', async () => {
  const parent = await operator();
  const child = await parent.withToken(['read', 'hosts:operate']);
  const [ending, kept] = [await hook(fleet, {}, child), await hook(fleet, {}, child)];
  const { token } = await child.post('/v1/tokens/self/rotate', { overlapSec: 0 });
  expect((await new Rest(child.url, token).get('/v1/webhooks')).webhooks).toHaveLength(2);
  await touch(fleet, 'dev');
  await ending.settled('delivered');

  expect(await fleet.api.post(`${kept.path}/take-over`)).toMatchObject({ selector: 'env=dev' });
  await fleet.api.ok('DELETE', `/v1/tokens/${parent.id}`);
  await touch(fleet, 'prod');
  await touch(fleet, 'dev');

  expect((await fleet.api.send('GET', ending.path)).status).toBe(404);
  await kept.settled('delivered', 'delivered');
  await expect.poll(() => fleet.sql('select from webhooks where id = $1', [ending.id])).toEqual([]);
  expect(ending.receiver.received).toHaveLength(1);
  expect(kept.receiver.heard).toEqual(['host.labelled dev', 'host.labelled dev']);
  expect((await fleet.api.get('/v1/events?type=webhook.removed')).events).toMatchObject([
    { actor: 'drover', data: { id: ending.id, endedWithToken: child.id } },
  ]);
});

test('it ends when its token expires, and what was pending is not sent', async () => {
  const owner = await fleet.api.withToken(['read', 'hosts:operate'], { expiresInSec: 600 });
  const [ending, witness] = [await hook(fleet, {}, owner), await hook(fleet)];
  ending.receiver.answer = (response) => response.writeHead(503, { 'retry-after': '1800' }).end();
  await touch(fleet, 'dev');
  await expect.poll(async () => (await ending.log())[0]?.attemptCount).toBe(1);

  await fleet.sql('update tokens set expires_at = now() where id = $1', [owner.id]);
  await fleet.sql('update webhook_deliveries set due_at = now() where webhook_id = $1', [
    ending.id,
  ]);
  await touch(fleet, 'dev');

  expect((await fleet.api.send('GET', ending.path)).status).toBe(404);
  await witness.settled('delivered', 'delivered');
  await expect.poll(() => fleet.sql('select from webhooks where id = $1', [ending.id])).toEqual([]);
  expect(ending.receiver.received).toHaveLength(1);
});

test('to another token it does not exist', async () => {
  const { path, receiver } = await hook(fleet, {}, await operator());
  const { id } = await fleet.api.post(`${path}/ping`);
  const stranger = await operator();
  const own = await hook(fleet, {}, stranger);

  for (const [method, to] of [
    ['GET', path],
    ['PATCH', path],
    ['DELETE', path],
    ['GET', `${path}/deliveries`],
    ...['rotate', 'ping', 'redeliver'].map((verb) => ['POST', `${path}/${verb}`]),
    ['POST', `${path}/deliveries/${id}/redeliver`],
    ['POST', `${own.path}/deliveries/${id}/redeliver`],
  ]) {
    expect((await stranger.send(method!, to!)).status, `${method} ${to}`).toBe(404);
  }
  expect((await stranger.get('/v1/webhooks')).webhooks).toMatchObject([{ id: own.id }]);
  const blind = await fleet.api.withToken(['hosts:operate']);
  const refused = await blind.send('POST', '/v1/webhooks', { url: receiver.url });
  expect([refused.status, refused.body.detail]).toEqual([403, expect.stringContaining('read')]);
});

test('a replay makes no second webhook and has no secret, and bad input is named', async () => {
  const [{ url }, owner] = [await Receiver.start(), await operator()];
  const create = (fields: object, headers?: Record<string, string>) =>
    owner.send('POST', '/v1/webhooks', { url, ...fields }, headers);
  const { body: first } = await create({}, { 'idempotency-key': 'k' });
  const { body: again } = await create({}, { 'idempotency-key': 'k' });
  expect([first.secret, again.secret, again.id]).toEqual([
    expect.stringMatching(/^whsec_/),
    undefined,
    first.id,
  ]);

  expect((await create({ types: ['host.add'] })).body.next).toContain('host.added');
  expect((await create({ types: [] })).body.detail).toContain('types');
  expect((await create({ description: 'a\u0000' })).body.detail).toContain('one line');
  for (let n = 1; n < 50; n++) expect((await create({})).status).toBe(201);
  expect((await create({})).body).toMatchObject({
    status: 409,
    detail: expect.stringContaining('50 webhooks'),
  });
  await fleet.api.ok('DELETE', `/v1/tokens/${owner.id}`);
});

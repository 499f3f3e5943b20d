import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { beforeAll, expect, test } from 'vitest';
import { debianProgram } from '#test/support/debian';
import { useFleet } from '#test/support/fleet';
import { isSignedWith, Receiver } from '#test/support/receiver';
import { ALLOW_LOOPBACK, hook, touch } from './fixture.ts';

const fleet = useFleet({
  release: null,
  env: { ...ALLOW_LOOPBACK, DROVER_LEASE_MS: '1000', DROVER_WEBHOOK_TIMEOUT_MS: '60000' },
});
const hang = () => {};

beforeAll(() => fleet.addHost('a').then(() => {}));

/** Replaces the replica with one that has other settings. */
async function restart(env: NodeJS.ProcessEnv = {}) {
  await Promise.all(fleet.live.map((replica) => replica.kill()));
  return fleet.startReplica(env);
}

test('an event of a chosen type arrives signed, as the log has it, and is logged', async () => {
  await touch(fleet, 'a');
  const { receiver, secret, log, settled } = await hook(fleet);
  const all = await hook(fleet, { types: ['host.*', 'token.created'] });
  await fleet.addHost('b');
  await fleet.api.withToken(['read']);
  await touch(fleet, 'a');

  const got = await receiver.nth(1);

  expect([isSignedWith(secret, got), isSignedWith(all.secret, got)]).toEqual([true, false]);
  expect([got.event]).toEqual((await fleet.api.get('/v1/events?order=desc&limit=1')).events);
  await settled('delivered');
  expect(await log()).toMatchObject([
    { id: got.id, event: got.event, attempts: [{ status: 204 }] },
  ]);
  await expect
    .poll(() => all.receiver.heard)
    .toEqual(['host.added b', 'token.created', 'host.labelled a']);
  const kept = await fleet.sql('select w::text from webhooks w union select e::text from events e');
  expect(JSON.stringify(kept) + fleet.replicas[0]!.output).not.toContain(secret.slice(6));
});

test('a failure is retried with the same id and body, and not before its Retry-After', async () => {
  const { receiver, path, log, settled } = await hook(fleet);
  const answers: Receiver['answer'][] = [
    (response) => response.destroy(),
    (response) => response.writeHead(503, { 'retry-after': '1800' }).end(),
  ];
  receiver.answer = (response) => (answers.shift() as Function)(response);
  await touch(fleet, 'a');

  await expect.poll(async () => (await log())[0]?.attemptCount).toBe(2);
  const [{ id, attempts, nextAttemptAt }] = await log('state=pending');
  expect(attempts).toMatchObject([
    { error: expect.stringMatching(/hang up|reset/i) },
    { status: 503 },
  ]);
  expect(Date.parse(nextAttemptAt) - Date.parse(attempts[1].at)).toBeGreaterThan(1_790_000);

  receiver.answer = 200;
  await fleet.api.post(`${path}/deliveries/${id}/redeliver`);
  await settled('delivered');
  expect(receiver.received).toHaveLength(3);
  expect(new Set(receiver.received.map((it) => it.id + it.body)).size).toBe(1);
});

test('a delivery fails at its deadline, and all that failed can be sent again', async () => {
  const { receiver, id, path, settled } = await hook(fleet);
  receiver.answer = 500;
  await touch(fleet, 'a');
  await touch(fleet, 'a');
  await settled('pending', 'pending');
  await fleet.sql('update webhook_deliveries set deadline = now() where webhook_id = $1', [id]);
  await settled('failed', 'failed');

  receiver.answer = 204;
  expect(await fleet.api.post(`${path}/redeliver`)).toEqual({ queued: 2 });

  await settled('delivered', 'delivered');
  const first = await fleet.api.get(`${path}/deliveries?limit=1`);
  const second = await fleet.api.get(`${path}/deliveries?limit=1&cursor=${first.nextCursor}`);
  expect(second.nextCursor).toBeUndefined();
  expect(second.deliveries[0].id).toBe(receiver.received[0]!.id);
});

test('a ping is tried once, says how it went, and follows no redirect', async () => {
  const { receiver, secret, path } = await hook(fleet);
  const elsewhere = await Receiver.start();
  expect(await fleet.api.post(`${path}/ping`)).toMatchObject({ state: 'delivered' });
  expect(receiver.heard).toEqual(['webhook.pinged']);
  expect(isSignedWith(secret, receiver.received[0]!)).toBe(true);

  receiver.answer = (response) => response.writeHead(307, { location: elsewhere.url }).end();

  expect(await fleet.api.post(`${path}/ping`)).toMatchObject({
    state: 'failed',
    attempts: [{ status: 307, error: expect.stringContaining('follows no redirect') }],
  });
  expect(elsewhere.connections).toBe(0);
});

test('410 pauses a webhook, and resuming it sends what it missed to its new URL', async () => {
  const moved = await Receiver.start();
  const { receiver, path, settled } = await hook(fleet);
  receiver.answer = 410;
  await touch(fleet, 'a');
  await expect.poll(() => fleet.api.get(path)).toMatchObject({ paused: true, pending: 1 });
  await touch(fleet, 'a');

  await fleet.api.ok('PATCH', path, { url: moved.url, paused: false });

  await settled('delivered', 'delivered');
  expect([receiver.received.length, moved.received.length]).toEqual([1, 2]);
});

test('both secrets sign during an overlap, and only the new one after it', async () => {
  const { receiver, secret: first, path } = await hook(fleet);
  const signers = async (...secrets: string[]) => {
    await fleet.api.post(`${path}/ping`);
    return secrets.map((secret) => isSignedWith(secret, receiver.received.at(-1)!));
  };
  const { secret: second } = await fleet.api.post(`${path}/rotate`);
  expect(await signers(first, second)).toEqual([true, true]);
  const { secret: third } = await fleet.api.post(`${path}/rotate`, { overlapSec: 0 });
  expect(await signers(first, second, third)).toEqual([false, false, true]);
});

test('endpoints that never answer hold up no other', async () => {
  const dead = await Receiver.start(hang);
  const stuck = [];
  for (let n = 0; n < 70; n++) stuck.push(await hook(fleet, { url: dead.url }));
  const { receiver } = await hook(fleet);
  await touch(fleet, 'a');
  await dead.nth(70);

  await touch(fleet, 'a');
  await touch(fleet, 'a');

  await receiver.nth(3);
  expect(dead.received).toHaveLength(70);
  expect(await stuck[0]!.log()).toMatchObject(Array(3).fill({ attemptCount: 0 }));
});

test('a delivery outlives the replica that was sending it, and all that Redis held', async () => {
  const { receiver, settled } = await hook(fleet);
  receiver.answer = hang;
  await touch(fleet, 'a');
  await receiver.nth(1);
  await touch(fleet, 'a');

  await fleet.live[0]!.kill();
  receiver.answer = 204;
  const redis = new Redis(fleet.redis.url);
  await redis.flushall().finally(() => redis.disconnect());
  await Promise.all([fleet.startReplica(), fleet.startReplica()]);

  await settled('delivered', 'delivered');
  const [first, ...later] = receiver.received.map(({ id }) => id);
  expect(later).toContain(first);
  expect(new Set(later).size).toBe(2);
});

test('deliveries wait while Redis is away, and go out in order when it returns', async () => {
  const { receiver, log, settled } = await hook(fleet);
  await fleet.redis.stop();
  try {
    await touch(fleet, 'a');
    await touch(fleet, 'a');
    await settled('pending', 'pending');
  } finally {
    await fleet.startRedis();
  }

  await settled('delivered', 'delivered');
  const logged = (await log()).map(({ id }: any) => id);
  expect(receiver.received.map(({ id }) => id)).toEqual(logged.reverse());
});

test('an https endpoint hears nothing until its certificate is trusted', async () => {
  const [key, cert] = [join(fleet.dir, 'hook.key'), join(fleet.dir, 'hook.crt')];
  const request =
    'req -x509 -newkey ed25519 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1';
  execFileSync(
    await debianProgram('openssl'),
    [...request.split(' '), '-keyout', key, '-out', cert],
    { stdio: 'pipe' },
  );
  const secure = await Receiver.start(204, {
    key: readFileSync(key, 'utf8'),
    cert: readFileSync(cert, 'utf8'),
  });
  const { path, secret } = await hook(fleet, { url: secure.url });

  expect((await fleet.api.post(`${path}/ping`)).attempts[0].error).toMatch(/self.signed/);
  expect(secure.received).toEqual([]);
  await restart({ NODE_EXTRA_CA_CERTS: cert });

  await fleet.api.post(`${path}/ping`);
  expect(isSignedWith(secret, await secure.nth(1))).toBe(true);
});

test('an attempt has a deadline, and the log is kept as long as its setting says', async () => {
  await restart({ DROVER_WEBHOOK_TIMEOUT_MS: '500', DROVER_WEBHOOK_RETENTION_DAYS: '2' });
  const { receiver, path, log } = await hook(fleet);
  receiver.answer = hang;
  const [old, recent] = [
    await fleet.api.post(`${path}/ping`),
    await fleet.api.post(`${path}/ping`),
  ];
  expect(old.attempts).toMatchObject([{ error: 'No answer in 0.5 s.' }]);

  const age = 'update webhook_deliveries set created_at = now() - $2::interval where id = $1';
  await fleet.sql(age, [recent.id, '1 day']);
  await fleet.sql(age, [old.id, '3 days']);

  await expect.poll(log).toMatchObject([{ id: recent.id }]);
});

test('without the setting, loopback is refused when it is given and when it is dialled', async () => {
  const { receiver, path } = await hook(fleet);
  await restart({ DROVER_WEBHOOK_ALLOW: '' });

  for (const url of [receiver.url, receiver.url.replace('127.0.0.1', 'localhost')]) {
    for (const [method, to] of [
      ['POST', '/v1/webhooks'],
      ['PATCH', path],
    ] as const) {
      expect((await fleet.api.send(method, to, { url })).body).toMatchObject({
        status: 400,
        detail: expect.stringContaining('a loopback address'),
        next: expect.stringContaining('DROVER_WEBHOOK_ALLOW'),
      });
    }
  }
  expect((await fleet.api.post(`${path}/ping`)).attempts[0].error).toContain('a loopback address');
  expect(receiver.connections).toBe(0);
});

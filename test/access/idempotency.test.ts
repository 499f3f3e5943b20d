import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { Rest } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ replicas: 2 });

/** Sends with one key, to the replica given. */
function keyed(token = fleet.token, key: string = randomUUID()) {
  const send = (replica: number, method: string, path: string, body?: unknown) =>
    new Rest(fleet.live[replica]!.url, token).send(method, path, body, { 'idempotency-key': key });
  /** Leaves the key as a replica does that dies after acting. */
  const loseAnswer = () =>
    fleet.sql(
      `update idempotency_keys set status = null, sealed_answer = null, lease_expires_at = now()
       where key = $1`,
      [key],
    );
  return { key, send, loseAnswer };
}

async function tokensNamed(name: string) {
  return fleet.sql('select id from tokens where name = $1', [name]);
}

test('a replay gives the first answer without its secret, from any replica', async () => {
  const { send } = keyed();
  const first = await send(0, 'POST', '/v1/tokens', { name: 'once', scopes: ['read'] });
  const again = await send(1, 'POST', '/v1/tokens', { scopes: ['read'], name: 'once' });
  const { token, ...rest } = first.body;
  expect(token).toMatch(/^drv_/);
  expect([again.status, again.body]).toEqual([201, rest]);
  expect(again.headers.get('idempotent-replayed')).toBe('true');

  const other = await send(1, 'POST', '/v1/tokens', { name: 'once', scopes: ['admin'] });
  expect([other.status, other.body.code]).toEqual([409, 'conflicting_idempotency_key']);
  expect((await send(1, 'DELETE', `/v1/tokens/${rest.id}`)).status).toBe(409);
  expect(await tokensNamed('once')).toHaveLength(1);
});

test('racing duplicates act once, and all get its answer', async () => {
  const { send } = keyed();
  const body = { name: 'raced', scopes: ['read'] };
  const answers = await Promise.all(
    Array.from({ length: 12 }, (_, index) => send(index % 2, 'POST', '/v1/tokens', body)),
  );
  const [made] = await tokensNamed('raced');
  expect(answers.map((answer) => answer.body.id)).toEqual(Array(12).fill(made.id));
  expect(answers.filter((answer) => answer.body.token)).toHaveLength(1);
});

test("a key is one token's own, and expires", async () => {
  const mine = keyed();
  const theirs = keyed((await fleet.api.withToken(['read'])).token, mine.key);
  const body = { name: 'shared key', scopes: ['read'] };
  for (const { send } of [mine, theirs]) await send(0, 'POST', '/v1/tokens', body);
  expect(await tokensNamed(body.name)).toHaveLength(2);

  await fleet.sql('update idempotency_keys set expires_at = now() where key = $1', [mine.key]);
  expect((await mine.send(0, 'POST', '/v1/tokens', body)).body).toHaveProperty('token');
  expect(
    (await keyed(fleet.token, 'x'.repeat(256)).send(0, 'POST', '/v1/tokens', body)).status,
  ).toBe(400);
});

test('neither a body nor an answer is stored readably', async () => {
  await keyed().send(0, 'PUT', '/v1/credentials/openai', { value: 'sk-readable' });
  const rows = await fleet.sql('select fingerprint, sealed_answer from idempotency_keys');
  const stored = rows.map((row) => `${row.fingerprint}${row.sealed_answer}`).join();
  expect(rows.length).toBeGreaterThan(0);
  expect(stored).not.toMatch(/sk-readable|openai/);
});

test('an upload is compared by its content', async () => {
  const { send } = keyed();
  const upload = (content: string) =>
    send(0, 'POST', '/v1/releases?version=9', Buffer.from(content));
  const first = await upload('#!/bin/sh\n');
  expect(first.status).toBe(201);
  expect((await upload('#!/bin/sh\n')).body).toEqual(first.body);
  expect((await upload('#!/bin/bash\n')).body.code).toBe('conflicting_idempotency_key');
});

test('when the answer died with its replica, a retry finds the same host and operation', async () => {
  const { name, address, user, keyPath } = await fleet.newMachine();
  const twice = async (path: string, body?: object, between = async (_first: any) => {}) => {
    const { send, loseAnswer } = keyed();
    const first = await send(0, 'POST', path, body);
    await between(first.body);
    await loseAnswer();
    const second = await send(1, 'POST', path, body);
    expect(second.status, JSON.stringify(second.body)).toBe(first.status);
    return [first.body, second.body];
  };
  const finish = (operation: any) => fleet.api.finished(operation);

  const [added, addedAgain] = await twice('/v1/hosts', { name, address, user, keyPath });
  expect(addedAgain).toEqual(added);
  await twice(`/v1/hosts/${name}/attach`);
  await fleet.addRelease('2');
  await fleet.api.ok('PUT', '/v1/target-release', { version: '2' });

  const planning = keyed();
  const plan = () => planning.send(0, 'POST', `/v1/hosts/${name}/plan`);
  const { token } = (await plan()).body;
  expect((await plan()).body).not.toHaveProperty('token');
  const [deploy, deployAgain] = await twice(`/v1/hosts/${name}/deploy`, { token }, finish);
  expect(deployAgain.id).toBe(deploy.id);
  const [restart, restartAgain] = await twice(`/v1/hosts/${name}/restart`, {}, finish);
  expect(restartAgain.id).toBe(restart.id);
});

test('what cannot be repeated safely stays "outcome unknown"', async () => {
  const { id } = await fleet.api.withToken(['read']);
  const { send, loseAnswer } = keyed();
  const rotated = await send(0, 'POST', `/v1/tokens/${id}/rotate`);
  await loseAnswer();
  expect((await send(1, 'POST', `/v1/tokens/${id}/rotate`)).body.code).toBe('outcome_unknown');
  expect((await new Rest(fleet.api.url, rotated.body.token).get('/v1/tokens/self')).id).toBe(id);
});

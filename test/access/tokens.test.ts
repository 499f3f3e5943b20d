import { expect, onTestFinished, test } from 'vitest';
import { Cli } from '#test/cli/command';
import { Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ ownPostgres: true, replicas: 2, release: null });

async function statusWith(token: string) {
  return (await new Rest(fleet.live[1]!.url, token).send('GET', '/v1/tokens/self')).status;
}

/** On the replica that did not take the call. */
async function socketOf(token: string) {
  const { client } = await Rpc.connect(fleet.live[1]!.url, token);
  onTestFinished(() => client.close());
  return client;
}

test('a token is shown once, kept as a hash, and listed with its last use', async () => {
  const body = { name: 'ci', scopes: ['read'], selector: 'team=ml, env=prod', expiresInSec: 600 };
  const { status, body: made } = await fleet.api.send('POST', '/v1/tokens', body);
  expect(status).toBe(201);
  expect(made).toMatchObject({ scopes: ['read'], selector: 'env=prod,team=ml', state: 'active' });
  expect(made.lastUsedAt).toBeUndefined();

  expect(await statusWith(made.token)).toBe(200);
  const { tokens } = await fleet.api.get('/v1/tokens');
  expect(tokens.find(({ id }: any) => id === made.id)).toHaveProperty('lastUsedAt');
  const stored = await fleet.sql(
    'select t::text from tokens t union all select e::text from events e',
  );
  const everywhere = JSON.stringify([tokens, stored, fleet.replicas.map(({ output }) => output)]);
  expect(everywhere).not.toContain(made.token);
});

test('a token grants no scope, host or time that it lacks', async () => {
  const parent = await fleet.api.withToken(['read', 'hosts:operate'], {
    selector: 'env=dev',
    expiresInSec: 600,
  });
  for (const more of [
    { scopes: ['admin'] },
    { scopes: ['read', 'hosts:write'] },
    { selector: 'env=prod' },
    { expiresInSec: 6000 },
  ]) {
    const asked = { name: 'child', scopes: ['read'], ...more };
    expect(await parent.send('POST', '/v1/tokens', asked)).toMatchObject({
      status: 403,
      body: { detail: expect.stringContaining('cannot grant') },
    });
  }
  const child = await parent.withToken(['read'], { selector: { team: 'ml' } });
  expect(await child.get('/v1/tokens/self')).toMatchObject({
    selector: 'env=dev,team=ml',
    expiresAt: (await parent.get('/v1/tokens/self')).expiresAt,
  });

  expect((await child.get('/v1/tokens')).tokens.map(({ id }: any) => id)).toEqual([child.id]);
  expect((await child.send('POST', `/v1/tokens/${parent.id}/rotate`)).status).toBe(404);
  expect((await child.send('DELETE', `/v1/tokens/${parent.id}`)).status).toBe(404);
});

test.for([
  [{ scopes: [] }, 'scopes'],
  [{ scopes: ['root'] }, 'scopes'],
  [{ name: 'two\nlines' }, 'one line'],
  [{ selector: 'env' }, 'key=value'],
  [{ selector: 'env=prod,' }, 'key=value'],
  [{ selector: 'env!=prod' }, 'key=value'],
  [{ selector: 'env=a,env=b' }, 'two values'],
  [{ expiresAt: '2001-01-01T00:00:00Z' }, 'not in the future'],
] as const)('%j is refused by its cause', async ([fields, cause]) => {
  const body = { name: 'bad', scopes: ['read'], ...fields };
  expect(await fleet.api.send('POST', '/v1/tokens', body)).toMatchObject({
    status: 400,
    body: { detail: expect.stringContaining(cause) },
  });
});

test('a revoke ends the whole family on every replica, but not what an admin took over', async () => {
  const parent = await fleet.api.withToken(['read']);
  const [child, kept] = [await parent.withToken(['read']), await parent.withToken(['read'])];
  const grandchild = await child.withToken(['read']);
  const [ending, staying] = [await socketOf(grandchild.token), await socketOf(kept.token)];

  await fleet.api.post(`/v1/tokens/${kept.id}/take-over`);
  await fleet.api.ok('DELETE', `/v1/tokens/${parent.id}`);
  for (const { token } of [parent, child, grandchild]) expect(await statusWith(token)).toBe(401);
  expect(await ending.closed).toMatch(/1008.*revoked/);
  expect(await statusWith(kept.token)).toBe(200);
  expect(await staying.request('evener/host/list', {})).toEqual({ hosts: [] });
});

test('a rotation keeps what the token made, and the old secret until the overlap ends', async () => {
  const old = await fleet.api.withToken(['read']);
  const child = await old.withToken(['read']);
  const oldSocket = await socketOf(old.token);
  const rotated = await old.post('/v1/tokens/self/rotate', { overlapSec: 600 });
  const newSocket = await socketOf(rotated.token);
  expect(rotated.id).toBe(old.id);
  expect(await statusWith(old.token)).toBe(200);

  await fleet.sql('update tokens set old_expires_at = now() where id = $1', [old.id]);
  expect(await statusWith(old.token)).toBe(401);
  expect(await oldSocket.closed).toContain('1008');
  expect(newSocket.isOpen).toBe(true);
  expect(await statusWith(child.token)).toBe(200);
});

test('a token that lost the answer to its own rotation can rotate again', async () => {
  const own = await fleet.api.withToken(['read']);
  const lost = await own.post('/v1/tokens/self/rotate');
  const got = await own.post('/v1/tokens/self/rotate');
  expect([await statusWith(lost.token), await statusWith(got.token)]).toEqual([401, 200]);
});

test('an expiry ends an open socket', async () => {
  const { id, token } = await fleet.api.withToken(['read'], { expiresInSec: 600 });
  const socket = await socketOf(token);
  await fleet.sql('update tokens set expires_at = now() where id = $1', [id]);
  expect(await socket.closed).toContain('1008');
  expect((await fleet.api.get(`/v1/tokens/${id}`)).state).toBe('expired');
});

test('the command line creates, rotates and revokes a token by its name', async () => {
  const cli = Cli.of(fleet);
  const rights = ['--scope', 'read,hosts:operate', '--selector', 'env=dev', '--expires', '2h'];
  const first = (await cli.ok('token', 'create', 'bot', ...rights)).trim();
  expect((await cli.rows('token', 'list')).map((row) => row.slice(1, 5))).toContainEqual([
    'bot',
    'active',
    'read,hosts:operate',
    'env=dev',
  ]);
  const second = (await cli.ok('token', 'rotate', 'bot', '--overlap', '0')).trim();
  expect([await statusWith(first), await statusWith(second)]).toEqual([401, 200]);
  await cli.ok('token', 'revoke', 'bot', '--yes');
  expect(await statusWith(second)).toBe(401);
});

test("a token cannot take Drover's own name, nor an expiry that no timestamp can hold", async () => {
  for (const [fields, cause] of [
    [{ name: 'Drover ' }, 'acting by itself'],
    [{ name: 'late', expiresAt: '9999-12-31T23:59:59-23:00' }, 'past the year 9999'],
  ] as const) {
    const { body } = await fleet.api.send('POST', '/v1/tokens', { scopes: ['read'], ...fields });
    expect(body).toMatchObject({ status: 400, detail: expect.stringContaining(cause) });
  }
});

test('the command line refuses a blank selector, and says why a token is refused', async () => {
  const cli = Cli.of(fleet);
  const blank = await cli.run('token', 'create', 'wide', '--scope', 'read', '--selector', '');
  expect(blank).toMatchObject({ status: 2, stdout: '' });

  const { id, token } = await fleet.api.withToken(['read']);
  await fleet.api.ok('DELETE', `/v1/tokens/${id}`);
  const refusal = await cli.with({ DROVER_TOKEN: token }).refusal('host', 'list');
  expect(refusal).toContain('This token was revoked.');
});

test('a replica that cannot ask Postgres about a token closes its socket', async () => {
  const { url } = await fleet.startReplica(
    { DROVER_LEASE_MS: '2000', DROVER_SILENCE_MS: '3000' },
    'relay',
  );
  const { client } = await Rpc.connect(url, fleet.token);
  await fleet.postgres.stop();
  expect(await client.closed).toMatch(/1013.*Postgres/);
});

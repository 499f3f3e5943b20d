import { randomBytes } from 'node:crypto';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openInstallation } from '#access/installation';
import { Sealer } from '#access/sealer';
import { MIGRATIONS } from '#migrations/index';
import { openDatabase } from '#store/database';
import { applyMigrations } from '#store/migrate';
import { Cli } from '#test/cli/command';
import { startMachine } from '#test/ssh/machine';
import { Rest, Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { createDatabase, LIVABLE, query } from '#test/support/lived-in';
import { Receiver } from '#test/support/receiver';
import { Replica } from '#test/support/replica';
import { schedulesOf } from '#test/support/schedules';

const fleet = useFleet({ env: LIVABLE });
const PASSPHRASE = { DROVER_BACKUP_PASSPHRASE: 'four or five random words' };
const admin = new Cli(() => ({ ...fleet.env, ...PASSPHRASE }));

/** A server with its own stores, and the commands beside it. */
function ownStores(name: string) {
  const dataDir = join(fleet.dir, name);
  const { DROVER_PROGRAMS_DIR, DROVER_PROGRAMS_PATH } = process.env;
  const env = {
    HOME: fleet.dir,
    DROVER_DATA_DIR: dataDir,
    DROVER_PROGRAMS_DIR,
    DROVER_PROGRAMS_PATH,
  };
  const serve = () => {
    const replica = new Replica(name, env);
    onTestFinished(async () => {
      await replica.stop();
    });
    return replica.listening;
  };
  return { dataDir, serve, cli: new Cli(() => ({ ...env, ...PASSPHRASE })) };
}

test('a restore suspends every token, share link and API key until an admin reinstates it', async () => {
  const { api } = fleet;
  const host = await fleet.attachHost();
  const { ref } = (await (await fleet.rpc()).startSession(host, { cwd: '/' })).evener;
  const create = (name: string) => api.post('/v1/tokens', { name, scopes: ['admin'] });
  const [ci, leaked, rotated] = [
    await create('ci'),
    await create('leaked'),
    await create('rotated'),
  ];
  const asCi = new Rest(api.url, ci.token);
  const child = await asCi.withToken(['read']);
  const [link, leakedLink] = [
    await asCi.post(`/v1/sessions/${ref}/shares`, {}),
    await asCi.post(`/v1/sessions/${ref}/shares`, {}),
  ];
  const receiver = await Receiver.start();
  const webhook = await asCi.post('/v1/webhooks', { url: receiver.url, types: ['installation.*'] });
  const schedule = await schedulesOf(fleet).create(
    { push: { selector: 'env=none' } },
    undefined,
    asCi,
  );
  for (const provider of ['anthropic', 'openai']) {
    await api.ok('PUT', `/v1/credentials/${provider}`, { value: `a-made-up-key-for-${provider}` });
  }
  const file = join(fleet.dir, 'revoked.backup');
  await admin.ok('backup', file);
  await api.ok('DELETE', `/v1/tokens/${leaked.id}`);
  await api.ok('DELETE', `/v1/shares/${leakedLink.id}`);
  await api.post(`/v1/tokens/${rotated.id}/rotate`, { overlapSec: 0 });
  await api.ok('DELETE', `/v1/hosts/${host.name}`);

  const env = { DATABASE_URL: await createDatabase(fleet, 'suspended') };
  const said = await admin.with(env).ok('restore', file);
  expect(said).toContain('Tokens: 5. Share links: 2. API keys: 2.');
  expect(said).toContain('drover token bootstrap');
  // Drover 0.1.0 knows no suspensions, and refuses a schema that requires a migration which it lacks.
  const marks = 'select requires from migrations where requires is not null';
  const mark = { requires: '0018-suspensions' };
  expect(await query(env.DATABASE_URL, marks)).toContainEqual(mark);
  expect(await fleet.sql(marks)).not.toContainEqual(mark);
  const replica = await fleet.startReplica(env);
  onTestFinished(async () => {
    await replica.stop();
  });
  const { url } = replica;
  const answerTo = async (secret: string) => {
    const path = secret.startsWith('drs_') ? '/v1/shares/self' : '/v1/tokens/self';
    const { body } = await new Rest(url, secret).send('GET', path);
    return body.detail ?? body.state;
  };
  for (const secret of [fleet.token, ci.token, leaked.token, link.secret, leakedLink.secret]) {
    expect(await answerTo(secret)).toContain('is suspended');
  }
  expect((await fetch(`${url}/auth/${leaked.token}`, { redirect: 'manual' })).status).toBe(401);
  await expect(Rpc.connect(url, leaked.token)).rejects.toThrow(/suspended|401/);

  const { token } = await admin.with(env).json('token', 'bootstrap');
  const cli = new Cli(() => ({ HOME: fleet.dir, DROVER_URL: url, DROVER_TOKEN: token }));
  const restored = new Rest(url, token);
  expect(await cli.ok('token', 'list')).toMatch(/leaked\s+suspended/);
  expect(await restored.get(`/v1/webhooks/${webhook.id}`)).toMatchObject({ suspended: true });
  expect((await restored.send('POST', `/v1/webhooks/${webhook.id}/ping`)).status).toBe(409);
  const lesser = await restored.withToken(['admin'], { selector: 'env=dev' });
  for (const path of [`tokens/${ci.id}`, `shares/${link.id}`, 'credentials/openai']) {
    expect((await lesser.send('POST', `/v1/${path}/reinstate`)).status).toBe(403);
  }
  expect(receiver.heard).toEqual([]);

  await cli.ok('token', 'reinstate', 'ci');
  expect(await answerTo(ci.token)).toBe('active');
  expect(await answerTo(child.token)).toContain('is suspended');
  expect(await answerTo(link.secret)).toContain('is suspended');
  await cli.ok('share', 'reinstate', link.id);
  expect(await answerTo(link.secret)).toBe('active');
  expect(await answerTo(leakedLink.secret)).toContain('is suspended');
  expect((await receiver.nth(1)).event.type).toBe('installation.restored');
  expect(await restored.get(`/v1/schedules/${schedule.id}`)).toMatchObject({ ownerId: ci.id });

  const renewed = await restored.post(`/v1/tokens/${rotated.id}/rotate`, {});
  await restored.post(`/v1/tokens/${rotated.id}/reinstate`);
  expect(await answerTo(renewed.token)).toBe('active');
  expect(await answerTo(rotated.token)).toContain('replaced');
  await restored.ok('DELETE', `/v1/tokens/${leaked.id}`);
  expect((await restored.send('POST', `/v1/tokens/${leaked.id}/reinstate`)).status).toBe(409);

  const push = async () => (await restored.send('POST', '/v1/credential-pushes', {})).body;
  expect((await push()).detail).toContain('suspended the key for anthropic, openai,');
  await restored.ok('PUT', '/v1/credentials/anthropic', { value: 'a-key-that-replaces-it' });
  expect((await push()).detail).toContain('suspended the key for openai,');
  await cli.ok('credential', 'reinstate', 'openai');
  expect((await push()).hosts).toMatchObject([{ host: host.name }]);

  const { events } = await restored.get('/v1/events?actor=bootstrap');
  expect(events.map(({ type }: any) => type)).toEqual(
    expect.arrayContaining(['token.reinstated', 'share.reinstated', 'credential.reinstated']),
  );
});

test('after a backup from before an SSH key rotation, the repair that Drover names works', async () => {
  const machine = await startMachine();
  const { publicKey } = await fleet.api.get('/v1/ssh-key');
  await machine.authorise(publicKey);
  await fleet.api.post('/v1/hosts', {
    name: 'moved',
    address: machine.address,
    user: machine.user,
  });
  await fleet.api.post('/v1/hosts/moved/attach');
  const { address, user, privateKey } = await startMachine();
  await fleet.api.post('/v1/hosts', { name: 'own-key', address, user, privateKey });
  await fleet.api.post('/v1/hosts/own-key/attach');
  const file = join(fleet.dir, 'old.backup');
  await admin.ok('backup', file);
  await Cli.of(fleet).ok('ssh-key', 'rotate', '--yes');
  await fleet.addRelease('2.0.0');
  await fleet.api.deploy('moved', { version: '2.0.0' });
  await fleet.live[0]!.stop();

  const { cli, serve, dataDir } = ownStores('restored');
  expect(await cli.ok('restore', '--check', file)).toContain('The backup is whole');
  const said = await cli.ok('restore', file);
  expect(said).toContain(join(dataDir, 'admin-token'));
  expect(said).toContain('drover host adopt --all');
  const { url } = await serve();
  expect((await new Rest(url, fleet.token).send('GET', '/v1/hosts')).status).toBe(401);
  const { status, stdout } = await cli.run('host', 'adopt', '--all', '--yes');
  expect(status).toBe(1);
  expect(stdout).toContain('own-key: adopted');
  expect(stdout).toContain('moved: refuses the SSH key');
  expect(stdout).toContain(`\n${publicKey}\n`);

  await machine.authorise(publicKey);
  expect(await cli.ok('host', 'adopt', '--all', '--yes')).toContain('Adopted 2 of 2');
  await cli.ok('ssh-key', 'rotate', '--yes');
  await cli.ok('host', 'deploy', 'moved', '--yes');
  expect(await cli.json('host', 'status', 'moved')).toMatchObject({ hubVersion: '1.0.0' });
  expect(await machine.authorisedKeys()).not.toContain(publicKey);
}, 300_000);

test('a server with its own stores is backed up, and changes its key, with no settings', async () => {
  const { cli, serve, dataDir } = ownStores('small');
  const first = await serve();
  expect(await cli.json('backup', join(fleet.dir, 'small.backup'))).toMatchObject({
    includesKey: true,
  });
  await first.stop();

  await rename(join(dataDir, 'secret-key'), join(dataDir, 'old-secret-key'));
  await writeFile(join(dataDir, 'secret-key'), `${randomBytes(32).toString('base64')}\n`);
  const second = await serve();
  expect(await cli.json('secret-key', 'rotate')).toEqual({ resealed: 1, unopened: [] });
  await second.stop();

  const oldKey = await readFile(join(dataDir, 'old-secret-key'), 'utf8');
  await rename(join(dataDir, 'old-secret-key'), join(fleet.dir, 'retired-key'));
  const withOldKey = cli.with({ DROVER_SECRET_KEY: oldKey });
  expect(await withOldKey.refusal('backup', join(fleet.dir, 'no'))).toContain('is not the key');
  await cli.ok('backup', join(fleet.dir, 'stopped.backup'));
}, 300_000);

test('a backup of an older schema is migrated as it is restored', async () => {
  const [old, fresh] = [await createDatabase(fleet, 'old'), await createDatabase(fleet, 'fresh')];
  const db = openDatabase(old);
  onTestFinished(() => db.destroy());
  await db.transaction().execute((tx) => applyMigrations(tx, Object.keys(MIGRATIONS).slice(0, 3)));
  const { sshPublicKey } = await openInstallation(db, new Sealer(fleet.secretKey));
  await query(old, `insert into events (type, actor, data) values ('release.added', 'ci', '{}')`);
  const file = join(fleet.dir, 'older.backup');
  await admin.with({ DATABASE_URL: old }).ok('backup', file, '--without-key');

  const env = { DATABASE_URL: fresh, DROVER_SECRET_KEY: 'another key'.repeat(3) };
  await admin.with({ ...env, DROVER_OLD_SECRET_KEY: fleet.secretKey }).ok('restore', file);

  expect((await fleet.startReplica(env)).output).toContain(sshPublicKey);
  expect(await query(fresh, 'select type, position::int from events order by id')).toEqual([
    { type: 'release.added', position: 1 },
    { type: 'installation.restored', position: 2 },
  ]);
});

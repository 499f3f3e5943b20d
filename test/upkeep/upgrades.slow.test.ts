import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { countSealed, SEALED_COLUMNS } from '#access/sealed-columns';
import { Sealer } from '#access/sealer';
import type { SshHost } from '#embedded/sshd';
import { openDatabase } from '#store/database';
import { Cli } from '#test/cli/command';
import { Rpc } from '#test/support/clients';
import { useFleet } from '#test/support/fleet';
import { createReaderOnce, LIVABLE, liveIn } from '#test/support/lived-in';
import { addTestRelease, holdAt } from '#test/support/releases';
import { Replica } from '#test/support/replica';

const fleet = useFleet({ ownPostgres: true, replicas: 2, env: LIVABLE });
const NEW_KEY = 'the next secret key '.repeat(2).trim();
const NEW_ONLY = { DROVER_SECRET_KEY: NEW_KEY };
const BOTH = { ...NEW_ONLY, DROVER_OLD_SECRET_KEY: fleet.secretKey };
const admin = new Cli(() => ({ ...fleet.env, ...BOTH }));
const PATIENT = { timeout: 90_000, interval: 100 };

let lived: Awaited<ReturnType<typeof liveIn>>;
let deployed: SshHost;

beforeAll(async () => {
  lived = await liveIn(fleet);
  deployed = await fleet.attachHost('deployed');
  for (const version of ['even', 'odd']) await addTestRelease(fleet, version);
}, 240_000);

/** As behind a balancer without stickiness, with a client that repeats what got no answer. */
let calls = 0;
function throughAny<Result>(call: (replica: Replica) => Promise<Result>) {
  return vi.waitFor(() => {
    const serving = fleet.live.filter(({ url }) => url);
    return call(serving[calls++ % serving.length]!);
  }, PATIENT);
}

function send(method: string, path: string, payload?: object) {
  const key = { 'idempotency-key': randomUUID() };
  return throughAny((replica) => fleet.rest(replica).send(method, path, payload, key)).then(
    ({ status, body }) => {
      expect(status, JSON.stringify(body)).toBeLessThan(300);
      return body;
    },
  );
}

async function deploy(round: number) {
  const version = round % 2 ? 'odd' : 'even';
  const plan = (replica: Replica) =>
    fleet.rest(replica).post('/v1/hosts/deployed/plan', { version });
  const { token } = await throughAny(plan);
  const { id } = await send('POST', '/v1/hosts/deployed/deploy', { token });
  const finished = async () => {
    const operation = await send('GET', `/v1/operations/${id}`);
    expect(operation).toHaveProperty('result');
    return operation;
  };
  expect(await vi.waitFor(finished, PATIENT)).toMatchObject({ state: 'complete' });
}

function takeTurn(round: number) {
  const { thread } = lived;
  return throughAny(async ({ url }) => {
    const rpc = await Rpc.connect(url, fleet.token);
    try {
      const { turn } = await rpc.startTurn(
        thread,
        `sleep 0.3; echo ${round} >> ~/turns`,
        `t${round}`,
      );
      const { turns } = (
        await rpc.call('thread/read', { ref: thread.evener.ref, includeTurns: true })
      ).thread;
      expect(turns.find(({ id }: any) => id === turn.id).status).toBe('completed');
    } finally {
      rpc.client.close();
    }
  });
}

async function storeKey(round: number) {
  await send('PUT', `/v1/credentials/provider-${round % 20}`, { value: `key-${round}` });
  await takeTurn(round);
}

/** Runs `step` again and again. Each method fails if a step has. */
function keepRunning(step: (round: number) => Promise<unknown>) {
  let [rounds, stopping] = [0, false];
  const ended = (async () => {
    for (; !stopping; rounds++) await step(rounds);
    return rounds;
  })();
  ended.catch(() => {});
  const stop = () => ((stopping = true), ended);
  onTestFinished(async () => {
    await stop().catch(() => {});
  });
  const advances = (from = rounds) =>
    Promise.race([ended, vi.waitUntil(() => rounds > from, PATIENT)]);
  return { stop, advances };
}

async function restart(replica: Replica, env: NodeJS.ProcessEnv) {
  expect(await replica.stop()).toBe(0);
  await fleet.startReplica(env);
}

async function check(name: string) {
  return (await send('GET', '/v1/doctor')).checks.find((found: any) => found.name === name);
}

test('restarts one by one, a newer schema and a new secret key fail no operation and lose no turn', async () => {
  const [deploys, turns] = [keepRunning(deploy), keepRunning(storeKey)];

  // Held, so that whichever replica has this deploy must hand it over.
  const hold = await holdAt(deployed, 'verify-odd');
  await vi.waitFor(hold.reached, PATIENT);
  const [{ progress }] = await fleet.sql(
    `select progress::text from operations where result is null`,
  );
  const first = fleet.live.find(({ name }) => progress.includes(name))!;
  const second = fleet.live.find((replica) => replica !== first)!;
  expect(await first.stop()).toBe(0);
  await hold.release();
  await fleet.startReplica(BOTH);
  expect(await admin.refusal('secret-key', 'rotate')).toContain(`new key: ${second.name}.`);
  await turns.advances();
  await restart(second, BOTH);
  expect(await check('secret key')).toMatchObject({ status: 'warning' });

  expect(await admin.json('secret-key', 'rotate')).toMatchObject({ unopened: [] });
  expect(await admin.json('secret-key', 'rotate')).toEqual({ resealed: 0, unopened: [] });
  expect((await check('secret key')).detail).toBe('No value needs the old key.');

  // What a later release's migration does. From here on, this build is the previous release.
  // Like a real one, it gives way to requests and tries again.
  const migrate = () =>
    fleet.sql(`set lock_timeout = 200; alter table hosts add later text not null default '';
      alter table operations add later integer; create table later (id integer);
      insert into migrations (name) values ('9998-later')`);
  await vi.waitFor(migrate, PATIENT);
  for (const replica of fleet.live) {
    await restart(replica, NEW_ONLY);
    await Promise.all([deploys.advances(), turns.advances()]);
  }

  const [deployCount, turnCount] = await Promise.all([deploys.stop(), turns.stop()]);
  const operations = await fleet.sql(
    `select state, progress from operations where host = 'deployed'`,
  );
  expect(operations.map(({ state }) => state)).toEqual(Array(deployCount + 1).fill('complete'));
  const takers = ({ progress }: any) =>
    JSON.stringify(progress).split('took the operation').length - 1;
  expect(Math.max(...operations.map(takers))).toBeGreaterThan(1);
  const written = await readFile(join(lived.host.home, 'turns'), 'utf8');
  expect(written.trim().split('\n').map(Number)).toEqual([...Array(turnCount).keys()]);
  expect(await check('migrations')).toMatchObject({ status: 'warning' });
}, 400_000);

test('then the new key alone opens every kind of sealed value, and the old one is refused', async () => {
  const db = openDatabase(fleet.postgres.url);
  onTestFinished(() => db.destroy());
  const unopened = async () => (await countSealed(db, new Sealer(NEW_KEY))).unopened;
  expect(await unopened()).toEqual([]);

  // An SSH rotation fills the one column that is empty. It would dial this made-up host.
  await fleet.api.ok('DELETE', '/v1/hosts/behind');
  await fleet.api.post('/v1/ssh-key/rotation');
  for (const name of Object.keys(SEALED_COLUMNS)) {
    const [table, column] = name.split('.');
    expect(await fleet.sql(`select from ${table} where ${column} is not null`), name).not.toEqual(
      [],
    );
  }
  expect(await unopened()).toEqual([]);
  expect((await createReaderOnce(fleet.api)).id).toBe(lived.reader.id);

  const stale = new Replica('stale', fleet.env);
  expect(await stale.exited).not.toBe(0);
  expect(stale.output).toContain('DROVER_SECRET_KEY is not the key');
});

test('an older release neither backs up nor re-seals a newer schema', async () => {
  expect(await admin.refusal('backup', join(fleet.dir, 'partial'))).toContain('9998-later');
  expect(await admin.refusal('secret-key', 'rotate')).toContain("not this release's");
});

test('a migration that waits for a table does not hold up requests', async () => {
  await fleet.sql(`delete from migrations where name = '0005-upkeep';
    alter table migrations drop requires`);
  const dump = new pg.Client(fleet.postgres.url);
  await dump.connect();
  await dump.query('begin; lock table migrations in access share mode');
  const waiter = new Replica('waiter', { ...fleet.env, ...NEW_ONLY });
  onTestFinished(async () => {
    await waiter.kill();
    await dump.end();
    await fleet.sql(`alter table migrations add requires text;
      insert into migrations (name) values ('0005-upkeep')`);
  });

  const waiting = () => fleet.sql(`select from pg_locks where not granted and mode ~ 'AccessExcl'`);
  await expect.poll(waiting, { timeout: 60_000 }).toHaveLength(1);
  expect(await check('migrations')).toMatchObject({
    detail: expect.stringContaining('9998-later'),
  });
  expect(waiter.isRunning).toBe(true);
});

test('a running replica stops, and says why, when the schema is marked as too new', async () => {
  const marked = fleet.replicas.splice(-2);
  onTestFinished(async () => {
    await Promise.all(marked.map((replica) => replica.kill()));
  });
  await fleet.sql(`insert into migrations (name, requires) values ('9999-drop', '9998-later')`);

  for (const replica of marked) {
    expect(await replica.exited).toBe(1);
    expect(replica.errors).toEqual([expect.stringMatching(/too new.*9999-drop.*9998-later/)]);
  }
});

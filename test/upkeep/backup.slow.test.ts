import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shlex';
import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { reseal } from '#access/sealed-columns';
import { Sealer } from '#access/sealer';
import { openArchive, readArchive } from '#controller/backup/archive';
import { openDatabase } from '#store/database';
import { tablesHolding } from '#store/tables';
import { Cli, Running } from '#test/cli/command';
import { Rest, Rpc } from '#test/support/clients';
import { debianProgram } from '#test/support/debian';
import { useFleet } from '#test/support/fleet';
import {
  API_KEY,
  createDatabase,
  createReaderOnce,
  LIVABLE,
  liveIn,
  query,
} from '#test/support/lived-in';
import { Navigator } from '#test/support/navigator';
import { addTestRelease, allowHoldingSwaps, holdAt } from '#test/support/releases';

const fleet = useFleet({ env: LIVABLE });
const PASSPHRASE = 'correct horsé battery';
const OTHER_KEY = 'the key of a fresh stack'.repeat(2);
const admin = new Cli(() => fleet.env);
const inDir = (name: string) => join(fleet.dir, name);
const tablesIn = (url: string) => query(url, `select from pg_tables where schemaname = 'public'`);

let lived: Awaited<ReturnType<typeof liveIn>>;
const cursors = { before: '', after: '' };
let unfinished: { id: string };
let original: Record<string, unknown[]>;

/** Every row, without what a running replica keeps changing and what a restore must change. */
async function contents(url: string) {
  const changing = `^(sealed_.*|fingerprint|jumps|last_.*_at|seen_at|checked_at|retry_at|online|watcher_id)$`;
  const tables: Record<string, unknown[]> = {};
  for (const table of tablesHolding('state', 'bookkeeping')) {
    const rows = await query(
      url,
      `select (select jsonb_object_agg(key, value) from jsonb_each(to_jsonb(t)) where key !~ $1) as row
        from ${table} t order by 1`,
      [table === 'webhooks' ? `${changing}|position` : changing],
    );
    tables[table] = rows.map(({ row }) => row);
  }
  return tables;
}

/** Decrypts with the real `age`, which takes a passphrase only from a terminal. */
async function openWithAge(name: string, secret: string) {
  const command = [await debianProgram('age'), '-d', '-o', inDir(`${name}.gz`), inDir(name)];
  const age = new Running(['script', '-qec', command.map(quote).join(' '), '/dev/null'], {});
  const { status, stdout } = await age.answer('passphrase', `${secret}\r`);
  expect(status, stdout).toBe(0);
  return gunzipSync(await readFile(inDir(`${name}.gz`))).toString();
}

beforeAll(async () => {
  await allowHoldingSwaps(fleet);
  lived = await liveIn(fleet);
  await addTestRelease(fleet, '2.0.0');
});

test('a backup is taken in mid-deploy, with the key under a passphrase or with a warning', async () => {
  const hold = await holdAt(lived.host, 'swap');
  const newestEvent = async () => (await fleet.api.get('/v1/events?order=desc')).events[0].id;
  cursors.before = await newestEvent();
  unfinished = await fleet.api.startDeploy('alpha', { version: '2.0.0' });
  await hold.reached();
  await writeFile(inDir('passphrase'), `\uFEFF${PASSPHRASE}\r\n`);
  const [locked, bare] = await Promise.all([
    admin.run('backup', inDir('locked'), '--passphrase-file', inDir('passphrase')),
    admin.run('backup', inDir('bare')),
  ]);
  original = await contents(fleet.postgres.url);
  await hold.release();
  expect(await fleet.api.finished(unfinished)).toMatchObject({ state: 'complete' });

  cursors.after = await newestEvent();
  expect(locked).toMatchObject({ status: 0, stderr: '' });
  expect(bare.status).toBe(0);
  expect(bare.stderr).toContain('DOES NOT INCLUDE THE SECRET KEY');
  expect((await stat(inDir('locked'))).mode & 0o777).toBe(0o600);
});

test('`age` opens a backup with its passphrase, or else the secret key, and it shows no secret', async () => {
  const text = await openWithAge('locked', PASSPHRASE);
  expect(text).toContain('behind.invalid');
  expect(await openWithAge('bare', fleet.secretKey)).toContain('behind.invalid');
  expect(await openArchive(inDir('locked'), [fleet.secretKey])).toBeUndefined();
  expect(await admin.ok('restore', '--check', inDir('bare.gz'))).toContain('The backup is whole');
  for (const secret of [fleet.secretKey, fleet.token, API_KEY, 'PRIVATE KEY', PASSPHRASE]) {
    expect(text).not.toContain(secret);
    expect(text).not.toContain(Buffer.from(secret).toString('hex'));
  }
});

test('a backup that fails leaves no file, and replaces none', async () => {
  const before = await readdir(fleet.dir);
  const refusals = await Promise.all([
    admin.refusal('backup', inDir('bare')),
    admin.refusal('backup', inDir('missing/new')),
    admin.with({ DROVER_SECRET_KEY: OTHER_KEY }).refusal('backup', inDir('bare'), '--force'),
    admin.with({ DROVER_BACKUP_PASSPHRASE: 'short' }).refusal('backup', inDir('new')),
  ]);
  expect(refusals).toEqual(
    ['exists', 'Cannot write', 'is not the key', 'shorter than 12'].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(await readdir(fleet.dir)).toEqual(before);
});

test('a backup that is cut short or changed anywhere is refused', async () => {
  const whole = await readFile(inDir('bare'));
  const payload = whole.indexOf('\n', whole.indexOf('\n--- ') + 1) + 1;
  const firstChunkEnd = payload + 16 + 64 * 1024 + 16;
  const spoilt = [
    ...[30, payload - 1, payload, payload + 16, firstChunkEnd, whole.length - 1].map((length) =>
      whole.subarray(0, length),
    ),
    ...[payload - 10, payload, whole.length >> 1, whole.length - 1].map((at) =>
      whole.map((byte, index) => (index === at ? byte ^ 1 : byte)),
    ),
    Buffer.concat([whole, whole]),
  ];
  for (const bytes of spoilt) {
    await writeFile(inDir('spoilt'), bytes);
    const reading = openArchive(inDir('spoilt'), [fleet.secretKey]).then((it) => readArchive(it!));
    await expect(reading).rejects.toThrow('is cut short or damaged');
  }
});

test('so is one that is not encrypted', async () => {
  const whole = await readFile(inDir('bare.gz'));
  const lines = gunzipSync(whole)
    .toString()
    .split(/(?<=\n)/);
  const flipped = (at: number) => whole.map((byte, index) => (index === at ? byte ^ 1 : byte));
  const cases: [Uint8Array, RegExp][] = [
    ...[0, 5, 200, whole.length >> 1, whole.length - 8, whole.length - 1].map(
      (length): [Buffer, RegExp] => [whole.subarray(0, length), /is cut short/],
    ),
    [gzipSync(lines.slice(0, -1).join('')), /is cut short/],
    [gzipSync(lines.toSpliced(2, 1).join('')), /is damaged/],
    [flipped(whole.length >> 1), /is damaged/],
    [flipped(whole.length - 6), /is damaged/],
    [Buffer.concat([whole, whole]), /is damaged/],
    [Buffer.from('-- PostgreSQL database dump\n'), /is not Drover's/],
    [gzipSync('-- PostgreSQL database dump\n'), /is not Drover's/],
    [gzipSync('{"droverBackup":2}\n'), /newer format/],
  ];
  for (const [bytes, problem] of cases) {
    await writeFile(inDir('spoilt'), bytes);
    await expect(readArchive({ path: inDir('spoilt') })).rejects.toThrow(problem);
  }
});

test('nothing is written for a truncated backup, a missing key or a database in use', async () => {
  const DATABASE_URL = await createDatabase(fleet, 'untouched');
  const stranger = admin.with({ DATABASE_URL, DROVER_SECRET_KEY: OTHER_KEY });
  await writeFile(inDir('cut'), (await readFile(inDir('bare'))).subarray(0, -1));
  const refusals = await Promise.all([
    admin.with({ DATABASE_URL }).refusal('restore', inDir('cut')),
    admin.with({ DATABASE_URL: '', REDIS_URL: '' }).refusal('restore', inDir('cut')),
    stranger.refusal('restore', inDir('bare')),
    stranger.with({ DROVER_BACKUP_PASSPHRASE: 'another' }).refusal('restore', inDir('locked')),
    admin.refusal('restore', inDir('bare')),
  ]);
  expect(refusals).toEqual(
    ['cut short', 'cut short', 'DROVER_OLD_SECRET_KEY', 'does not open', 'is in use'].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(await tablesIn(DATABASE_URL)).toEqual([]);
  expect(existsSync(inDir('data'))).toBe(false);
});

test('a fresh stack with its own key takes the backup, adopts the fleet and deploys', async () => {
  const env = { DATABASE_URL: await createDatabase(fleet, 'fresh'), DROVER_SECRET_KEY: OTHER_KEY };
  const fresh = admin.with({ ...env, DROVER_BACKUP_PASSPHRASE: PASSPHRASE.normalize('NFD') });
  const unused = await fleet.startReplica(env);
  expect(await fresh.refusal('restore', inDir('locked'))).toContain(`running (${unused.name})`);
  await unused.stop();

  const restoring = fresh.start('restore', '-', '--keep-tokens', '--json');
  restoring.child.stdin.end(await readFile(inDir('locked')));
  const { stdout } = await restoring.ended;
  expect(JSON.parse(stdout)).toMatchObject({ hosts: 2, interruptedOperations: 1, activeTokens: 2 });

  const { installation, operations, events, ...copied } = await contents(env.DATABASE_URL);
  const changed = { installation: original.installation, operations: original.operations };
  const paused = { paused_because: 'Drover was restored from a backup.' };
  const schedules = original.schedules!.map((schedule) => ({ ...schedule!, ...paused }));
  expect({ ...copied, ...changed, events: original.events }).toEqual({ ...original, schedules });
  expect(installation).toEqual([
    { ...original.installation![0]!, id: JSON.parse(stdout).installation },
  ]);
  expect(installation).not.toEqual(original.installation);
  expect(operations).toHaveLength(original.operations!.length);
  expect(events).toEqual(expect.arrayContaining(original.events!));

  const { url } = await fleet.startReplica(env);
  const api = new Rest(url, fleet.token);
  expect(await api.get(`/v1/operations/${unfinished.id}`)).toMatchObject({ state: 'interrupted' });
  expect((await createReaderOnce(api)).id).toBe(lived.reader.id);
  const { checks } = await api.get('/v1/doctor');
  expect(checks).toContainEqual(expect.objectContaining({ name: 'secret key', status: 'ok' }));
  await expect.poll(() => api.host('alpha')).toMatchObject({ state: 'online' });
  const rpc = await Rpc.connect(url, fleet.token);
  const navigator = await Navigator.connect(url, fleet.token);
  expect(navigator.generationId).not.toBe((await fleet.rpc()).handshake.navigation.generationId);
  expect((await navigator.tree())['pinned Kept']).toMatchObject([{ ref: lived.thread.evener.ref }]);
  const { turn } = await rpc.startTurn(lived.thread, 'echo "$ANTHROPIC_API_KEY" | tr a-z A-Z');
  expect((await rpc.finishedCommand(lived.thread, turn.id)).output).toBe(
    `${API_KEY.toUpperCase()}\n`,
  );
  rpc.client.close();

  const client = Cli.of(fleet).with({ DROVER_URL: url });
  expect(await client.refusal('host', 'restart', 'alpha', '--yes')).toContain('drover host adopt');
  await api.ok('DELETE', '/v1/hosts/behind');
  expect(await client.json('host', 'adopt', '--all', '--yes')).toEqual({
    adopted: ['alpha'],
    failed: [],
  });
  const deployed = await api.deploy('alpha', { version: '1.0.0' });
  expect(deployed).toMatchObject({ state: 'complete' });

  const { events: since } = await api.get(`/v1/events?cursor=${cursors.before}`);
  expect(since.map(({ type }: any) => type)).toContain('installation.restored');
  expect((await api.send('GET', `/v1/events?cursor=${cursors.after}`)).body.code).toBe(
    'cursor_invalidated',
  );

  // The original is now the stranger, and its ids are not given out again.
  const late = await fleet.api.finished(await fleet.api.post('/v1/hosts/alpha/restart'));
  expect(late).toMatchObject({ errorCode: 'host_fenced' });
  expect(Number(deployed.id)).toBeGreaterThan(Number(late.id));
});

test('on a terminal, restore asks for the passphrase, and can revoke the tokens', async () => {
  const env = { DATABASE_URL: await createDatabase(fleet, 'asked'), DROVER_SECRET_KEY: OTHER_KEY };
  const restoring = admin.with(env).onTerminal('restore', inDir('locked'), '--revoke-tokens');
  const { status, stdout } = await restoring.answer('passphrase: ', `${PASSPHRASE}\r`);

  expect(status, stdout).toBe(0);
  expect(stdout).toContain('drover token bootstrap');
  expect(stdout).not.toContain(PASSPHRASE);
  expect(await query(env.DATABASE_URL, 'select from tokens where revoked_at is null')).toEqual([]);
});

test('before a rotation has re-sealed, a backup needs the old key, and says so', async () => {
  const rotating = admin.with({
    DROVER_SECRET_KEY: OTHER_KEY,
    DROVER_OLD_SECRET_KEY: fleet.secretKey,
  });
  const { stderr } = await rotating.run('backup', inDir('early'));
  expect(stderr).toContain('Keep a copy of DROVER_OLD_SECRET_KEY separately');

  await mkdir(inDir('own'), { mode: 0o700 });
  await writeFile(inDir('own/secret-key'), OTHER_KEY);
  await writeFile(inDir('own/old-secret-key'), fleet.secretKey);
  const withKeyFiles = new Cli(() => ({ HOME: fleet.dir, DROVER_DATA_DIR: inDir('own') }));
  expect(await withKeyFiles.ok('restore', '--check', inDir('early'))).toContain('key is at hand');
});

test('half-way through a rotation, one key alone gives a refusal or a warning', async () => {
  const DATABASE_URL = await createDatabase(fleet, 'halfway');
  const withOld = admin.with({ DATABASE_URL, DROVER_BACKUP_PASSPHRASE: PASSPHRASE });
  await withOld.ok('restore', inDir('bare'));
  const db = openDatabase(DATABASE_URL);
  onTestFinished(() => db.destroy());
  await reseal(db, new Sealer(OTHER_KEY, fleet.secretKey), 'installation');
  const withNew = withOld.with({ DROVER_SECRET_KEY: OTHER_KEY });
  const withBoth = withNew.with({ DROVER_OLD_SECRET_KEY: fleet.secretKey });

  expect(await withOld.refusal('backup', inDir('old-key'))).toContain('is not the key');
  expect(await withNew.run('backup', inDir('new-key'))).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('A RESTORE WOULD LOSE THEM'),
  });
  expect(await withBoth.run('backup', inDir('both'))).toMatchObject({ status: 0, stderr: '' });
});

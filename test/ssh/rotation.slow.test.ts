import { lstat, readFile, rename, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sql } from 'kysely';
import { afterEach, expect, test } from 'vitest';
import { Sealer } from '#access/sealer';
import { startSshd } from '#embedded/sshd';
import { up as initial } from '#migrations/0001-initial';
import { generateKeyPair, parseHostKey } from '#ssh/keys';
import { openDatabase } from '#store/database';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { Replica } from '#test/support/replica';
import { type Machine, proxyTo, startMachine } from './machine.ts';

const fleet = useFleet({ ownPostgres: true, replicas: 2, env: { DROVER_LEASE_MS: '2000' } });
const cli = Cli.of(fleet);
const droverKey = async (): Promise<string> => (await fleet.api.get('/v1/ssh-key')).publicKey;
const rotation = () => fleet.api.get('/v1/ssh-key/rotation');
const finishes = () => expect.poll(rotation, { timeout: 60_000 }).toMatchObject({ finished: true });
const lineOf = async ({ options }: Machine) => `${options} ${await droverKey()}\n`;

function add(name: string, { address, user }: Machine, fields: object = {}) {
  return fleet.api.post('/v1/hosts', { name, address, user, ...fields });
}

async function machineWithDroverKey(config?: string[]) {
  const machine = await startMachine(config);
  await machine.authorise(await droverKey());
  return machine;
}

async function expectReachable(name: string) {
  expect(await fleet.api.post(`/v1/hosts/${name}/plan`)).toMatchObject({ outcome: 'planned' });
}

afterEach(async () => {
  const { hosts } = await fleet.api.get('/v1/hosts');
  for (const { name, removed } of hosts) {
    if (!removed) await fleet.api.ok('DELETE', `/v1/hosts/${name}`);
  }
  await finishes();
});

test('only the lines of the old key change, and the new ones carry their options', async () => {
  const machine = await startMachine();
  const { keysFile, ownLine, home } = machine;
  const old = await droverKey();
  const other = generateKeyPair('x').publicKey;
  const options = `from="127.0.0.1",${machine.options},environment="NOTE=a \\"b\\"\t${other}"`;
  const before = `# was ${old}\r\n\n${ownLine}command="echo ${old}" ${other} ${old}\n`;
  const after = `# caf\xe9 \\n no newline`;
  await writeFile(keysFile, `${before}  ${options}\t${old}\r\n${after}`, 'latin1');
  await rename(keysFile, join(home, 'real keys'));
  await symlink('../real keys', keysFile);
  await add('own', machine);

  expect(await cli.refusal('ssh-key', 'rotate')).toContain('Add --yes');
  const shown = await cli.ok('ssh-key', 'rotate', '--yes');

  const fresh = await droverKey();
  expect(fresh).not.toBe(old);
  expect(shown).toMatch(/new backup.*\n$/);
  expect(await readFile(keysFile, 'latin1')).toBe(`${before}${after}\n${options} ${fresh}\n`);
  expect((await lstat(keysFile)).isSymbolicLink()).toBe(true);
  expect((await stat(keysFile)).mode & 0o777).toBe(0o600);
  expect(await fleet.sql('select sealed_old_ssh_key as old from installation')).toEqual([
    { old: null },
  ]);
  await expectReachable('own');
});

test("uploaded keys are erased, on jump hosts too, and the operator's lines stay", async () => {
  const machines = await Promise.all([startMachine(), startMachine(), startMachine()]);
  const [jump, first, second] = machines;
  const jumps = [{ address: jump.address, user: jump.user, privateKey: jump.privateKey }];
  await add('first', first, { keyPath: first.keyPath, jumps });
  await add('second', second, { privateKey: second.privateKey, jumps });

  expect(await cli.json('ssh-key', 'rotate', '--yes')).toMatchObject({ finished: true });

  for (const machine of machines) {
    expect(await machine.authorisedKeys()).toBe(machine.ownLine + (await lineOf(machine)));
  }
  for (const name of ['first', 'second']) {
    const host = await fleet.api.host(name);
    expect(host).toMatchObject({ usesDroverKey: true, jumps: [{ usesDroverKey: true }] });
    expect(host).not.toHaveProperty('keyPath');
    await expectReachable(name);
  }
});

test('an offline host keeps the old key alive, and is moved when it is back', async () => {
  const [near, away] = [await machineWithDroverKey(), await machineWithDroverKey()];
  const network = await proxyTo(away);
  await add('near', near);
  await add('away', away, { address: network.address });
  network.cut();

  const { status, stdout } = await cli.run('ssh-key', 'rotate', '--yes');

  expect([status, stdout]).toEqual([1, expect.stringContaining('away: away is unreachable')]);
  expect(await near.authorisedKeys()).toBe(near.ownLine + (await lineOf(near)));
  const fresh = await droverKey();
  await cli.refusal('ssh-key', 'rotate', '--yes');
  expect(await droverKey()).toBe(fresh);

  network.restore();
  await expectReachable('away');
  await finishes();
  expect(await away.authorisedKeys()).toBe(away.ownLine + (await lineOf(away)));
});

test('a jump host without a shell is left to the operator, and stays usable meanwhile', async () => {
  const [jump, box] = [
    await machineWithDroverKey(['ForceCommand false']),
    await machineWithDroverKey(),
  ];
  await add('behind', box, { jumps: [{ address: jump.address, user: jump.user }] });
  const reason = async () =>
    JSON.parse((await cli.run('ssh-key', 'rotate', '--yes', '--json')).stdout).stuck[0]?.reason;

  expect(await reason()).toMatch(/jump host .* does not accept the new key.*Authorise/s);
  await expectReachable('behind');
  await jump.authorise(await droverKey());
  expect(await reason()).toMatch(/still accepts the old key.*Remove/s);
  await writeFile(jump.keysFile, await lineOf(jump));
  expect(await reason()).toBeUndefined();
  await expectReachable('behind');
});

test('a jump host whose forced command never ends does not hold up the host behind it', async () => {
  const jump = await machineWithDroverKey(['ForceCommand cat >/dev/null']);
  const box = await machineWithDroverKey();
  await add('behind', box, { jumps: [{ address: jump.address, user: jump.user }] });

  const { stdout } = await cli.run('ssh-key', 'rotate', '--yes');

  expect(stdout).toMatch(/jump host .* does not accept the new key.*Authorise/s);
  expect(await box.authorisedKeys()).toBe(box.ownLine + (await lineOf(box)));
});

test("an upload's narrower options do not replace those of Drover's key on that account", async () => {
  const [bastion, box] = [await startMachine(), await machineWithDroverKey()];
  await writeFile(bastion.keysFile, `no-port-forwarding,${bastion.ownLine}`);
  await bastion.authorise(await droverKey());
  await add('bastion', bastion, { privateKey: bastion.privateKey });
  await cli.ok('ssh-key', 'rotate', '--yes');

  await add('behind', box, {
    privateKey: box.privateKey,
    jumps: [{ address: bastion.address, user: bastion.user }],
  });

  await expectReachable('behind');
});

test('a host that allows one key for each login is reached throughout', async () => {
  const machine = await machineWithDroverKey(['MaxAuthTries 1']);
  await add('strict', machine);

  await cli.ok('ssh-key', 'rotate', '--yes');

  expect(await machine.authorisedKeys()).toBe(machine.ownLine + (await lineOf(machine)));
});

test('an open link stops logging in with an uploaded key once that is erased', async () => {
  const machine = await startMachine();
  const network = await proxyTo(machine);
  await add('uploaded', machine, { address: network.address, privateKey: machine.privateKey });
  await fleet.api.post('/v1/hosts/uploaded/attach');
  await cli.ok('ssh-key', 'rotate', '--yes');

  const keyOfNextLogin = async () => {
    const before = machine.logins();
    network.cut();
    network.restore();
    await expect.poll(machine.logins).toBeGreaterThan(before);
    const log = await readFile(join(machine.dir, 'sshd.log'), 'utf8');
    return log.match(/(?<=Accepted publickey.*)SHA256:\S+/g)?.at(-1);
  };

  await expect.poll(keyOfNextLogin).toBe(parseHostKey(await droverKey())!.fingerprint);
});

test('the old key stays while sshd does not honour the new line', async () => {
  const managed = join(fleet.dir, 'managed_keys');
  const machine = await machineWithDroverKey();
  await machine.sshd.stop();
  const original = await machine.authorisedKeys();
  await writeFile(managed, original);
  const sshd = await startSshd(machine.dir, { config: [`AuthorizedKeysFile "${managed}"`] });
  try {
    await add('managed', machine);

    expect((await cli.run('ssh-key', 'rotate', '-y')).stdout).toContain('does not accept the new');
    expect(await machine.authorisedKeys()).toContain(original);
    await expectReachable('managed');
  } finally {
    await sshd.stop();
  }
});

test('a link that was open before a rotation opens new connections after it', async () => {
  const machine = await machineWithDroverKey(['MaxSessions 1']);
  const network = await proxyTo(machine);
  await add('linked', machine, { address: network.address });
  await fleet.api.post('/v1/hosts/linked/attach');
  const clients = await Promise.all(fleet.live.map((replica) => fleet.rpc(replica)));
  const host = { name: 'linked', home: machine.home };
  for (const rpc of clients) await rpc.startSession(host);

  await cli.ok('ssh-key', 'rotate', '--yes');
  network.cut();
  network.restore();

  for (const rpc of clients) {
    await expect.poll(() => rpc.startSession(host).catch(String)).toHaveProperty('evener');
  }
  expect(await fleet.events('linked')).not.toContain('host.updated');
});

test.each([1, 2, 3, 4])('workers killed at connection %i leave a host reachable', async (nth) => {
  const machine = await machineWithDroverKey();
  await add('cut', machine);

  await fleet.api.post('/v1/ssh-key/rotation');
  await expect.poll(machine.logins, { interval: 2 }).toBeGreaterThanOrEqual(nth);
  await Promise.all(fleet.live.map((replica) => replica.kill()));
  await fleet.startReplica();

  await finishes();
  expect(await machine.authorisedKeys()).toBe(machine.ownLine + (await lineOf(machine)));
  await expectReachable('cut');
});

test('a database of the first schema opens, and its host logs in and is rotated', async () => {
  const machine = await startMachine();
  await fleet.sql('create database earlier');
  const url = fleet.postgres.url.replace(/\/\w+(\?|$)/, '/earlier$1');
  const [db, sealer] = [openDatabase(url), new Sealer(fleet.secretKey)];
  const own = generateKeyPair('drover');
  const entry = JSON.stringify({ address: machine.address, user: machine.user });
  try {
    await initial(db as never);
    await sql`create table migrations as select '0001-initial' as name`.execute(db);
    await sql`insert into installation (id, sealed_ssh_key, ssh_public_key) values (gen_random_uuid(),
      ${sealer.seal('installation ssh key', own.privateKey)}, ${own.publicKey})`.execute(db);
    await sql`insert into hosts (name, entry, generation, first_generation, incarnation_id,
      presence_epoch, sealed_key) values ('kept', ${entry}, 1, 1, gen_random_uuid(), 1,
      ${sealer.seal('login key kept', machine.privateKey)})`.execute(db);
  } finally {
    await db.destroy();
  }
  const env = { ...fleet.env, DATABASE_URL: url };
  const replica = new Replica('upgraded', env);
  try {
    await replica.listening;
    const { token } = await new Cli(() => env).json('token', 'bootstrap');
    const upgraded = cli.with({ DROVER_URL: replica.url, DROVER_TOKEN: token });

    expect(await upgraded.ok('host', 'key')).toBe(`${own.publicKey}\n`);
    expect(await upgraded.json('host', 'status', 'kept')).toMatchObject({ usesDroverKey: false });
    const { publicKey } = await upgraded.json('ssh-key', 'rotate', '--yes');
    expect(await machine.authorisedKeys()).toContain(publicKey);
  } finally {
    await replica.kill();
  }
});

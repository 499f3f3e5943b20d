import { execFileSync, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { generateKeyPair, parseHostKey, publicKeyOf } from '#ssh/keys';
import { Cli } from '#test/cli/command';
import { useFleet } from '#test/support/fleet';
import { type Machine, startMachine } from './machine.ts';

const fleet = useFleet();

function block(alias: string, { sshd, user }: Machine, ...lines: string[]) {
  const settings = ['HostName 127.0.0.1', `Port ${sshd.port}`, `User ${user}`, ...lines];
  return `Host ${alias}\n ${settings.join('\n ')}\n`;
}

async function knownLine({ dir, sshd }: Machine) {
  const hostKey = publicKeyOf(await readFile(join(dir, 'host_key'), 'utf8'));
  return `[127.0.0.1]:${sshd.port} ${hostKey}\n`;
}

/** The command as run by someone with this `~/.ssh`. */
async function operator(config: string, knownHosts = '') {
  const home = await mkdtemp(join(fleet.dir, 'operator '));
  const ssh = join(home, '.ssh');
  await mkdir(ssh);
  await writeFile(join(ssh, 'config'), config);
  await writeFile(join(ssh, 'known_hosts'), knownHosts);
  return { ssh, cli: Cli.of(fleet).with({ HOME: home }) };
}

/** Replaces the fleet's replica for the rest of the test. */
async function restartWith(settings: NodeJS.ProcessEnv) {
  await Promise.all(fleet.live.map((replica) => replica.stop()));
  const changed = await fleet.startReplica(settings);
  onTestFinished(async () => {
    await Promise.all([changed.stop(), fleet.startReplica()]);
  });
}

test('an alias behind two jump hosts is added, attached, and survives a changed jump key', async () => {
  const [outer, inner, box] = await Promise.all([startMachine(), startMachine(), startMachine()]);
  const { ssh, cli } = await operator(
    block('far', box, 'ProxyJump inner') +
      block('inner', inner, 'ProxyJump outer', `IdentityFile ${inner.keyPath}`) +
      block('outer', outer, `IdentityFile ${outer.keyPath}`),
    (await Promise.all([outer, inner, box].map(knownLine))).join(''),
  );
  execFileSync('ssh-keygen', ['-H', '-f', join(ssh, 'known_hosts')], { stdio: 'ignore' });
  // Two default identities, of which ssh would find that the second works.
  await writeFile(join(ssh, 'id_rsa'), generateKeyPair('unused').privateKey);
  await copyFile(box.keyPath, join(ssh, 'id_ed25519'));

  const { host } = await cli.json('host', 'add', 'far', '--yes');

  const viewOf = ({ address, user, sshd }: Machine) => ({
    address,
    user,
    hostKey: sshd.hostKeyFingerprint,
    usesDroverKey: false,
  });
  expect(host).toMatchObject(viewOf(box));
  expect(host.jumps).toEqual([viewOf(outer), viewOf(inner)]);
  expect(await cli.ok('host', 'attach', 'far')).toContain('hub 1.0.0');
  const stored = await fleet.sql(
    'select jumps::text from hosts union select data::text from events',
  );
  expect(JSON.stringify(stored) + fleet.live[0]!.output).not.toContain('PRIVATE KEY');

  const rpc = await fleet.rpc();
  const row = (await rpc.call('evener/host/list')).hosts.find(({ name }: any) => name === 'far');
  expect(row).not.toHaveProperty('jumps');
  await cli.ok('host', 'detach', 'far');
  const jumps = [outer, inner].map(({ address, user }) => ({ address, user }));
  await fleet.api.ok('PATCH', '/v1/hosts/far', { jumps });
  await fleet.api.ok('PATCH', '/v1/hosts/far', { roots: ['/srv'] });
  expect((await fleet.api.host('far')).jumps).toEqual(host.jumps);

  const presented = await inner.sshd.rotateHostKey();
  const refusal = await cli.refusal('host', 'attach', 'far');
  const suggested = /drover (host trust [^`]*)/.exec(refusal)![1]!.split(' ');
  expect(suggested).toEqual(['host', 'trust', 'far', presented, '--jump', inner.address]);
  await cli.ok(...suggested);
  expect(await cli.ok('host', 'attach', 'far')).toContain('Attached far');

  await cli.ok('host', 'remove', 'far', '--uninstall', '--yes');
  expect(await fleet.sql(`select jumps from hosts where name = 'far'`)).toEqual([{ jumps: [] }]);
});

test('an unknown host key is shown and asked about, and so is the upload', async () => {
  const box = await startMachine();
  const { cli } = await operator(block('asked', box, `IdentityFile ${box.keyPath}`));
  const fingerprint = box.sshd.hostKeyFingerprint;

  expect(await cli.refusal('host', 'add', 'asked')).toContain(fingerprint);
  expect((await cli.onTerminal('host', 'add', 'asked').answer('Trust it?', 'n\r')).status).toBe(1);
  expect((await fleet.api.send('GET', '/v1/hosts/asked')).status).toBe(404);

  const adding = cli.onTerminal('host', 'add', 'asked');
  await adding.shows('Trust it?');
  adding.child.stdin.write('y\r');
  const { stdout } = await adding.answer(`Upload ${box.keyPath}`, 'n\r');

  expect(stdout).toContain((await fleet.api.get('/v1/ssh-key')).publicKey);
  expect(await fleet.api.host('asked')).toMatchObject({
    hostKey: fingerprint,
    usesDroverKey: true,
  });
  expect(box.logins()).toBe(0);
  await cli.ok('host', 'update', 'asked', '--key', box.keyPath);
  expect(await cli.json('host', 'plan', 'asked')).toMatchObject({ outcome: 'planned' });
});

test('a certificate, a ProxyCommand and a revoked host key are refused by name', async () => {
  const box = await startMachine();
  const certificate = join(box.dir, 'cert.pub');
  await writeFile(certificate, '');
  const { cli } = await operator(
    block('signed', box, `CertificateFile ${certificate}`) +
      block('piped', box, 'ProxyCommand nc %h %p') +
      block('revoked', box),
    `@revoked ${await knownLine(box)}`,
  );

  const pin = ['--host-key', box.sshd.hostKeyFingerprint];
  expect(await cli.refusal('host', 'add', 'signed', '-y', ...pin)).toContain('SSH certificates');
  expect(await cli.refusal('host', 'add', 'piped', '-y')).toContain('ProxyCommand');
  expect(await cli.refusal('host', 'add', 'revoked', '-y')).toContain('marks as revoked');
});

test('a certificate or a locked key is no obstacle where another identity works', async () => {
  const box = await startMachine();
  const { ssh, cli } = await operator(block('mixed', box), await knownLine(box));
  const locked = join(ssh, 'id_rsa');
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-a', '1', '-N', 'example', '-f', locked]);
  expect(await cli.refusal('host', 'add', 'mixed', '-y')).toContain('--passphrase-file');
  await writeFile(`${locked}-cert.pub`, '');
  await copyFile(box.keyPath, join(ssh, 'id_ed25519'));

  await cli.ok('host', 'add', 'mixed', '-y');

  expect(await cli.json('host', 'plan', 'mixed')).toMatchObject({ outcome: 'planned' });
});

test('a lone identity is kept unless the machine refuses it', async () => {
  const box = await startMachine();
  const { ssh, cli } = await operator(block('lone', box), await knownLine(box));
  await writeFile(join(ssh, 'id_rsa'), generateKeyPair('for elsewhere').privateKey);

  const shown = await cli.ok('host', 'add', 'lone', '-y');
  await box.authorise(/^ssh-ed25519 .*/m.exec(shown)![0]);
  expect(await cli.json('host', 'plan', 'lone')).toMatchObject({ outcome: 'planned' });

  await box.sshd.stop();
  const { host } = await cli.json('host', 'add', 'down', 'lone', '-y');
  expect(host).toMatchObject({ usesDroverKey: false });
});

test('user@alias is looked up too, and a later address may bring its own user', async () => {
  const box = await startMachine();
  const config = block('short', { ...box, user: 'other' }, `IdentityFile ${box.keyPath}`);
  const { cli } = await operator(config, await knownLine(box));
  const { address, user } = box;

  const added = await cli.json('host', 'add', 'as-user', `${user}@short`, '-y');
  expect(added.host).toMatchObject({ address, user, usesDroverKey: false });

  await cli.ok('host', 'update', 'as-user', '--address', `${user}@${address}`);
  expect(await cli.json('host', 'plan', 'as-user')).toMatchObject({ outcome: 'planned' });
});

test("user@host takes ssh's port and jump host, and doctor tries that jump host anew", async () => {
  const [jump, box] = await Promise.all([startMachine(), startMachine()]);
  const { ssh, cli } = await operator(
    block('gate', jump, `IdentityFile ${jump.keyPath}`) +
      block('127.0.0.1', box, 'ProxyJump gate', `IdentityFile ${box.keyPath}`),
    await knownLine(box),
  );

  // That option pins only the last hop.
  expect(await cli.refusal('host', 'add', '127.0.0.1')).not.toContain('--host-key');
  await writeFile(join(ssh, 'known_hosts'), await knownLine(jump), { flag: 'a' });

  const { host } = await cli.json('host', 'add', 'gated', `${box.user}@127.0.0.1`, '-y');
  expect(host).toMatchObject({ address: box.address, jumps: [{ address: jump.address }] });

  await cli.ok('host', 'attach', 'gated');
  await writeFile(jump.keysFile, '');
  const { checks } = await fleet.api.get('/v1/hosts/gated/doctor');
  expect(checks.at(-1)).toMatchObject({ name: 'login', status: 'failed' });
  for (const { detail } of checks) expect(detail).toContain('jump host');
});

test('the suggested way to check a host key lists every key of the machine', async () => {
  const box = await startMachine();
  const { ssh, cli } = await operator(block('checked', box));
  const keys = ['a', 'b'].map((name) => generateKeyPair(name).publicKey);
  for (const [index, key] of keys.entries()) {
    await writeFile(join(ssh, `ssh_host_${index}_key.pub`), `${key}\n`);
  }

  const command = /`(.*ssh-keygen.*?)`/.exec(await cli.refusal('host', 'add', 'checked'))![1]!;
  const listed = execFileSync('sh', ['-c', command.replace('/etc/ssh', '.')], { cwd: ssh });

  expect(String(listed).match(/SHA256:\S+/g)).toEqual(
    keys.map((key) => parseHostKey(key)!.fingerprint),
  );
});

test('without trust on first use, --yes does not vouch for a host key', async () => {
  const box = await startMachine();
  await restartWith({ DROVER_TRUST_ON_FIRST_USE: 'false' });
  const { cli } = await operator(block('unseen', box, `IdentityFile ${box.keyPath}`));
  const fingerprint = box.sshd.hostKeyFingerprint;

  expect(await cli.refusal('host', 'add', 'unseen', '-y')).toContain('trust on first use is off');
  expect(box.logins()).toBe(0);
  await cli.ok('host', 'add', 'unseen', '-y', '--host-key', fingerprint);
});

test('without trust on first use, each unpinned hop blocks the host until it is trusted', async () => {
  const [jump, box] = await Promise.all([startMachine(), startMachine()]);
  await restartWith({ DROVER_TRUST_ON_FIRST_USE: 'false' });
  const cli = Cli.of(fleet);
  const through = ['--jump', `${jump.user}@${jump.address}`, '--jump-key', jump.keyPath];
  await cli.ok(
    'host',
    'add',
    'wary',
    `${box.user}@${box.address}`,
    '--key',
    box.keyPath,
    ...through,
  );

  expect((await fleet.api.send('POST', '/v1/hosts/wary/attach')).body).toMatchObject({
    code: 'host_key_unknown',
    data: { stage: 'hostKey', jump: `${jump.user}@${jump.address}` },
  });
  expect([(await fleet.api.host('wary')).state, jump.logins()]).toEqual(['blocked', 0]);

  const trustJump = ['host', 'trust', 'wary', jump.sshd.hostKeyFingerprint, '--jump', jump.address];
  expect(await cli.refusal(...trustJump)).toContain(box.sshd.hostKeyFingerprint);
  expect(await cli.ok('host', 'trust', 'wary', box.sshd.hostKeyFingerprint)).toContain('Attached');
});

test("a replica logs in with its own agent's key", async () => {
  const { dir, address, user, keyPath } = await startMachine();
  const socket = join(dir, 'agent');
  const agent = spawn('ssh-agent', ['-D', '-a', socket], { stdio: 'ignore' });
  onTestFinished(() => void agent.kill());
  await expect.poll(() => existsSync(socket)).toBe(true);
  const env = { PATH: process.env.PATH, SSH_AUTH_SOCK: socket };
  execFileSync('ssh-add', [keyPath], { env, stdio: 'ignore' });
  await fleet.api.post('/v1/hosts', { name: 'agented', address, user });
  const plan = () => fleet.api.post('/v1/hosts/agented/plan');
  expect((await plan()).staleFacts.message).toContain('refused the key');

  await restartWith({ DROVER_SSH_AGENT: socket });

  expect(await plan()).toMatchObject({ outcome: 'planned' });
});

import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import {
  copyFile,
  mkdir,
  readFile,
  readlink,
  rm,
  stat,
  symlink,
  writeFile,
} from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shlex';
import { expect, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { startMachine } from '#test/ssh/machine';
import { hubPath, hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { outputOn, setProfile } from '#test/support/login';
import { asOperator, putFile } from '#test/support/machines';

const fleet = useFleet({ replicas: 2, release: null });
const attach = (name: string) => fleet.api.send('POST', `/v1/hosts/${name}/attach`);
const restart = async (name: string) =>
  fleet.api.finished(await fleet.api.post(`/v1/hosts/${name}/restart`));

async function installByHand(path: string, edit = (source: string) => source) {
  await mkdir(join(path, '..'), { recursive: true });
  await writeFile(path, edit(await readFile('dist/hub.cjs', 'utf8')), { mode: 0o755 });
}

test('without a release, a host that has no hub says what to add', async () => {
  const host = await fleet.addHost();
  const rpc = await fleet.rpc();

  expect(await rpc.refusal('evener/host/attach', { host: host.name })).toMatchObject({
    code: -32014,
    info: 'hubLaunch',
    message: expect.stringContaining('drover release add --bundled'),
  });
  expect(await fleet.api.host(host.name)).toMatchObject({
    attached: false,
    lastAttachError: expect.stringContaining('no release'),
  });
  expect(await rpc.call('evener/host/plan', { name: host.name })).toMatchObject({
    outcome: 'no-token',
    terminal: true,
    staleFacts: { reason: 'controller-dirty', attached: false },
  });
});

test('a stopped hub is started, and a running one adopted as it is, with no release', async () => {
  const host = await fleet.addHost();
  await installByHand(hubPath(host));
  expect((await attach(host.name)).body).toMatchObject({
    attached: true,
    hubVersion: 'dev',
    serverName: 'evener-hub',
  });
  const { pid } = await hubRecord(host);
  await fleet.api.post(`/v1/hosts/${host.name}/detach`);
  const droverState = join(host.home, '.local/state/drover');
  await rm(droverState, { recursive: true });

  const again = await Promise.all([attach(host.name), attach(host.name)]);

  expect(again).toMatchObject([{ body: { attached: true } }, { body: { attached: true } }]);
  expect((await hubRecord(host)).pid).toBe(pid);
  expect(existsSync(droverState)).toBe(false);
  expect(await fleet.api.get('/v1/operations')).toEqual({ operations: [] });
  expect(await fleet.api.get('/v1/default-host')).toEqual({ name: host.name });
});

test('a running hub whose binary cannot be found is left alone', async () => {
  const host = await fleet.newMachine();
  const evenerPath = join(host.home, 'elsewhere/evener');
  await installByHand(evenerPath);
  await fleet.attachHost(host.name, { evenerPath });
  const { pid } = await hubRecord(host);
  await fleet.addRelease('1.0.0');
  await fleet.api.ok('PATCH', `/v1/hosts/${host.name}`, { evenerPath: '' });

  expect((await attach(host.name)).body).toMatchObject({
    detail: expect.stringContaining(`pid ${pid}`),
    next: expect.stringContaining('--evener-path'),
  });
  expect(existsSync(hubPath(host))).toBe(false);

  expect(await fleet.api.deploy(host.name, { replace: true })).toMatchObject({ state: 'complete' });
  expect(await hubRecord(host)).toMatchObject({ version: '1.0.0' });
});

test('a hub of another protocol is refused, and a deploy repairs it', async () => {
  const release = await fleet.addRelease('1.0.0');
  const host = await fleet.addHost();
  await installByHand(hubPath(host), (source) =>
    source.replaceAll('evener-appwire-v7', 'evener-appwire-v6'),
  );

  const refusal = await (await fleet.rpc()).refusal('evener/host/attach', { host: host.name });

  expect(refusal).toMatchObject({
    info: 'actionUnavailable',
    message: expect.stringContaining('evener-appwire-v6'),
  });
  expect(await fleet.api.deploy(host.name)).toMatchObject({ state: 'complete' });
  expect(await installedDigest(host)).toBe(release.digest);
  expect(await fleet.api.host(host.name)).toMatchObject({ attached: true });
});

test('paths stay text in the shell, a greeting is skipped, and a symlink is kept', async () => {
  const host = await fleet.newMachine();
  const directory = join(host.home, `it's "$(touch pwned)" \`here\` ü`);
  const [evenerPath, real, configPath] = ['evener', 'real/evener', 'my hub.toml'].map((name) =>
    join(directory, name),
  ) as [string, string, string];
  await installByHand(real);
  await symlink('real/evener', evenerPath);
  await writeFile(configPath, '');
  await writeFile(join(host.home, '.bashrc'), "printf 'hi {'\n");
  const addr = `127.0.0.1:${await freePort()}`;
  await fleet.addHost(host.name, { evenerPath, configPath, addr });

  expect(await fleet.api.deploy(host.name)).toMatchObject({ state: 'complete' });

  expect(await hubRecord(host)).toMatchObject({
    version: '1.0.0',
    bound_addr: addr,
    config_path: configPath,
  });
  expect(await readlink(evenerPath)).toBe('real/evener');
  expect(existsSync(join(host.home, 'pwned'))).toBe(false);
  expect(await fleet.api.host(host.name)).toMatchObject({ attached: true });
});

test("sessions have the login's environment, as it was at the last restart", async () => {
  const host = await fleet.addHost();
  const secret = `it's "$HOME" \\ ü\nhunter2`;
  const show = 'printf "%s|" "$https_proxy" "$LANG" "$(umask)" "$XDG_STATE_HOME" "$SECRET"';
  await setProfile(
    fleet,
    host,
    `set -x; umask 027; export https_proxy=http://a LANG=de_DE XDG_STATE_HOME=/nowhere SECRET=${quote(secret)}`,
  );

  await attach(host.name);
  expect(await outputOn(fleet, host, show)).toBe(`http://a|de_DE|0027|/nowhere|${secret}|`);
  const state = join(host.home, '.local/state/drover');
  expect((await stat(join(state, 'login'))).mode & 0o777).toBe(0o600);
  expect(await readFile(join(state, 'hub.log'), 'utf8')).not.toContain('hunter2');
  const rows = await fleet.sql(
    'select to_jsonb(h) from hosts h union all select to_jsonb(e) from events e union all select to_jsonb(o) from operations o',
  );
  expect(JSON.stringify(rows)).not.toContain('hunter2');

  await setProfile(fleet, host, 'umask 077; export https_proxy=http://b PATH=/opt/new:$PATH');
  await restart(host.name);
  expect(await outputOn(fleet, host, `${show} "\${PATH%%:*}"`)).toBe('http://b||0077|||/opt/new|');
});

test("sessions have the profile's PATH in its order, and none of an earlier one", async () => {
  const host = await fleet.addHost();
  await installByHand(hubPath(host));
  for (const name of ['va', 'vb']) await putFile(host, `${name}/tool`, `#!/bin/sh\necho ${name}\n`);
  const toolWith = async (directories: string) => {
    await setProfile(fleet, host, `export PATH=${directories}`);
    expect(await restart(host.name)).toMatchObject({ state: 'complete' });
    return outputOn(fleet, host, 'tool 2>/dev/null || echo none');
  };
  await setProfile(fleet, host, 'export PATH=$HOME/va:$HOME/vb:$PATH');
  await attach(host.name);

  expect(await toolWith('$HOME/vb:$HOME/va:$PATH')).toBe('vb\n');
  expect(await toolWith('/nowhere')).toBe('none\n');
});

test("a login's other Node does not displace nvm's", async () => {
  const host = await fleet.addHost();
  await installByHand(hubPath(host));
  await putFile(host, 'old/node', '#!/bin/sh\nexit 1\n');
  const nvm = '.nvm/versions/node/v22.0.0/bin/node';
  await putFile(host, nvm, `#!/bin/sh\nexec '${process.execPath}' "$@"\n`);
  await setProfile(fleet, host, 'export PATH=/first:$HOME/old:$PATH');

  await attach(host.name);

  expect(await outputOn(fleet, host, 'echo "${PATH%%:*}"; command -v node')).toBe(
    `/first\n${join(host.home, nvm)}\n`,
  );
});

test('the profile outranks a hub that was started by hand, whose other variables are kept and named', async () => {
  const host = await fleet.addHost();
  const show = 'echo "$CHANGED|$LATER|$GONE|$BY_HAND|$(tool)"';
  await installByHand(hubPath(host));
  await putFile(host, 'own/tool', '#!/bin/sh\necho own\n');
  await setProfile(fleet, host, 'export CHANGED=old LATER=old GONE=old');
  await asOperator(
    host,
    '(cd; . ./.profile; BY_HAND=hunter2 PATH=$HOME/own:$PATH setsid "$HOME/.local/bin/evener" hub >/dev/null 2>&1 &)',
  );
  await expect.poll(() => hubRecord(host).catch(() => undefined)).toBeDefined();
  await attach(host.name);

  await setProfile(fleet, host, 'export CHANGED=new LATER=old');
  const said = JSON.stringify(await restart(host.name));
  expect(await outputOn(fleet, host, show)).toBe('new|old|old|hunter2|own\n');
  expect(said).toMatch(/The hub keeps BY_HAND, GONE, PATH from .*drover\/environment/);
  expect(said).not.toContain('hunter2');

  await asOperator(host, "sed -i '/GONE=/d' ~/.local/state/drover/environment");
  await setProfile(fleet, host, '');
  await restart(host.name);
  expect(await outputOn(fleet, host, show)).toBe('|||hunter2|own\n');
});

test("the profile's umask and NODE_OPTIONS are for commands, and not for the hub", async () => {
  const host = await fleet.addHost();
  await installByHand(hubPath(host));
  await setProfile(fleet, host, 'umask 000; export NODE_OPTIONS=--no-such-option');

  expect((await attach(host.name)).body).toMatchObject({ attached: true });

  expect(await outputOn(fleet, host, 'echo "$(umask) $NODE_OPTIONS"')).toBe(
    '0000 --no-such-option\n',
  );
  const open = ['evener', 'drover/journal', '-perm', '/077'];
  expect(execFileSync('find', open, { cwd: join(host.home, '.local/state') }).toString()).toBe('');
});

test('a key is read once, and every replica dials with the sealed copy', async () => {
  const host = await fleet.newMachine();
  const keyPath = join(fleet.dir, 'read-once');
  await copyFile(host.keyPath, keyPath);
  await fleet.addHost(host.name, { keyPath });
  await rm(keyPath);
  await fleet.api.ok('PATCH', `/v1/hosts/${host.name}`, { roots: ['/srv'] });

  await attach(host.name);

  for (const replica of fleet.replicas) {
    expect(await (await fleet.rpc(replica)).startSession(host)).toMatchObject({
      source: host.name,
    });
  }
  const stored = JSON.stringify(await fleet.sql(`select encode(sealed_key, 'escape') from hosts`));
  expect(stored).not.toContain('PRIVATE KEY');
});

test('an encrypted key needs its passphrase, once', async () => {
  const host = await fleet.newMachine();
  const keyFile = join(fleet.dir, 'encrypted');
  await copyFile(host.keyPath, keyFile);
  execFileSync(
    'ssh-keygen',
    ['-q', '-p', '-a', '64', '-P', '', '-N', 'open sesame', '-f', keyFile],
    {
      env: { PATH: process.env.PATH, HOME: fleet.dir },
    },
  );
  const body = {
    name: host.name,
    address: `${host.user}@${host.address}`,
    privateKey: await readFile(keyFile, 'utf8'),
  };
  const refusal = async (passphrase?: string) =>
    (await fleet.api.send('POST', '/v1/hosts', { ...body, passphrase })).body.detail;

  expect(await refusal()).toContain('no passphrase');
  expect(await refusal('wrong')).toContain('passphrase is wrong');
  await fleet.api.post('/v1/hosts', { ...body, passphrase: 'open sesame' });

  expect((await attach(host.name)).body).toMatchObject({ attached: true });
});

test("Drover's own key is refused with the next step until its public half is authorised", async () => {
  const host = await fleet.addHost(undefined, { keyPath: undefined });

  expect((await attach(host.name)).body).toMatchObject({
    code: 'host_auth_failed',
    next: expect.stringContaining('authorized_keys'),
  });
  expect(await fleet.api.host(host.name)).toMatchObject({ state: 'blocked', usesDroverKey: true });

  await fleet.sshd.addHost(host.name, await fleet.api.get('/v1/ssh-key'));
  await attach(host.name);
  expect(await fleet.api.host(host.name)).toMatchObject({ state: 'online' });
});

test('an address where nothing listens is a transient failure', async () => {
  const host = await fleet.addHost(undefined, { address: `127.0.0.1:${await freePort()}` });
  const rpc = await fleet.rpc();

  expect(await rpc.refusal('evener/host/attach', { host: host.name })).toMatchObject({
    info: 'sessionUnavailable',
    message: expect.stringContaining('ECONNREFUSED'),
  });
  expect(await rpc.call('evener/host/plan', { name: host.name })).toMatchObject({
    terminal: false,
    staleFacts: { reason: 'refresh-failed' },
  });
});

test('a host key given in advance is enforced before logging in', async () => {
  const wrong = `SHA256:${'A'.repeat(43)}`;
  const [good, bad] = [
    await fleet.addHost(undefined, { hostKey: fleet.sshd.hostKeyFingerprint }),
    await fleet.addHost(undefined, { hostKey: wrong }),
  ];

  expect((await attach(good.name)).status).toBe(200);
  expect((await attach(bad.name)).body).toMatchObject({
    code: 'host_key_changed',
    data: { pinned: wrong, presented: fleet.sshd.hostKeyFingerprint },
  });
  expect(existsSync(hubPath(bad))).toBe(false);
});

test('a host key is pinned on first use, and a changed one blocks until it is accepted', async () => {
  const host = await fleet.attachHost();
  const pinned = fleet.sshd.hostKeyFingerprint;
  expect(await fleet.api.host(host.name)).toMatchObject({ hostKey: pinned });
  const presented = await fleet.sshd.rotateHostKey();

  const { body } = await attach(host.name);

  expect(body.detail).toMatch(
    new RegExp([presented, pinned].map((key) => key.replaceAll('+', '\\+')).join('.*')),
  );
  expect(body.next).toContain(`drover host trust ${host.name} ${presented}`);
  await fleet.api.ok('PATCH', `/v1/hosts/${host.name}`, { hostKey: presented });
  expect((await attach(host.name)).body).toMatchObject({ attached: true });
});

test('no edit drops a pin, so another machine at a new address is refused until it is trusted', async () => {
  const { name } = await fleet.attachHost();
  const pinned = fleet.sshd.hostKeyFingerprint;
  const { address, user, privateKey, sshd, logins } = await startMachine();
  const edit = (body: object) => fleet.api.send('PATCH', `/v1/hosts/${name}`, body);

  expect((await edit({ hostKey: '' })).body.detail).toContain('hostKey is empty');
  const moved = await edit({ address, user, privateKey, keyPath: '' });
  expect(moved.body.host).toMatchObject({ address, hostKey: pinned });
  expect((await attach(name)).body.next).toContain(`trust ${name} ${sshd.hostKeyFingerprint}`);
  expect(logins()).toBe(0);

  await edit({ jumps: [{ address: '127.0.0.1:1', hostKey: pinned }] });
  const rerouted = await edit({ jumps: [{ address }] });
  expect(rerouted.body.host.jumps).toMatchObject([{ address, hostKey: pinned }]);
});

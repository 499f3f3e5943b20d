import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import sshpk from 'sshpk';
import { describe, expect, test } from 'vitest';
import { hubPath, hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { Cli } from '#test/cli/command';
import { startLossyProxy } from '#test/cli/lossy-proxy';

const fleet = useFleet();
const cli = Cli.of(fleet);

describe('the registry', () => {
  test("a host is added with Drover's key, attached, changed and removed", async () => {
    const { address, user } = await fleet.newMachine('first');
    const added = await cli.ok('host', 'add', 'first', address, '--user', user);
    const publicKey = (await cli.ok('host', 'key')).trim();
    expect(added).toContain(publicKey);
    expect(added).toContain('drover host attach first');

    const host = await fleet.sshd.addHost('first', { publicKey });
    expect(await cli.ok('host', 'attach', 'first')).toContain('hub 1.0.0');
    expect(await cli.ok('host', 'default')).toBe('first\n');
    expect(await cli.rows('host', 'list')).toEqual([
      ['first', 'online', `${user}@${address}`, '1.0.0', expect.any(String), 'default', ''],
    ]);

    const updated = await cli.json('host', 'update', 'first', '--root', '/a', '--root', '/b');
    expect(updated.host).toMatchObject({ state: 'online', roots: ['/a', '/b'], user });
    await cli.ok('host', 'detach', 'first');
    await cli.ok('host', 'update', 'first', '--root', '');
    const status = Object.fromEntries(await cli.rows('host', 'status', 'first'));
    expect(status).toMatchObject({ State: 'new', 'Host key': fleet.sshd.hostKeyFingerprint });
    expect(status).not.toHaveProperty('Roots');

    expect(await cli.refusal('host', 'remove', 'first')).toContain('Add --yes');
    await cli.ok('host', 'remove', 'first', '--uninstall', '--yes');
    expect(existsSync(hubPath(host))).toBe(false);
    expect(await cli.json('host', 'list')).toEqual({ hosts: [] });
    expect((await cli.rows('host', 'list', '--all'))[0]?.slice(0, 2)).toEqual(['first', 'removed']);
  });

  test('an encrypted key takes its passphrase from a hidden prompt or a file', async () => {
    const key = sshpk.generatePrivateKey('ed25519');
    const publicKey = key.toPublic().toString('ssh');
    const { address, user } = await fleet.sshd.addHost('locked', { publicKey });
    const [keyFile, passphraseFile] = [join(fleet.dir, 'locked'), join(fleet.dir, 'passphrase')];
    await writeFile(keyFile, key.toString('openssh', { passphrase: 'open sesame' }));
    await writeFile(passphraseFile, 'open sesame\n');
    const add = ['host', 'add', 'locked', `${user}@${address}`, '--key', keyFile];

    expect(await cli.refusal(...add)).toContain('Add --passphrase-file');
    const typed = await cli.onTerminal(...add).answer('Passphrase for', 'open sesame\r');
    expect(typed.stdout).toContain('Added locked.');
    expect(typed.stdout).not.toContain('sesame');
    await cli.ok('host', 'update', 'locked', '--key', keyFile, '--passphrase-file', passphraseFile);
    expect(await cli.json('host', 'plan', 'locked')).toMatchObject({ outcome: 'planned' });
  });

  test("an alias is resolved with the operator's ssh_config", async () => {
    const { address, user } = await fleet.newMachine();
    const [hostname, port] = address.split(':');
    await mkdir(join(fleet.dir, '.ssh'));
    const config = `Host box\n HostName ${hostname}\n Port ${port}\n User ${user}\n`;
    await writeFile(join(fleet.dir, '.ssh/config'), `${config}Host far\n ProxyJump box\n`);

    expect((await cli.json('host', 'add', 'aliased', 'box')).host).toMatchObject({ address, user });
    const far = await cli.json('host', 'add', 'far', 'far');
    expect(far.host).toMatchObject({ address: 'far:22', jumps: [{ address, user }] });
  });

  test('a failed uninstall leaves a remnant, which is retried and recovered', async () => {
    const network = await startLossyProxy(fleet.sshd.port);
    await fleet.attachHost('stuck', { address: new URL(network.url).host });
    network.goDown();
    expect(await cli.refusal('host', 'remove', 'stuck', '--uninstall', '-y')).toContain('remnant');

    const [[id = '', ...row] = []] = await cli.rows('remnant', 'list');
    expect(row.slice(0, 3)).toEqual(['stuck', 'open', 'uninstall']);
    expect(await cli.refusal('remnant', 'retry', id)).toContain('still open');
    expect(await cli.refusal('remnant', 'recover', id)).toContain('Add --yes');
    expect(await cli.json('remnant', 'recover', id, '-y')).toMatchObject({ state: 'recovered' });
    expect(await cli.ok('remnant', 'retry', id)).toContain('already cleared');
  });

  test('a wrong token is explained on both doors', async () => {
    const stranger = cli.with({ DROVER_TOKEN: 'drv_wrong' });
    expect(await stranger.refusal('host', 'list')).toContain('not known here');
    expect(await stranger.refusal('session', 'list')).toContain('not known here');
  });
});

describe('releases and deploys', () => {
  test('a file is uploaded whole, made the target and removed', async () => {
    const [file, content] = [join(fleet.dir, 'big'), randomBytes(8 * 1024 * 1024)];
    await writeFile(file, content);
    const add = ['release', 'add', file, '--version', '7', '--platform'];
    expect(await cli.refusal(...add, 'amiga')).toContain('as in linux/arm64');
    expect(await cli.json(...add, 'linux/arm64')).toMatchObject({
      digest: createHash('sha256').update(content).digest('hex'),
      platform: 'linux/arm64',
    });
    await cli.ok('release', 'use', '7');
    expect(await cli.refusal('release', 'remove', '7')).toContain('is the target');
    await fleet.api.ok('PUT', '/v1/target-release', { version: '1.0.0' });
    await cli.ok('release', 'remove', '7');
    expect((await cli.rows('release', 'list')).map(([version]) => version)).toEqual(['1.0.0']);
  });

  test('a deploy shows its plan and asks, and a rollback undoes it', async () => {
    const host = await fleet.attachHost('web');
    const original = await installedDigest(host);
    const { digest } = await cli.json('release', 'add', '--bundled', '--version', '2.0.0');
    const deploy = ['host', 'deploy', 'web', '--version', '2.0.0'];

    expect(await cli.refusal(...deploy)).toContain('no terminal');
    expect((await cli.onTerminal(...deploy).answer('[y/N]', '\r')).status).toBe(1);
    expect((await cli.onTerminal(...deploy).answer('[y/N]', '\u0003')).status).toBe(130);
    expect(await installedDigest(host)).toBe(original);
    const { status, stdout } = await cli.onTerminal(...deploy).answer('[y/N]', 'y\r');
    expect(stdout).toMatch(/Running +1\.0\.0.*Release +2\.0\.0.*Deploy 2\.0\.0 to web.*complete/s);
    expect([status, await installedDigest(host)]).toEqual([0, digest]);

    const rollback = await cli.json('host', 'rollback', 'web', '--yes');
    expect([rollback.state, await installedDigest(host)]).toEqual(['complete', original]);
  });

  test("a plan's suggested command deploys it, showing each line of progress once", async () => {
    const host = await fleet.attachHost('api');
    const { digest } = await fleet.addRelease('3.0.0');
    const planned = await cli.ok('host', 'plan', 'api', '--version', '3.0.0');
    const suggested = /drover (host deploy .*)/.exec(planned)?.[1]?.split(' ') ?? [];
    const shown = await cli.ok(...suggested, '--yes');
    const [newest] = (await cli.json('operation', 'list', '--host', 'api')).operations;
    const progress = shown.split('\n').filter((line) => line.startsWith('  '));
    expect(progress).toEqual(newest.progress.map(({ message }: any) => `  ${message}`));
    expect(await installedDigest(host)).toBe(digest);

    const table = (await cli.onTerminal('operation', 'list', '--limit', '1').ended).stdout;
    expect(table).toMatch(/^ID +HOST +KIND.*\n\d+ +api +deploy +3\.0\.0 +complete.*--cursor/s);
  });

  test("a deploy that fails exits 1, and the release's words stay text", async () => {
    const file = join(fleet.dir, 'broken');
    await writeFile(file, '#!/bin/sh\nprintf "\\033[2Jbroken"; exit 1\n');
    const labels = ['--version', 'bad', '--platform', 'any', '--family', 'drover'];
    await cli.ok('release', 'add', file, ...labels);
    await fleet.attachHost('frail');

    const failed = await cli.run('host', 'deploy', 'frail', '--version', 'bad', '-y', '--json');
    const { id, state } = JSON.parse(failed.stdout);
    expect([failed.status, state]).toEqual([1, 'failed']);
    const shown = await cli.ok('operation', 'show', id);
    for (const text of [failed.stderr, shown]) expect(text).toContain('broken');
    expect(failed.stdout + failed.stderr + shown).not.toContain('\u001b');
    expect(await cli.refusal('operation', 'show', id, '--follow')).toContain('The deploy failed');
  });

  test('a host that gives no plan exits 1', async () => {
    await fleet.addHost('refusing', { hostKey: `SHA256:${'A'.repeat(43)}` });
    const { status, stdout, stderr } = await cli.run('host', 'plan', 'refusing', '--json');
    expect([status, JSON.parse(stdout).outcome]).toEqual([1, 'no-token']);
    expect(stderr).toContain(fleet.sshd.hostKeyFingerprint);
  });

  test('a restart whose answer is lost, and whose replica goes away, happens once', async () => {
    const host = await fleet.attachHost('steady');
    const before = await hubRecord(host);
    const proxy = await startLossyProxy(new URL(fleet.live[0]!.url).port);
    proxy.loseAnswerWith('clientOperationId');
    const restart = cli.with({ DROVER_URL: proxy.url }).start('host', 'restart', 'steady', '-y');
    await restart.shows('restart on steady');
    proxy.goDown();
    await expect.poll(async () => (await hubRecord(host)).pid).not.toBe(before.pid);
    proxy.isDown = false;

    expect([(await restart.ended).status, proxy.lost]).toEqual([0, 1]);
    const { operations } = await fleet.api.get('/v1/operations?host=steady');
    expect(operations.map(({ kind }: any) => kind)).toEqual(['restart', 'deploy']);
  });

  test('Ctrl-C leaves a deploy running, which can then be cancelled', async () => {
    const host = await fleet.attachHost('slow');
    const original = await installedDigest(host);
    const wait = 'until [ -e "$HOME/go" ]; do sleep 0.05; done';
    const script = `#!/bin/sh\n${wait}\nexec "$HOME/.local/bin/evener" "$@"\n`;
    const query = 'version=slow&platform=any&family=drover';
    await fleet.api.post(`/v1/releases?${query}`, Buffer.from(script));

    const deploy = cli.start('host', 'deploy', 'slow', '--version', 'slow', '--yes');
    await deploy.shows('launch-check');
    deploy.child.kill('SIGINT');
    const { status, stderr } = await deploy.ended;
    expect(status).toBe(130);
    const id = /operation show (\d+)/.exec(stderr)?.[1] ?? '';
    expect(await cli.json('operation', 'cancel', id)).toMatchObject({ cancelRequested: true });
    await writeFile(join(host.home, 'go'), '');
    await cli.refusal('operation', 'show', id, '--follow');
    expect(await installedDigest(host)).toBe(original);
  });

  test('a host that another installation has fenced is adopted', async () => {
    const host = await fleet.attachHost('shared');
    await writeFile(join(host.home, '.local/state/drover/fence'), 'another entry 1 elsewhere');
    expect(await cli.refusal('host', 'restart', 'shared', '--yes')).toContain('drover host adopt');
    expect(await cli.refusal('host', 'adopt', 'shared')).toContain('Add --yes');
    await cli.ok('host', 'adopt', 'shared', '--yes');
    expect(await cli.json('host', 'restart', 'shared', '-y')).toMatchObject({ state: 'complete' });
  });
});

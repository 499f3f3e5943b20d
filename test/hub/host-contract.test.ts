import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { dialAppWire } from '#appwire/dial';
import { APPWIRE_VERSION } from '#appwire/protocol';
import { finished, test } from './fixture.ts';

test('launch-check and --version describe the file', async ({ host }) => {
  const check = await host.run('launch-check', '--protocol', APPWIRE_VERSION, '--json');
  expect(JSON.parse(check.stdout)).toEqual({
    protocol: APPWIRE_VERSION,
    version: '1.0.0',
    family: 'drover',
    launch_flags: ['api-log'],
    hub_endpoint_schema: 1,
  });
  expect((await host.run('--version')).stdout).toMatch(/^evener 1\.0\.0 /);
  expect(await host.run('launch-check', '--protocol', 'v0', '--json')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('unsupported appwire protocol "v0"'),
  });
});

test('endpoint follows a hub through its life', async ({ host }) => {
  expect(await host.endpoint()).toMatchObject({ state: 'stopped', listen_source: 'config' });
  expect(existsSync(host.stateRoot)).toBe(false);

  await host.start('--addr', '127.0.0.1:0');
  const { state, running } = await host.endpoint();
  expect(state).toBe('running');
  expect(running).toMatchObject({ pid: host.hub!.pid, version: '1.0.0', listen_source: 'flag' });
  expect(readFileSync(`/proc/${running.pid}/cmdline`, 'utf8')).toContain('/evener\0hub\0');
  const health = await (await fetch(`${running.loopback_url}/api/health`)).json();
  expect(health).toMatchObject({ boot_id: running.boot_id, version: '1.0.0' });
  for (const name of ['auth-token', 'hub-endpoint.json']) {
    expect(statSync(join(host.stateRoot, name)).mode & 0o777).toBe(0o600);
  }
  expect(await host.run('hub')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('another hub is using'),
  });

  const record = join(host.stateRoot, 'hub-endpoint.json');
  writeFileSync(record, JSON.stringify({ ...running, boot_id: 'another' }));
  expect(await host.endpoint()).toMatchObject({
    state: 'unavailable',
    reason: 'identity_mismatch',
  });
  writeFileSync(record, '{');
  expect(await host.endpoint()).toMatchObject({ state: 'unavailable', reason: 'invalid_record' });

  expect(await host.stop()).toBe(0);
  expect(await host.endpoint()).toMatchObject({ state: 'stopped' });
});

test('a lock without a record means starting', async ({ host }) => {
  mkdirSync(host.stateRoot, { recursive: true });
  const holder = spawn('flock', [join(host.stateRoot, 'hub.lock'), 'sh', '-c', 'echo held; cat']);
  await once(holder.stdout, 'data');
  const report = await host.endpoint();
  holder.stdin.end();
  expect(report).toMatchObject({ state: 'starting', reason: 'lock_held_without_record' });
});

test('--config chooses the state root, and a bad file is named', async ({ host }) => {
  const config = join(host.home, 'other.toml');
  const failure = async () => (await host.run('hub', '--config', config)).stderr;
  expect(await failure()).toContain(`${config} does not exist`);
  writeFileSync(config, 'session_idle_seconds = "soon"');
  expect(await failure()).toContain('session_idle_seconds must be a whole number');

  writeFileSync(config, `addr = "127.0.0.1:0"\nhub_state_root = "${host.home}/elsewhere"`);
  await host.start('--config', config);
  expect(await host.endpoint('--config', config)).toMatchObject({
    state: 'running',
    hub_state_root: `${host.home}/elsewhere`,
  });
  expect(await host.endpoint()).toMatchObject({ state: 'stopped' });
});

test.for(['oops = ', 'max_live_sessions = "many"', 'harnesses = 3'])(
  'a running hub keeps its last good settings after %s',
  async (mistake, { host }) => {
    const root = `hub_state_root = "${host.home}/elsewhere"\n`;
    host.configure(`${root}[harnesses.mine]\ncommand = ["true"]`);
    await host.start();
    host.configure(root + mistake);
    const bridge = host.spawn('hub', 'attach', '--stdio');
    const ended = finished(bridge);
    let answers = '';
    bridge.stdout.on('data', (data) => (answers += data));
    const calls = [
      ['initialize', { protocolVersion: APPWIRE_VERSION }],
      ['evener/harnesses/list', {}],
      ['thread/start', { cwd: host.home, harness: 'new' }],
    ];
    for (const [id, [method, params]] of calls.entries()) {
      bridge.stdin.write(`${JSON.stringify({ id: id + 1, method, params })}\n`);
      await expect.poll(() => answers).toContain(`"id":${id + 1}`);
    }
    bridge.stdin.end();
    await ended;
    expect(answers).toMatch(/"id":"mine"[^]*hub\.toml: .*last good settings have no harness/);
    await expect.poll(() => host.log).toContain('keeps its last good settings');
  },
);

test('the bridge says why it ends', async ({ host }) => {
  const attach = (input: string, ...flags: string[]) => {
    const bridge = host.spawn('hub', 'attach', '--stdio', ...flags);
    bridge.stdin.end(input);
    return finished(bridge);
  };
  const failure = (cause: string) => ({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(cause),
  });
  expect(await attach('')).toEqual(failure('[hub] no hub at: selected hub is stopped'));

  await host.start();
  expect(await attach('', '--hub-url', host.origin)).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(await attach('', '--hub-url', `${host.origin}/x`)).toEqual(failure('the hub listens at'));
  expect(await attach('{"jsonrpc":"2.0","id":1,"method":"ping"}\n')).toEqual(failure('jsonrpc'));

  const open = host.spawn('hub', 'attach', '--stdio');
  open.stdin.write('{"id":1,"method":"ping"}\n');
  await once(open.stdout, 'data');
  writeFileSync(join(host.stateRoot, 'auth-token'), 'wrong\n');
  expect(await attach('')).toEqual(failure('401'));
  const exit = once(open, 'exit');
  await host.stop();
  expect((await exit)[0]).toBe(0);
});

test('/rpc needs the token and then a handshake', async ({ host }) => {
  await host.start();
  await expect(dialAppWire(`${host.origin}/rpc`, {})).rejects.toThrow('401');

  const client = await host.dialOnly();
  expect(await client.refusal('thread/list')).toMatchObject({ code: -32600 });
  expect(
    await client.refusal('initialize', { protocolVersion: 'evener-appwire-v6' }),
  ).toMatchObject({ evenerErrorInfo: 'upgradeRequired' });
  expect(await client.wire.initialize({ name: 'test', version: '1' })).toMatchObject({
    serverInfo: { name: 'evener-hub', version: '0.1.0', buildVersion: '1.0.0', os: 'linux' },
    sourceId: 'local',
    features: { turnStart: true, turnSteer: false },
  });
  expect(await client.refusal('thread/compact/start')).toMatchObject({ code: -32601 });
  expect(await client.refusal('constructor')).toMatchObject({ code: -32601 });
});

test('evener/host/running serves bridges and remembers the epoch', async ({ host, client }) => {
  const epoch = (bootId: string, opSeq: number) => ({ fencingEpoch: { bootId, opSeq } });
  const running = 'evener/host/running';
  expect(await client.refusal(running, epoch('a', 1))).toMatchObject({ code: -32014 });
  let bridge = await host.bridge();
  expect(await bridge.refusal('evener/host/add')).toMatchObject({ code: -32602 });
  expect(await bridge.refusal(running, epoch('a', 0))).toMatchObject({ code: -32014 });
  const before = await bridge.call(running, epoch('a', 5));
  expect(before).toMatchObject({ buildRevision: '1.0.0', healthy: true });

  await host.stop();
  host.configure('min_free_mib = 1_000_000_000_000');
  await host.start();
  bridge = await host.bridge();
  expect(await bridge.refusal(running, epoch('a', 4))).toMatchObject({ code: -32014 });
  const after = await bridge.call(running, epoch('b', 1));
  expect(after.healthy).toBe(false);
  expect(Date.parse(after.processStartTime)).toBeGreaterThan(Date.parse(before.processStartTime));
});

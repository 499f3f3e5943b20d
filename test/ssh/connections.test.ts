import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '#embedded/ports';
import { generateKeyPair } from '#ssh/keys';
import { hopTo, poolTo, proxyTo, run, startMachine } from './machine.ts';

const stranger = generateKeyPair('stranger').privateKey;
const wrongPin = { fingerprint: `SHA256:${'A'.repeat(43)}`, type: 'ssh-ed25519' };
const times = <Item>(count: number, make: (index: number) => Promise<Item>) =>
  Promise.all(Array.from({ length: count }, (_unused, index) => make(index)));
const failureOf = (pool: ReturnType<typeof poolTo>) => run(pool, 'true').catch((error) => error);

describe('channels', () => {
  test('15 commands and then 15 uploads get through MaxSessions 2', async () => {
    const pool = poolTo(await startMachine(['MaxSessions 2']));

    const echoed = await times(15, (index) => run(pool, `echo ${index}`));
    const counted = await times(15, () => run(pool, 'wc -c', Buffer.alloc(300_000)));

    expect(echoed).toEqual([...Array(15).keys()].map(String));
    expect(counted).toEqual(Array(15).fill('300000'));
  });

  test('a command waits its turn when every connection is full', async () => {
    const machine = await startMachine(['MaxSessions 1']);
    const pool = poolTo(machine);
    const held = await times(16, () => pool.exec('cat'));

    const queued = run(pool, 'echo late');
    held[0]!.resume().end();

    expect([await queued, machine.logins()]).toEqual(['late', 16]);
  });

  test('an sshd that allows no sessions is named as the cause', async () => {
    const machine = await startMachine(['MaxSessions 0']);

    expect((await failureOf(poolTo(machine))).next).toContain('MaxSessions');
    expect(machine.logins()).toBe(1);
  });
});

describe('jump hosts', () => {
  test('20 hosts behind a chain share one login on each hop, despite MaxStartups 2', async () => {
    const strict = () => startMachine(['MaxStartups 2']);
    const [outer, inner, machine] = await Promise.all([strict(), strict(), strict()]);
    const jumps = [hopTo(outer), hopTo(inner)];

    const homes = await times(20, (index) =>
      run(poolTo(machine, { name: `box-${index}`, jumps }), 'echo "$HOME"'),
    );

    expect(homes).toEqual(Array(20).fill(machine.home));
    expect([outer.logins(), inner.logins(), machine.logins()]).toEqual([1, 1, 20]);
  });

  test('a shared connection outlives the host that opened it, and ends with its last', async () => {
    const [jump, machine] = await Promise.all([startMachine(), startMachine()]);
    const jumps = [hopTo(jump)];
    const [first, deploying] = [poolTo(machine, { jumps }), poolTo(machine, { jumps })];
    await run(first, 'true');
    const upload = await deploying.exec('wc -c');

    first.close();
    const dead = poolTo(machine, { jumps, address: `127.0.0.1:${await freePort()}` });
    expect((await failureOf(dead)).data).toEqual({ stage: 'tcp' });
    upload.end(Buffer.alloc(8_000_000));

    expect(String(await once(upload, 'data')).trim()).toBe('8000000');
    expect(jump.logins()).toBe(1);
    const closed = once((await deploying.exec('cat')).resume(), 'close');
    deploying.close();
    await closed;
    await run(poolTo(machine, { jumps }), 'true');
    expect(jump.logins()).toBe(2);
  });

  test("one host's pin or key for a jump host neither helps nor hinders another", async () => {
    const [jump, machine] = await Promise.all([startMachine(), startMachine()]);
    const through = (changes = {}) => poolTo(machine, { jumps: [hopTo(jump, changes)] });

    const [changed, good] = await Promise.all([
      failureOf(through({ hostKey: wrongPin })),
      run(through(), 'echo in'),
    ]);
    await run(through(), 'true');

    expect(good).toBe('in');
    expect(changed).toMatchObject({
      code: 'host_key_changed',
      next: expect.stringContaining(`${jump.sshd.hostKeyFingerprint} --jump ${jump.address}`),
    });
    expect(await failureOf(through({ hostKey: wrongPin }))).toMatchObject({
      data: { stage: 'hostKey', jump: jump.address },
    });
    expect(await failureOf(through({ hostKey: undefined }))).toMatchObject({
      code: 'host_key_unknown',
    });
    expect(await failureOf(through({ keys: () => [stranger] }))).toMatchObject({
      code: 'host_auth_failed',
      data: { stage: 'login', jump: jump.address },
    });
  });

  test('a host that hangs up at once is retried, and not waited for', async () => {
    const jump = await startMachine();
    const network = await proxyTo(jump);
    network.cut();
    const dial = () => poolTo(jump, { address: network.address, jumps: [hopTo(jump)] });

    for (const failure of await times(20, () => failureOf(dial()))) {
      expect(failure.message).toContain('closed the connection before the handshake');
    }
    expect(network.accepted).toBe(20 * 5);
  });

  test('a jump host that does not forward is the one blamed', async () => {
    const jump = await startMachine(['AllowTcpForwarding no']);

    expect(await failureOf(poolTo(jump, { jumps: [hopTo(jump)] }))).toMatchObject({
      next: expect.stringContaining('AllowTcpForwarding'),
      data: { stage: 'tcp', jump: jump.address },
    });
  });
});

describe('logging in', () => {
  test('each failure names its stage', async () => {
    const machine = await startMachine();
    const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
    await once(silent, 'listening');
    onTestFinished(() => void silent.close());
    const stageOf = async (changes: object) => (await failureOf(poolTo(machine, changes))).data;
    // A label this long fails in the resolver, before any query is sent.
    const nameless = `${'x'.repeat(70)}.invalid`;

    expect(await stageOf({ address: nameless })).toEqual({ stage: 'lookup' });
    expect(await stageOf({ address: nameless, jumps: [hopTo(machine)] })).toEqual({
      stage: 'lookup',
    });
    expect(await stageOf({ port: await freePort() })).toEqual({ stage: 'tcp' });
    const { port } = silent.address() as AddressInfo;
    expect(await stageOf({ port, timeoutMs: 300 })).toEqual({ stage: 'tcp' });
    expect(await stageOf({ hostKey: wrongPin })).toMatchObject({ stage: 'hostKey' });
    expect(await stageOf({ keys: () => [stranger] })).toEqual({ stage: 'login' });
  });

  test('an IPv6 address is dialled, directly and from a jump host', async () => {
    const machine = await startMachine();
    // The mapped form works even where the loopback interface has no IPv6 address.
    const address = `[::ffff:127.0.0.1]:${machine.sshd.port}`;
    const pool = poolTo(machine, { address, jumps: [hopTo(machine, { address })] });

    expect(await run(pool, 'echo in')).toBe('in');
  });

  test('a second factor is named', async () => {
    const machine = await startMachine([
      'PasswordAuthentication yes',
      'PermitRootLogin yes',
      'AuthenticationMethods publickey,password',
    ]);

    expect((await failureOf(poolTo(machine))).message).toContain('asks for password');
  });

  test('a key that was replaced since the pool was made is picked up', async () => {
    const machine = await startMachine();
    let key = stranger;
    const reloadKeys = async () => void (key = machine.privateKey);

    expect(await run(poolTo(machine, { keys: () => [key], reloadKeys }), 'echo in')).toBe('in');
  });

  test("an agent's keys are offered after the host's own, and a missing agent is named", async () => {
    const machine = await startMachine();
    const agentSocket = join(machine.dir, 'agent');
    const login = { keys: () => [stranger], agentSocket };
    expect((await failureOf(poolTo(machine, login))).message).toContain('ssh-agent');

    const agent = spawn('ssh-agent', ['-D', '-a', agentSocket], { stdio: 'ignore' });
    onTestFinished(() => void agent.kill());
    await expect.poll(() => existsSync(agentSocket)).toBe(true);
    const env = { PATH: process.env.PATH, SSH_AUTH_SOCK: agentSocket };
    await promisify(execFile)('ssh-add', [machine.keyPath], { env });

    const pool = poolTo(machine, { ...login, jumps: [hopTo(machine, login)] });
    expect([await run(pool, 'echo in'), await pool.acceptedKey()]).toEqual(['in', undefined]);
  });
});

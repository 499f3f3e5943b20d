import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { TestFleet } from '#test/support/fleet';
import { hopTo, poolTo, proxyTo, run, startMachine } from './machine.ts';

test.each(['directly', 'through a jump host', 'to the jump host'])(
  'a command ends when the network vanishes %s, and the next one reconnects',
  async (where) => {
    const machine = await startMachine();
    const network = await proxyTo(machine);
    const viaProxy = { address: network.address };
    const pool = poolTo(machine, {
      timeoutMs: 4_000,
      ...(where === 'directly' && viaProxy),
      ...(where === 'through a jump host' && { ...viaProxy, jumps: [hopTo(machine)] }),
      ...(where === 'to the jump host' && { jumps: [hopTo(machine, viaProxy)] }),
    });
    const channel = await pool.exec('cat');

    network.vanish();
    await once(channel.resume(), 'close');

    await expect.poll(() => run(pool, 'echo back').catch(String)).toBe('back');
  },
);

test('a connection that is slow to open a channel keeps its running command', async () => {
  const machine = await startMachine();
  const network = await proxyTo(machine);
  const pool = poolTo(machine, { address: network.address, timeoutMs: 12_000 });
  const deploy = await pool.exec('cat');
  network.stallAfter(0);
  deploy.write('still ');
  await once(deploy, 'readable');

  await expect(pool.exec('true')).rejects.toThrow('did not open a channel');
  network.restore();

  expect([await run(pool, 'echo probe'), machine.logins()]).toEqual(['probe', 2]);
  deploy.end('running');
  expect((await deploy.toArray()).join('')).toBe('still running');
});

/** A way to `port` that carries this many bytes a second toward it. */
async function slowUplink(port: number, bytesPerSecond: number) {
  const uplink = { address: '', carried: 0 };
  const carry = async (client: Socket) => {
    const server = connect(port, '127.0.0.1').on('error', () => {});
    server.pipe(client.on('error', () => {}));
    try {
      for await (const chunk of client) {
        server.write(chunk);
        uplink.carried += chunk.length;
        await delay((chunk.length / bytesPerSecond) * 1000);
      }
    } catch {
      // The test has closed its pool.
    }
    server.destroy();
  };
  const listener = createServer((client) => void carry(client));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  uplink.address = `127.0.0.1:${(listener.address() as AddressInfo).port}`;
  return uplink;
}

test('an upload that keeps a keepalive waiting behind it is not taken for silence', async () => {
  const machine = await startMachine();
  const { address } = await slowUplink(machine.sshd.port, 200_000);
  const pool = poolTo(machine, { address, timeoutMs: 4_000 });

  expect(await run(pool, 'wc -c', Buffer.alloc(2_000_000))).toBe('2000000');
});

test("uploads through a jump host do not queue up ahead of another host's traffic", async () => {
  const [jump, machine] = await Promise.all([startMachine(), startMachine()]);
  const uplink = await slowUplink(jump.sshd.port, 8_000_000);
  const jumps = [hopTo(jump, { address: uplink.address })];
  const open = (command: string) => poolTo(machine, { jumps }).exec(command);
  const session = await open('cat');
  const uploads = await Promise.all(Array.from({ length: 16 }, () => open('wc -c')));
  const counts = uploads.map((upload) => upload.end(Buffer.alloc(2_000_000)).toArray());
  await expect.poll(() => uplink.carried).toBeGreaterThan(1_000_000);

  const before = uplink.carried;
  session.write('typed');
  await once(session, 'data');

  // The kernel's buffers hold some megabytes of the 32.
  expect(uplink.carried - before).toBeLessThan(20_000_000);
  expect((await Promise.all(counts)).map((count) => Number(count.join('')))).toEqual(
    Array(16).fill(2_000_000),
  );
});

test('a link opens further connections through a jump host while Postgres is away', async () => {
  const [jump, machine] = await Promise.all([startMachine(), startMachine(['MaxSessions 1'])]);
  const fleet = new TestFleet();
  try {
    await fleet.start();
    const { address, user, privateKey, home } = machine;
    const jumps = [{ address: jump.address, user, privateKey: jump.privateKey }];
    await fleet.api.post('/v1/hosts', { name: 'box', address, user, privateKey, jumps });
    await fleet.api.post('/v1/hosts/box/attach');
    const rpc = await fleet.rpc();
    await expect
      .poll(async () => (await rpc.call('evener/host/list')).hosts)
      .toMatchObject([{ attached: true }]);
    const before = machine.logins();

    await fleet.postgres.stop();

    expect(await rpc.startSession({ name: 'box', home })).toHaveProperty('evener');
    expect(machine.logins()).toBeGreaterThan(before);
  } finally {
    await fleet.stop();
  }
});

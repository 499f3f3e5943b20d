import { once } from 'node:events';
import { expect, test } from 'vitest';
import { hopTo, poolTo, proxyTo, run, startMachine } from '#test/ssh/machine';
import { TestFleet } from '#test/support/fleet';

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

import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import { type Sshd, startSshd } from '#embedded/sshd';
import { FencedHost } from '#host-shell/fence';
import { connectTo } from '#test/support/machines';
import { Superseded } from '#work/lease';

let dir: string;
let sshd: Sshd;
let hosts = 0;

beforeAll(async () => {
  dir = await makeScratchDir('drover-fence');
  // Two channels to a connection, so that the pool has to add more.
  sshd = await startSshd(join(dir, 'ssh'), { config: ['MaxSessions 2'] });
});
afterAll(async () => {
  await sshd.stop();
  await rm(dir, { recursive: true });
});

async function newHost() {
  const host = await sshd.addHost(`host-${++hosts}`);
  const { name, home } = host;
  const raise = async (epoch: number, mayReplace = async (_found: unknown) => {}) => {
    const ssh = await connectTo(host);
    onTestFinished(() => ssh.close());
    return FencedHost.raise(ssh, { installation: 'i', entry: 'e', epoch, name }, mayReplace);
  };
  return { raise, file: (path: string) => join(home, path) };
}

const TOUCH = 'lock_behind_fence; : >"$HOME/$FILE"';
const WAIT_THEN_TOUCH = `lock_behind_fence; : >"$HOME/holding"
  until [ -e "$HOME/go" ]; do sleep 0.05; done; : >"$HOME/$FILE"`;

test("once a successor has raised the fence, an earlier holder's script changes nothing", async () => {
  const { raise, file } = await newHost();
  const earlier = await raise(1);
  const successor = await raise(2);

  await expect(earlier.change(TOUCH, { FILE: 'stale' })).rejects.toThrow(Superseded);
  await successor.change(TOUCH, { FILE: 'fresh' });

  expect([existsSync(file('stale')), existsSync(file('fresh'))]).toEqual([false, true]);
});

test('a raise that was overtaken is judged again, against the fence that is there now', async () => {
  const { raise, file } = await newHost();
  const judged: unknown[] = [];

  const overtaken = raise(1, async (found) => {
    judged.push(found);
    if (found) throw new Error('not mine any more');
    await raise(2);
  });

  await expect(overtaken).rejects.toThrow('not mine any more');
  expect(judged).toMatchObject([undefined, { epoch: 2 }]);
  expect(await readFile(file('.local/state/drover/fence'), 'utf8')).toContain('i e 2');
});

test('a successor ends an earlier script that keeps the lock', async () => {
  const { raise, file } = await newHost();
  const stuck = (await raise(1)).change(WAIT_THEN_TOUCH, { FILE: 'late' }).catch((error) => error);
  await expect.poll(() => existsSync(file('holding'))).toBe(true);

  await raise(2);

  expect(await stuck).toBeInstanceOf(Error);
  expect(await readdir(file('.local/state/drover/lock'))).toEqual([]);
});

test('a script that has started outlives its connection', async () => {
  const { raise, file } = await newHost();
  const host = await raise(1);
  const lost = host.change(WAIT_THEN_TOUCH, { FILE: 'done' }).catch((error) => error);
  await expect.poll(() => existsSync(file('holding'))).toBe(true);

  host.ssh.close();
  expect(await lost).toMatchObject({ code: 'host_unreachable' });
  await writeFile(file('go'), '');

  await expect.poll(() => existsSync(file('done'))).toBe(true);
});

test('the lock admits one script at a time, and a live stranger with a dead owner’s pid is spared', async () => {
  const { raise, file } = await newHost();
  await mkdir(file(`.local/state/drover/lock/1.${process.pid}.another-birth`), { recursive: true });
  const host = await raise(2);
  await writeFile(file('count'), '0');

  const increment =
    'lock_behind_fence; n=$(cat "$HOME/count"); sleep 0.02; echo $((n + 1)) >"$HOME/count"';
  await Promise.all(Array.from({ length: 6 }, () => host.change(increment, {})));

  expect(await readFile(file('count'), 'utf8')).toBe('6\n');
});

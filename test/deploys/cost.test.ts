import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { installedDigest, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, shadowProgram } from '#test/support/releases';

const fleet = useFleet({ release: null });

const LOG_START = `fs.appendFileSync(inHome('ran'), (serving ? 'serve' : command === 'hub' ? subcommand : command) + '\\n');`;
const LOG_CHANNEL = '[ "$1" != -s ] || echo channel >>"$HOME/ran"\nexec /bin/sh "$@"';

test('an attach, and a plan with its deploy, take few logins, channels and starts of the hub', async () => {
  await addTestRelease(fleet, 'v1', { prelude: LOG_START });
  const { digest } = await addTestRelease(fleet, 'v2', { prelude: LOG_START });
  await shadowProgram(fleet, 'sh', LOG_CHANNEL);
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const host = await fleet.addHost(undefined, { address: proxy.address });
  const log = join(host.home, 'ran');

  async function costOf(work: () => Promise<unknown>) {
    await rm(log, { force: true });
    const before = proxy.accepted;
    await work();
    const lines = (await readFile(log, 'utf8')).split('\n');
    const count = (name: string) => lines.filter((line) => line === name).length;
    return {
      logins: proxy.accepted - before,
      // Each bridge has a channel, and the watcher opens bridges until the new hub is there.
      channelsForScripts: count('channel') - count('attach'),
      bridges: count('attach'),
      launchChecks: count('launch-check'),
      endpoints: count('endpoint'),
      hubs: count('serve'),
    };
  }

  const attach = await costOf(() => fleet.api.post(`/v1/hosts/${host.name}/attach`));
  const deploy = await costOf(() => fleet.api.deploy(host.name, { version: 'v2' }));

  expect(await installedDigest(host)).toBe(digest);
  expect(attach).toMatchObject({ logins: 3, launchChecks: 1, hubs: 1 });
  expect(deploy).toMatchObject({ logins: 2, launchChecks: 2, hubs: 1 });
  console.log(attach, deploy);
});

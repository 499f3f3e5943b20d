// The fleet that the README shows. `npm run screenshot` runs this with SCREENSHOT_FILE set.
import { expect, onTestFinished, test } from 'vitest';
import { useBrowser } from '#test/support/console';
import { agentHost, startAgent } from '#test/support/console-sessions';
import { useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';

const LABELS = {
  'build-1': { env: 'prod', team: 'web' },
  'build-2': { env: 'prod', team: 'web' },
  'build-3': { env: 'prod', team: 'api' },
  'gpu-1': { env: 'prod', team: 'ml' },
  'gpu-2': { env: 'prod', team: 'ml' },
  staging: { env: 'staging' },
};
const TURNS_RUNNING = ['build-1', 'build-1', 'build-2', 'gpu-1'];

const fleet = useFleet();
const browser = useBrowser();

test('shows a fleet with a host away, an approval waiting, drift and turns running', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  for (const [name, labels] of Object.entries(LABELS)) await fleet.attachHost(name, { labels });
  await fleet.attachHost('laptop', { address: proxy.address, labels: { env: 'dev' } });
  const review = await agentHost(fleet, 'review');
  await fleet.api.ok('PUT', '/v1/hosts/review/labels', { labels: { env: 'dev', team: 'api' } });
  await startAgent(fleet, review, 'Release notes', { ask: { kind: 'execute', title: 'git push' } });
  for (const host of TURNS_RUNNING)
    await fleet.api.post('/v1/sessions', { host, text: 'sleep 600' });
  await fleet.addRelease('0.2.0');
  await fleet.api.deploy('staging', { version: '0.2.0' });
  proxy.cut();

  const page = await browser.open(fleet.api, '/', {
    viewport: { width: 1280, height: 680 },
    deviceScaleFactor: 2,
  });
  await expect
    .poll(() => page.getByRole('group', { name: 'Show' }).textContent(), { timeout: 60_000 })
    .toMatch(/All hosts 8.*Need repair 1.*Waiting for you 1.*Drifted 1.*Working 3/);
  const names = await page.getByRole('table').getByRole('link').allInnerTexts();
  expect(names.slice(0, 4)).toEqual(['laptop', 'review', 'staging', 'build-1']);

  const path = process.env.SCREENSHOT_FILE;
  if (path) await page.screenshot({ path });
}, 240_000);

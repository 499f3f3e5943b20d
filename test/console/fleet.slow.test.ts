// The fleet page, from no host to a thousand.
import { readFile } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { expectPresentable, expectWindowedScroll, press, useBrowser } from '#test/support/console';
import { useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';

const fleet = useFleet({ release: null });
const browser = useBrowser();

test('an empty fleet leads through the key, the fingerprint and the attach', async () => {
  const page = await browser.open(fleet.api);
  await page.getByRole('heading', { name: 'Add your first host' }).waitFor();
  const publicKey = await page.getByText(/^ssh-ed25519 /).innerText();
  const { user, address } = await fleet.newMachine('first');
  await page.getByLabel('Name').fill('first');
  await page.getByLabel('Address').fill(`${user}@${address}`);
  await page.getByLabel('Labels').fill('env=prod, team=ml');
  await expectPresentable(page, 'add-host');

  await press(page, 'Continue');
  await page.getByText(fleet.sshd.hostKeyFingerprint).waitFor();
  await press(page, 'It matches');
  expect(await page.getByRole('alert').innerText()).toContain('refused the key');
  expect((await fleet.api.get('/v1/hosts')).hosts).toEqual([]);
  await expectPresentable(page, 'add-host-fingerprint');

  await fleet.sshd.addHost('first', { publicKey });
  await press(page, 'It matches');
  await press(page, 'Attach');
  await page.getByText('Drover has no release to install').waitFor();
  await expectPresentable(page, 'add-host-attach');
  await press(page, 'Install the bundled hub');

  await page.getByText('Online', { exact: true }).waitFor();
  expect(await fleet.api.host('first')).toMatchObject({
    state: 'online',
    usesDroverKey: true,
    hostKey: fleet.sshd.hostKeyFingerprint,
    labels: { env: 'prod', team: 'ml' },
  });
});

test('adds a host behind a jump host, confirming each fingerprint', async () => {
  const { user, address, keyPath } = await fleet.newMachine('inner');
  const bastion = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => bastion.close());
  const page = await browser.open(fleet.api, '/add-host');
  await page.getByLabel('Name').fill('inner');
  await page.getByLabel('Address').fill(`${user}@${address}`);
  await page.getByText('More options').click();
  await page.getByLabel('Jump hosts').fill(`${user}@${bastion.address}`);
  await page.getByLabel('Private key').fill(await readFile(keyPath, 'utf8'));
  await press(page, 'Continue');

  for (const hop of [bastion.address, address]) {
    await page.getByRole('heading', { name: `Is this ${user}@${hop}?` }).waitFor();
    await press(page, 'It matches');
  }

  await page.getByRole('heading', { name: 'inner is added' }).waitFor();
  expect(await fleet.api.host('inner')).toMatchObject({
    usesDroverKey: false,
    jumps: [{ hostKey: fleet.sshd.hostKeyFingerprint }],
  });
});

test('puts what needs a person first, as it happens', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  await fleet.attachHost('zulu', { address: proxy.address, labels: { env: 'dev' } });
  await fleet.attachHost('yankee', { labels: { env: 'prod' } });
  await fleet.addRelease('2.0.0');
  const page = await browser.open(fleet.api);
  const names = () => page.getByRole('table').getByRole('link').allInnerTexts();
  await expect.poll(names).toEqual(['inner', 'first', 'yankee', 'zulu']);

  await fleet.api.deploy('yankee', { version: '2.0.0' });
  await fleet.api.post('/v1/sessions', { host: 'first', text: 'sleep 600' });
  proxy.cut();

  await page.getByRole('row', { name: /zulu.*Offline/ }).waitFor();
  await page.getByRole('row', { name: /yankee.*2\.0\.0 Drift/ }).waitFor();
  await page.getByRole('row', { name: /first.*1 live 1 working/ }).waitFor();
  await expect.poll(names).toEqual(['zulu', 'yankee', 'inner', 'first']);
  await expectPresentable(page, 'fleet');
  await press(page, 'Drifted 1');
  await expect.poll(names).toEqual(['yankee']);

  await page.goto('/releases');
  await page
    .getByRole('row', { name: /^2\.0\.0/ })
    .getByRole('link', { name: '1 host' })
    .click();
  await expect.poll(names).toEqual(['yankee']);
  await page.getByRole('searchbox').fill('release:2.0');
  await page.getByText('No host matches.').waitFor();
});

test('draws a window of 1,000 hosts, and keeps its filters in the address', async () => {
  const numbers = Array.from({ length: 1000 }, (_, index) => index + 1).values();
  const addInTurn = async () => {
    for (const number of numbers) {
      const labels = { rack: String(number % 10) };
      await fleet.api.post('/v1/hosts', {
        name: `node-${number}`,
        address: 'node.invalid',
        labels,
      });
    }
  };
  await Promise.all(Array.from({ length: 4 }, addInTurn));
  const page = await browser.open(fleet.api);
  await page.getByText('1,004 hosts,').waitFor();
  await page.getByRole('link', { name: 'node-1', exact: true }).waitFor();
  expect(await page.getByRole('row').count()).toBeLessThan(60);
  await expectPresentable(page, 'fleet-large');

  await expectWindowedScroll(page.locator('html'), '1,000 hosts');

  const last = page.getByRole('link', { name: 'node-1000' });
  await expect.poll(() => page.keyboard.press('End').then(() => last.isVisible())).toBe(true);
  expect(await page.getByRole('row').count()).toBeLessThan(60);

  await page
    .getByRole('row', { name: /node-1000/ })
    .getByRole('button')
    .click();
  await page.getByText('100 hosts,').waitFor();
  await page.getByRole('searchbox').fill('rack=0 NODE-99');
  await page.getByLabel('State').selectOption('new');
  await page.reload();
  await page.getByText('1 host,').waitFor();
  const links = page.getByRole('table').getByRole('link');
  await expect.poll(() => links.allInnerTexts()).toEqual(['node-990']);
}, 240_000);

// One host's page, and what can be done from it.
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startMachine } from '#test/ssh/machine';
import {
  chooseFromMenu,
  confirm,
  expectPresentable,
  press,
  useBrowser,
} from '#test/support/console';
import { hubRecord, installedDigest, useFleet } from '#test/support/fleet';
import { Proxy } from '#test/support/proxy';
import { addTestRelease, holdAt } from '#test/support/releases';

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
const fleet = useFleet();
const browser = useBrowser();
let newer: { digest: string };

beforeAll(async () => void (newer = await addTestRelease(fleet, '2.0.0')));

async function plan(page: Page, version: string) {
  await press(page, 'Deploy');
  await page.getByRole('dialog').getByLabel('Release').selectOption(version);
  await press(page, 'Plan');
  await page.getByRole('button', { name: `Deploy ${version}` }).waitFor();
}

function ended(page: Page, operation: string, state: string) {
  return page
    .getByRole('region', { name: operation, exact: true })
    .getByText(state, { exact: true })
    .waitFor();
}

test('plans, confirms, shows the steps as they happen, rolls back and restarts', async () => {
  const host = await fleet.attachHost('build', { labels: { env: 'prod' } });
  const original = await installedDigest(host);
  const verify = await holdAt(host, 'verify-2.0.0');
  const page = await browser.open(fleet.api, '/hosts/build');

  await plan(page, '2.0.0');
  expect(await page.getByRole('dialog').innerText()).toContain(newer.digest);
  await expectPresentable(page, 'host-plan');
  await confirm(page, 'Deploy 2.0.0');
  await page.getByRole('listitem').filter({ hasText: 'Verify: running' }).waitFor();
  await verify.release();
  await ended(page, 'Deploy 2.0.0', 'Complete');
  expect(await installedDigest(host)).toBe(newer.digest);
  await page.getByText('It has 2.0.0 installed, and should have 1.0.0.').waitFor();
  await expectPresentable(page, 'host');

  await chooseFromMenu(page, 'Roll back');
  await confirm(page, 'Roll back to 1.0.0');
  await ended(page, 'Deploy 1.0.0', 'Complete');
  expect(await installedDigest(host)).toBe(original);

  const { pid } = await hubRecord(host);
  await press(page, 'Restart');
  await confirm(page, 'Restart hub');
  await ended(page, 'Restart', 'Complete');
  expect((await hubRecord(host)).pid).not.toBe(pid);

  await page.getByRole('link', { name: 'History' }).click();
  await page.getByRole('cell', { name: 'host.added' }).waitFor();
  await expectPresentable(page, 'host-history');
  await page.getByRole('link', { name: 'Deploy 2.0.0' }).click();
  await ended(page, 'Deploy 2.0.0', 'Complete');
}, 240_000);

test('plans again when the host has changed since, and cancels a deploy', async () => {
  const host = await fleet.attachHost();
  const original = await installedDigest(host);
  const verify = await holdAt(host, 'verify-2.0.0');
  const page = await browser.open(fleet.api, `/hosts/${host.name}`);
  await plan(page, '2.0.0');
  await fleet.api.post(`/v1/hosts/${host.name}/plan`, {});

  await press(page, 'Deploy 2.0.0');
  await press(page, 'Plan again');
  await confirm(page, 'Deploy 2.0.0');
  await verify.reached();
  await press(page, 'Cancel operation');
  await confirm(page, 'Cancel operation');
  await verify.release();

  await ended(page, 'Deploy 2.0.0', 'Cancelled');
  expect(await installedDigest(host)).toBe(original);
});

test("follows the hub's log, in which markup stays text", async () => {
  const host = await fleet.attachHost();
  const page = await browser.open(fleet.api, `/hosts/${host.name}/logs`);
  const log = page.getByRole('region', { name: "The hub's log" });
  await page.getByText(/^\d+ lines?$/).waitFor();

  await appendFile(
    join(host.home, '.local/state/drover/hub.log'),
    `\u001b[31m${MARKUP}\u001b[0m\n`,
  );

  await expect.poll(async () => (await log.innerText()).split('\n')).toContain(MARKUP);
  expect(await log.locator('*').count()).toBe(0);
  await expectPresentable(page, 'host-logs');
  await page.getByRole('searchbox').fill('BOLD');
  await expect.poll(() => log.innerText()).toBe(MARKUP);
});

test('edits, labels, cordons, detaches and removes', async () => {
  const { name, home } = await fleet.attachHost(undefined, { labels: { old: 'yes' } });
  const page = await browser.open(fleet.api, `/hosts/${name}`);

  await chooseFromMenu(page, 'Edit');
  await page.getByLabel('Project directories').fill(`${home}\n\n`);
  await expectPresentable(page, 'host-edit');
  await confirm(page, 'Save');
  await chooseFromMenu(page, 'Set labels');
  await page.getByRole('textbox', { name: 'Labels' }).fill('env');
  await press(page, 'Save');
  expect(await page.getByRole('alert').innerText()).toContain('key=value');
  await page.getByRole('textbox', { name: 'Labels' }).fill('env=dev');
  await confirm(page, 'Save');
  await chooseFromMenu(page, 'Cordon');
  await page.getByLabel('Reason').fill(MARKUP);
  await confirm(page, 'Cordon');
  await page.getByText(MARKUP).waitFor();
  const edited = await fleet.api.host(name);
  expect(edited).toMatchObject({ roots: [home], state: 'online', cordons: [{ reason: MARKUP }] });
  expect(edited.labels).toEqual({ env: 'dev' });

  await chooseFromMenu(page, 'Uncordon');
  await page.getByText(MARKUP).waitFor({ state: 'detached' });
  await chooseFromMenu(page, 'Detach');
  await confirm(page, 'Detach');
  await page.getByText('Detached', { exact: true }).waitFor();
  await chooseFromMenu(page, 'Remove');
  await confirm(page, 'Remove host');
  await page.getByRole('heading', { name: 'Fleet', exact: true }).waitFor();
  expect((await fleet.api.get('/v1/hosts')).hosts).toContainEqual(
    expect.objectContaining({ name, state: 'removed' }),
  );
});

test("another machine's address is saved only once its fingerprint is confirmed", async () => {
  const [jump, machine] = [await startMachine(), await startMachine()];
  const { hostKeyFingerprint: presented } = machine.sshd;
  const { address, user, privateKey } = jump;
  const jumps = [{ address, user, privateKey, hostKey: jump.sshd.hostKeyFingerprint }];
  const { name } = await fleet.attachHost(undefined, { jumps });
  const before = await fleet.api.host(name);
  const page = await browser.open(fleet.api, `/hosts/${name}`);
  const question = page.getByRole('dialog', { name: `Is this ${machine.address}?` });

  await chooseFromMenu(page, 'Edit');
  await page.getByRole('textbox', { name: 'Address' }).fill(machine.address);
  await press(page, 'Save');
  await question.getByText(presented).waitFor();
  await press(page, 'It matches');
  await question.getByText('refused the key').waitFor();
  await press(page, 'Back');
  expect(await fleet.api.host(name)).toMatchObject({
    address: before.address,
    hostKey: before.hostKey,
  });

  await page.getByText('Replace the login key').click();
  await page.getByLabel('Private key').fill(machine.privateKey);
  await press(page, 'Save');
  await press(page, 'It matches');
  await page.getByRole('dialog').first().waitFor({ state: 'detached' });
  expect(await fleet.api.host(name)).toMatchObject({
    address: machine.address,
    hostKey: presented,
    state: 'online',
  });
});

test('the doctor finds a broken link, and a failed uninstall is retried, then attested', async () => {
  const proxy = await Proxy.start(fleet.sshd.port);
  onTestFinished(() => proxy.close());
  const { name } = await fleet.attachHost(undefined, { address: proxy.address });
  const page = await browser.open(fleet.api, `/hosts/${name}/doctor`);
  await page.getByRole('heading', { name: 'Every link works' }).waitFor();
  await expectPresentable(page, 'host-doctor');
  proxy.cut();
  await press(page, 'Run again');
  await page.getByRole('heading', { name: 'A link is broken' }).waitFor();

  await chooseFromMenu(page, 'Remove');
  await page.getByLabel('Also uninstall').check();
  await confirm(page, 'Remove host');
  await page.getByText('The last removal left a remnant').waitFor();
  await page.reload();
  await press(page, 'Retry');
  await page.getByText('The remnant is still open.').waitFor();
  await expectPresentable(page, 'host-remnant');
  await press(page, 'Attest');
  await page.getByLabel('Who checked').fill('on-call');
  await page.getByLabel('I have checked').check();
  await confirm(page, 'Attest');

  expect((await fleet.api.get('/v1/remnants')).remnants).toMatchObject([
    { host: name, state: 'recovered' },
  ]);
});

test('removal says what it leaves, and offers an uninstall only to a token that may', async () => {
  const { name } = await fleet.addHost();
  const page = await browser.open(
    await fleet.api.withToken(['read', 'hosts:write']),
    `/hosts/${name}`,
  );
  await chooseFromMenu(page, 'Remove');

  expect(await page.getByRole('dialog').innerText()).toMatch(
    /clears the API keys.*authorized_keys/,
  );
  expect(await page.getByLabel('Also uninstall').isDisabled()).toBe(true);
  await expectPresentable(page, 'host-remove');
  await confirm(page, 'Remove host');
  await page.getByText(`${name} is removed.`).waitFor();
});

// Last, because every host shares the key.
test('trusts a changed host key only when given its fingerprint', async () => {
  const { name } = await fleet.addHost(undefined, { hostKey: fleet.sshd.hostKeyFingerprint });
  const fingerprint = await fleet.sshd.rotateHostKey();
  const page = await browser.open(fleet.api, `/hosts/${name}`);
  await press(page, 'Attach');

  await press(page, 'Trust another key');
  await page.getByLabel('Fingerprint').fill(fingerprint);
  await confirm(page, 'Trust this key');

  await page.getByText('Online', { exact: true }).waitFor();
});

// Releases, rollouts and schedules.
import { createHash, randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import type { SshHost } from '#embedded/sshd';
import {
  chooseFromMenu,
  confirm,
  expectPresentable,
  press,
  useBrowser,
} from '#test/support/console';
import { installedDigest, useFleet } from '#test/support/fleet';
import { addTestRelease, DIES_AT_START, holdAt } from '#test/support/releases';

const ROLLBACK_MS = 120_000;
const fleet = useFleet();
const browser = useBrowser();
let hosts: SshHost[];

beforeAll(async () => {
  hosts = await Promise.all(['alpha', 'bravo', 'charlie'].map((name) => fleet.attachHost(name)));
});

function cell(page: Page, batch: string, name: string) {
  return page.getByRole('group', { name: batch }).getByRole('link', { name }).waitFor();
}

test('uploads a release with progress, makes it the target, and removes it', async () => {
  const content = randomBytes(2 ** 20);
  const [file, archive] = [join(fleet.dir, 'evener'), join(fleet.dir, 'evener.tar.gz')];
  await Promise.all([file, archive].map((path) => writeFile(path, content)));
  const page = await browser.open(fleet.api, '/releases');
  await press(page, 'Upload');
  await page.getByLabel('Executable').setInputFiles(archive);
  await page.getByLabel('Version').fill('9.0.0');
  await press(page, 'Upload');
  expect(await page.getByRole('alert').innerText()).toContain('is an archive');
  await expectPresentable(page, 'release-upload');

  const network = await page.context().newCDPSession(page);
  const limit = (uploadThroughput: number) =>
    network.send('Network.emulateNetworkConditions', {
      offline: false,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput,
    });
  await limit(32 * 1024);
  await page.getByLabel('Executable').setInputFiles(file);
  await press(page, 'Upload');
  await page.getByText(/KiB of 1\.0 MiB/).waitFor();
  await limit(-1);
  const digest = createHash('sha256').update(content).digest('hex');
  await page.getByRole('row', { name: digest.slice(0, 12) }).waitFor();

  await chooseFromMenu(page, 'Make it the target', 'More for 9.0.0');
  await confirm(page, 'Make it the target');
  await page.getByRole('row', { name: /9\.0\.0 Target/ }).waitFor();
  await expectPresentable(page, 'releases');
  await fleet.api.ok('PUT', '/v1/target-release', { version: '1.0.0' });
  await chooseFromMenu(page, 'Remove', 'More for 9.0.0');
  await confirm(page, 'Remove release');
  expect((await fleet.api.get('/v1/releases')).releases).toMatchObject([{ version: '1.0.0' }]);
});

test('starts a rollout from its plan, pauses it, resumes it and rolls it back', async () => {
  const digests = () => Promise.all(hosts.map(installedDigest));
  const before = await digests();
  const { digest } = await addTestRelease(fleet, '2.0.0');
  const verify = await holdAt(hosts[1]!, 'verify-2.0.0');
  const page = await browser.open(fleet.api, '/releases');
  await page
    .getByRole('row', { name: /2\.0\.0/ })
    .getByRole('link', { name: 'Roll out' })
    .click();
  await page.getByLabel('Batch').fill('1');
  await expectPresentable(page, 'rollout-new');
  await press(page, 'Plan');
  await cell(page, 'Batch 2', 'charlie: pending');
  await expectPresentable(page, 'rollout-plan');

  await press(page, 'Start rollout');
  await cell(page, 'Canary', 'alpha: done');
  await cell(page, 'Batch 1', 'bravo: updating');
  await press(page, 'Pause');
  await page.getByText('Paused', { exact: true }).waitFor();
  await verify.release();
  await cell(page, 'Batch 1', 'bravo: done');
  await expectPresentable(page, 'rollout');
  expect(await digests()).toEqual([digest, digest, before[2]]);

  await press(page, 'Resume');
  await page.getByText('Complete', { exact: true }).waitFor();

  await page.getByRole('link', { name: 'Releases' }).click();
  await chooseFromMenu(page, "Make it every host's target", 'More for 1.0.0');
  await confirm(page, 'Make it the target');
  expect((await fleet.api.get('/v1/drift')).hosts).toMatchObject(
    hosts.map(() => ({ differences: [{ kind: 'binary' }] })),
  );
  await page.goBack();
  await press(page, 'Roll back');
  expect(await page.getByRole('dialog').innerText()).toContain('3 hosts');
  await confirm(page, 'Roll back');
  await page.getByRole('heading', { name: 'Rollback of rollout 1' }).waitFor();
  for (const { name } of hosts)
    await page.getByRole('link', { name: `${name}: done` }).waitFor({ timeout: ROLLBACK_MS });
  await page.getByText('Complete', { exact: true }).waitFor();
  expect(await digests()).toEqual(before);
}, 240_000);

test('a failed rollout shows on the fleet page, and says why', async () => {
  await addTestRelease(fleet, '3.0.0', { prelude: DIES_AT_START });
  const { planId } = await fleet.api.post('/v1/rollouts/plan', { release: '3.0.0' });
  await fleet.api.post('/v1/rollouts', { planId });
  const page = await browser.open(fleet.api);
  await page.getByText('Release 3.0.0: failed.').waitFor();

  await page.getByRole('link', { name: 'View rollout' }).click();
  await page.getByRole('row', { name: /alpha.*cannot open the frobnicator/ }).waitFor();
  await expectPresentable(page, 'rollout-failed');
  await page.keyboard.type('go');
  await page.getByRole('row', { name: /2\.0\.0.*3 of 3 hosts done/ }).waitFor();
  await expectPresentable(page, 'rollouts');
});

test('rolls back a rollout that is still under way', async () => {
  const before = await installedDigest(hosts[0]!);
  await addTestRelease(fleet, '4.0.0');
  const verify = await holdAt(hosts[0]!, 'verify-4.0.0');
  const { planId } = await fleet.api.post('/v1/rollouts/plan', { release: '4.0.0' });
  const { id } = await fleet.api.post('/v1/rollouts', { planId });
  const page = await browser.open(fleet.api, `/rollouts/${id}`);
  await press(page, 'Roll back');
  await confirm(page, 'Roll back');
  await page.getByText('A rollback starts once this rollout has ended.').waitFor();
  await verify.release();
  await page
    .getByRole('link', { name: `Rollout ${Number(id) + 1}` })
    .click({ timeout: ROLLBACK_MS });
  await page.getByText('Complete', { exact: true }).waitFor({ timeout: ROLLBACK_MS });
  expect(await installedDigest(hosts[0]!)).toBe(before);
}, 240_000);

test('creates a schedule, runs it, pauses it and deletes it', async () => {
  const page = await browser.open(fleet.api, '/schedules');
  await press(page, 'New schedule');
  await page.getByLabel('Name').fill('yearly');
  await page.getByLabel('Prompt').fill('echo "<b>hi</b>"');
  await page.getByLabel('Host', { exact: true }).fill('bravo');
  await page.getByLabel('Cron').fill('every day');
  await press(page, 'Create schedule');
  await page.getByRole('alert').waitFor();
  await expectPresentable(page, 'schedule-new');
  await page.getByLabel('Cron').fill('0 3 29 2 *');
  await confirm(page, 'Create schedule');

  await press(page, 'New schedule');
  await press(page, 'Push keys');
  await press(page, 'Once');
  await page.getByLabel('Date and time').fill(`${new Date().getFullYear() + 2}-01-15T09:00`);
  await page.getByLabel('Time zone').fill('Asia/Tokyo');
  await confirm(page, 'Create schedule');
  await page.getByRole('row', { name: /every key to every host.*9:00\sAM Asia\/Tokyo/ }).waitFor();
  await press(page, 'New schedule');
  await press(page, 'Roll out or restart');
  await page.getByRole('combobox', { name: 'Release' }).selectOption('1.0.0');
  await page.getByLabel('Cron').fill('0 4 29 2 *');
  await confirm(page, 'Create schedule');
  await page.getByText('Roll 1.0.0 out to every host').waitFor();
  await expectPresentable(page, 'schedules');

  await page.getByRole('link', { name: 'yearly' }).click();
  await page.getByRole('heading', { name: 'yearly' }).waitFor();
  await press(page, 'Run now');
  await confirm(page, 'Run now');
  await page.getByRole('row', { name: /Succeeded/ }).waitFor();
  await press(page, 'Pause');
  await page.getByRole('button', { name: 'Resume' }).waitFor();
  await expectPresentable(page, 'schedule');
  await chooseFromMenu(page, 'Delete');
  await confirm(page, 'Delete schedule');
  expect((await fleet.api.get('/v1/schedules')).schedules).toMatchObject([
    { kind: 'push' },
    { kind: 'rollout' },
  ]);
});

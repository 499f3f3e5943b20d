// Serving, signing in, and what every page shares.
import { expect, test } from 'vitest';
import { expectPresentable, useBrowser } from '#test/support/console';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet();
const browser = useBrowser();

test('signs in with a token, shows changes as they happen, and signs out', async () => {
  const page = await browser.open({ url: fleet.api.url });
  await page.getByLabel('Token').fill('drv_wrong');
  await page.keyboard.press('Enter');
  await page.getByRole('alert').waitFor();
  await expectPresentable(page, 'sign-in');

  await page.getByLabel('Token').fill(` ${fleet.token} `);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Fleet' }).waitFor();
  await fleet.attachHost('web', { labels: { env: 'prod' } });
  await page.getByRole('row', { name: /web.*online/i }).waitFor({ timeout: 20_000 });
  await expectPresentable(page, 'shell');

  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
  expect(await page.context().cookies()).toEqual([]);
});

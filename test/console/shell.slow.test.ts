// Serving, signing in, and what every page shares.
import pg from 'pg';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { expectPresentable, PHONE, press, useBrowser } from '#test/support/console';
import { useFleet } from '#test/support/fleet';

const fleet = useFleet({ ownPostgres: true });
const browser = useBrowser();

beforeAll(async () => {
  await fleet.addHost('web', { labels: { env: 'prod' } });
  await fleet.addHost('lab', { labels: { env: 'dev' } });
});

test('serves pages under a strict policy, and still tells a script at / that it is not signed in', async () => {
  const page = await fetch(`${fleet.api.url}/hosts/web`);
  const policy = page.headers.get('content-security-policy');

  expect(page.status).toBe(200);
  expect(policy).toMatch(/default-src 'none'.*script-src 'self';.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*/);
  expect((await fetch(fleet.api.url)).status).toBe(401);
});

test('signs in and out only at the request of its own pages', async () => {
  const headers = { origin: 'https://elsewhere.example', 'content-type': 'application/json' };
  const body = JSON.stringify({ token: fleet.token });
  for (const method of ['POST', 'DELETE']) {
    const response = await fetch(`${fleet.api.url}/auth`, { method, headers, body });
    expect([response.status, response.headers.getSetCookie()]).toEqual([403, []]);
  }
});

test('signs in with a token to the page that was asked for, and signs out', async () => {
  const page = await browser.open({ url: fleet.api.url }, '/hosts/web');
  await page.getByLabel('Token').fill('drv_wrong');
  await page.keyboard.press('Enter');
  await page.getByRole('alert').waitFor();
  await expectPresentable(page, 'sign-in');

  const unanswered = new Set<unknown>();
  page.on('request', (request) => unanswered.add(request));
  page.on('response', (response) => unanswered.delete(response.request()));
  page.on('requestfailed', (request) => unanswered.delete(request));
  await page.getByLabel('Token').fill(` ${fleet.token} `);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'web' }).waitFor();

  // An answer that came after the sign-out would put the ended cookie back, as in the next test.
  await page.route('/v1/**', (route) =>
    page.url().endsWith('/hosts/web') ? route.abort() : route.continue(),
  );
  await expect.poll(() => unanswered.size).toBe(0);
  await press(page, 'Sign out');
  await page.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
  expect(await page.context().cookies()).toEqual([]);
});

test('stays signed out when an answer to another tab arrives after the sign-out', async () => {
  const page = await browser.open(fleet.api, '/tokens');
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
  const blocker = new pg.Client(fleet.postgres.url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  const other = await page.context().newPage();
  await other.goto('/tokens');
  await blocker.query('begin; lock table webhooks');
  const late = other.evaluate(`fetch('/v1/webhooks').then(({ status }) => status)`);
  const waiting = `select from pg_stat_activity
    where wait_event_type = 'Lock' and query like '%as "overlap"%'`;
  await expect.poll(() => fleet.sql(waiting)).not.toEqual([]);

  await press(page, 'Sign out');
  await page.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
  await blocker.query('rollback');

  expect(await late).toBe(200);
  expect(await page.context().cookies()).toHaveLength(1);
  await page.reload();
  await page.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
  await page.getByLabel('Token').fill(fleet.token);
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
});

test("follows a token's scopes and selector, and asks for another once it is revoked", async () => {
  const viewer = await fleet.api.withToken(['read'], { selector: 'env=prod' });
  const page = await browser.open(viewer);
  await page.getByRole('link', { name: 'web', exact: true }).waitFor();
  expect(await page.getByRole('link', { name: 'lab', exact: true }).count()).toBe(0);
  expect(await page.getByRole('button', { name: 'Add host' }).isDisabled()).toBe(true);

  await page.getByRole('link', { name: 'web', exact: true }).click();
  const deploy = page.getByRole('button', { name: 'Deploy' });
  expect(await deploy.isDisabled()).toBe(true);
  expect(await deploy.getAttribute('title')).toContain('hosts:operate');
  expect(await page.getByRole('link', { name: 'Logs' }).count()).toBe(0);

  await page.goto('/hosts/lab');
  expect(await page.getByRole('alert').innerText()).toContain('lab');
  await page.goto('/add-host');
  await page.getByRole('heading', { name: 'No access' }).waitFor();

  await fleet.api.ok('DELETE', `/v1/tokens/${viewer.id}`);
  await page.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
});

test('is usable by keyboard alone', async () => {
  const page = await browser.open(fleet.api);
  await page.getByRole('link', { name: 'web', exact: true }).waitFor();
  for (const key of ['j', 'j', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('heading', { name: 'web' }).waitFor();

  await page.getByRole('button', { name: 'More actions' }).press('Enter');
  await page.locator('[role=menuitem]:focus').waitFor();
  for (const key of ['End', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('dialog', { name: 'Remove web?' }).waitFor();
  await page.keyboard.press('Escape');
  await page.locator('[aria-label="More actions"]:focus').waitFor();

  await page.keyboard.type('gf');
  await page.getByRole('link', { name: 'web', exact: true }).waitFor();
  await page.keyboard.type('/lab');
  await page.getByText('1 host,').waitFor();
});

test('keeps a chosen theme, and folds its navigation away on a phone', async () => {
  const page = await browser.open(fleet.api);
  await press(page, 'Use the dark theme');
  await page.reload();
  await page.getByRole('heading', { name: 'Fleet' }).waitFor();
  expect(await page.evaluate('getComputedStyle(document.body).colorScheme')).toBe('dark');

  await page.setViewportSize(PHONE);
  await press(page, 'Navigation');
  await page.getByRole('link', { name: 'Releases' }).click();
  await page.getByRole('heading', { name: 'Releases' }).waitFor();
  await page.getByRole('link', { name: 'Schedules' }).waitFor({ state: 'hidden' });
});

test('says that it is disconnected, and catches up without a reload', async () => {
  const replica = await fleet.startReplica({}, 'relay');
  const page = await browser.open(fleet.rest(replica));
  await page.getByRole('link', { name: 'web', exact: true }).waitFor();
  let loads = 0;
  page.on('domcontentloaded', () => loads++);

  await replica.kill();
  await page.getByText('Disconnected.').waitFor();
  await fleet.addHost('meanwhile');
  await expectPresentable(page, 'disconnected');
  expect(await page.getByRole('link', { name: 'web', exact: true }).isVisible()).toBe(true);

  await fleet.startReplica({ DROVER_LISTEN: new URL(replica.url).host }, 'relay');
  await page.getByText('Disconnected.').waitFor({ state: 'detached' });
  // Sooner than a poll would bring it.
  await page.getByRole('link', { name: 'meanwhile' }).waitFor({ timeout: 15_000 });
  expect(loads).toBe(0);
});

// Usage, credentials, tokens, webhooks and events in the console.
import { readFile } from 'node:fs/promises';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { cookieName } from '#controller/auth/cookie';
import type { SshHost } from '#embedded/sshd';
import { Rest } from '#test/support/clients';
import { expectPresentable, useBrowser } from '#test/support/console';
import { agentHost, MARKUP, startAgent } from '#test/support/console-sessions';
import { useFleet } from '#test/support/fleet';
import { isSignedWith, Receiver } from '#test/support/receiver';
import { update } from '#test/support/scripted-agent';

const fleet = useFleet({ env: { DROVER_WEBHOOK_ALLOW: '127.0.0.1' } });
const browser = useBrowser();
let host: SshHost;
beforeAll(async () => void (host = await agentHost(fleet, 'build')));

const button = (page: Page, name: string) =>
  page.getByRole('button', { name, exact: true }).first();
const row = (page: Page, name: RegExp) => page.getByRole('row', { name }).first();

async function choose(page: Page, menu: string, item: string) {
  await button(page, menu).click();
  await page.getByRole('menuitem', { name: item }).click();
}

async function shownSecret(page: Page) {
  const secret = await page.locator('.copyable code').textContent();
  await button(page, 'Done').click();
  return secret!;
}

/** Six hosts on each of the 29 days before today. */
const EARLIER_USAGE = `insert into usage_days
  select (now() at time zone 'utc')::date - ago, 'worker-' || n, gen_random_uuid(), '/srv/app', 'large',
    'USD', '{}', 10, tokens * 0.8, tokens * 0.2, tokens * 0.5, tokens, tokens / 100000.0
  from generate_series(1, 29) ago, generate_series(1, 6) n,
    lateral (select 10000 * (7 - n) * (3 + (ago * n + ago * ago) % 7) as tokens) spent`;

test('charts what agents spent, and shows a budget being exceeded', async () => {
  const page = await browser.open(fleet.api, '/usage');
  await page.getByText('No usage in the last 30 days').waitFor();
  await button(page, 'New budget').click();
  await page.getByLabel('Name').fill('daily');
  await page.getByLabel('Limit').fill('2');
  await page.getByLabel('Unit').fill('usd');
  await page.getByLabel('Period').selectOption('day');
  await expectPresentable(page, 'budget-new');
  await button(page, 'Save budget').click();
  const budget = page.getByRole('group', { name: 'daily' });
  await budget.getByText('$0.00 of $2.00 today').waitFor();

  await fleet.sql(EARLIER_USAGE);
  await fleet.api.ok('PUT', '/v1/budgets/tokens', { period: 'month', limit: 9e7, unit: 'tokens' });
  const usage = { inputTokens: 200_000, outputTokens: 50_000, totalTokens: 250_000 };
  const cost = update('usage_update', { used: 1, size: 2, cost: { amount: 2.5, currency: 'USD' } });
  await startAgent(fleet, host, 'Spend', cost, { end: { stopReason: 'end_turn', usage } });
  await budget.getByText('Exceeded · 125%').waitFor();
  await row(page, /^build .* 250K \$2\.50/).waitFor();
  await expectPresentable(page, 'usage');

  await button(page, 'USD').click();
  await page.getByText('$15', { exact: true }).waitFor({ state: 'attached' });
  await page.getByRole('group', { name: 'Usage by day' }).focus();
  const tip = page.locator('.chart-tip');
  await expect.poll(() => tip.textContent()).toMatch(/\$2\.50Others\$2\.50$/);
  await page.keyboard.press('ArrowLeft');
  // Yesterday: 6×5 + 5×6 + 4×7 + 3×8 + 2×9 + 1×3 dimes.
  expect(await tip.textContent()).toMatch(/\$13\.30.*worker-1\$3\.00.*Others\$0\.30$/);
  await expectPresentable(page, 'usage-day');

  await button(page, 'Model').click();
  await row(page, /^large /).scrollIntoViewIfNeeded();
  await expectPresentable(page, 'usage-models');
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByText('Export CSV').click(),
  ]);
  expect(await readFile(await download.path(), 'utf8')).toMatch(/day,model,.*250000/s);

  await startAgent(fleet, host, 'Silent', { say: 'I do not count.' });
  const unknown = async () => (await fleet.api.get('/v1/usage')).total.turnsWithoutTokens;
  await expect.poll(unknown).toBe(1);
  await page.reload();
  await budget.getByText('≥ $2.50 of $2.00 today · 1 turn without a cost').waitFor();
  await page.getByText('1 turn unknown').waitFor();
  await row(page, /≥ 250K ≥ \$2\.50/).waitFor();

  await choose(page, 'Actions for daily', 'Remove');
  await button(page, 'Remove budget').click();
  await budget.waitFor({ state: 'detached' });
});

test('stores a key, shows which host lacks it, and pushes, revokes and deletes it', async () => {
  const page = await browser.open(fleet.api, '/credentials');
  await button(page, 'Add key').click();
  await page.getByLabel('Provider').fill('anthropic');
  await page.getByLabel('API key').fill('sk-test-first');
  await expectPresentable(page, 'credential-new');
  await button(page, 'Store key').click();
  await row(page, /build anthropic Missing/).waitFor();
  await expectPresentable(page, 'credentials');
  await button(page, 'Push').click();
  await row(page, /build anthropic Added/).waitFor();
  await expectPresentable(page, 'credential-report');
  await button(page, 'Done').click();
  await page.getByText('No host has drifted').waitFor();
  expect(await page.content()).not.toContain('sk-test-first');

  await fleet.api.ok('PUT', '/v1/credentials/anthropic', { value: 'sk-test-second' });
  await row(page, /build anthropic Outdated/).waitFor();
  await choose(page, 'Actions for anthropic', 'Revoke');
  await button(page, 'Revoke on hosts').click();
  await row(page, /build anthropic Cleared/).waitFor();
  await button(page, 'Done').click();
  await page.goto(`${page.url()}?show=all`);
  await row(page, /build anthropic Revoked/).waitFor();
  await button(page, 'Push…').click();
  await button(page, 'Push anyway').click();
  await row(page, /build anthropic Added/).waitFor();
  await button(page, 'Done').click();
  await fleet.sql('update credentials set suspended = true');
  await page.reload();
  await row(page, /^anthropic Suspended/).waitFor();
  await choose(page, 'Actions for anthropic', 'Reinstate');
  await row(page, /^anthropic Suspended/).waitFor({ state: 'detached' });
  await choose(page, 'Actions for anthropic', 'Delete');
  await button(page, 'Delete from vault').click();
  await row(page, /build anthropic Cleared/).waitFor();
  await button(page, 'Done').click();
  await page.getByText('The vault is empty').waitFor();
});

test('creates, rotates and revokes a token, whose own console offers only what it may do', async () => {
  const page = await browser.open(fleet.api, '/tokens');
  await button(page, 'New token').click();
  await page.getByLabel('Name').fill('ci');
  await page.getByLabel('sessions:write').check();
  await page.getByLabel('Selector').fill('env=dev');
  await expectPresentable(page, 'token-new');
  await button(page, 'Create token').click();
  const token = await shownSecret(page);
  expect(await new Rest(fleet.api.url, token).get('/v1/tokens/self')).toMatchObject({
    scopes: ['read', 'sessions:write'],
    selector: 'env=dev',
  });
  await expectPresentable(page, 'tokens');

  const limited = await browser.open({ url: fleet.api.url, token }, '/tokens');
  await choose(limited, 'Actions for ci', 'Rotate');
  await button(limited, 'Rotate token').click();
  const rotated = await shownSecret(limited);
  expect(rotated).not.toBe(token);
  const held = async () => (await limited.context().cookies()).map(({ name }) => name);
  await expect.poll(held).toEqual([cookieName(rotated)]);
  const writes = { Usage: 'New budget', Credentials: 'Add key', Webhooks: 'New webhook' };
  for (const [name, action] of Object.entries(writes)) {
    await limited.getByRole('link', { name }).click();
    expect(await button(limited, action).isDisabled()).toBe(true);
  }

  await fleet.sql(`update tokens set suspended = true where name = 'ci'`);
  await page.reload();
  await row(page, /^ci Suspended/).waitFor();
  await limited.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
  await choose(page, 'Actions for ci', 'Reinstate');
  await row(page, /^ci Suspended/).waitFor({ state: 'detached' });
  await limited.reload();
  await button(limited, 'Sign out').waitFor();

  await choose(page, 'Actions for ci', 'Revoke');
  await button(page, 'Revoke token').click();
  await limited.getByRole('heading', { name: 'Sign in to Drover' }).waitFor();
  await button(page, 'All').click();
  await row(page, /^ci Revoked/).waitFor();
});

test('adds a webhook, shows a failed delivery, and sends it again', async () => {
  const receiver = await Receiver.start(500);
  const page = await browser.open(fleet.api, '/webhooks');
  await button(page, 'New webhook').click();
  await page.getByLabel('URL').fill('ftp://127.0.0.1/');
  await button(page, 'Create webhook').click();
  await page
    .getByRole('alert')
    .getByText(/^URL is not an http/)
    .waitFor();
  await page.getByLabel('URL').fill(receiver.url);
  await page.getByRole('textbox', { name: 'Events' }).fill('host.labeled');
  await page.getByLabel('Description').fill('Tells CI about hosts');
  await button(page, 'Create webhook').click();
  await page.getByRole('alert').getByText('is not a type of event').waitFor();
  await expectPresentable(page, 'webhook-new');
  await page.getByRole('textbox', { name: 'Events' }).fill('host.labelled, operation.*');
  await button(page, 'Create webhook').click();
  const secret = await shownSecret(page);
  await expectPresentable(page, 'webhooks');

  await page.getByRole('link', { name: receiver.url }).click();
  await button(page, 'Send a test').click();
  await row(page, /webhook\.ping.* 500/).waitFor();
  expect(isSignedWith(secret, await receiver.nth(1))).toBe(true);
  receiver.answer = 204;
  await fleet.api.ok('PUT', '/v1/hosts/build/labels', { labels: { env: 'prod' } });
  await row(page, /host\.labelled build Delivered/).waitFor();
  await expectPresentable(page, 'webhook');
  await page.getByRole('button', { name: /webhook\.ping/ }).click();
  await button(page, 'Send again').click();
  await page.getByRole('dialog').getByText('Delivered').waitFor();
  await expectPresentable(page, 'webhook-delivery');
  await page.keyboard.press('Escape');

  await button(page, 'Pause').click();
  await page.getByText('Paused', { exact: true }).waitFor();
  await choose(page, 'More actions', 'Remove');
  await button(page, 'Remove webhook').click();
  await page.getByText('No webhooks').waitFor();
});

test('shows events as they happen, as text, and keeps its filters in the address', async () => {
  const page = await browser.open(fleet.api, '/events');
  await row(page, /host\.attached build/).waitFor();
  await fleet.api.withToken(['read'], { name: MARKUP });
  await row(page, /token\.created.*onerror/).waitFor();
  await expectPresentable(page, 'events');
  await button(page, 'token.created').click();
  await page.getByRole('group', { name: 'Data' }).getByText(MARKUP).waitFor();
  expect(await page.locator('main :is(img, script)').count()).toBe(0);
  await expectPresentable(page, 'event');
  await page.keyboard.press('Escape');

  await page.getByLabel('Type').selectOption('host.added');
  await page.reload();
  await expect.poll(() => page.locator('tbody .opener').allTextContents()).toEqual(['host.added']);
});

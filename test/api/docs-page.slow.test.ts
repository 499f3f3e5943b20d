import { expect, test } from 'vitest';
import { newPage } from '#test/support/browser';
import { useFleet } from '#test/support/fleet';

const INSTALL_TIMEOUT_MS = 15 * 60_000;

const fleet = useFleet();

test(
  '/docs lists every route and runs an example, with no request to another origin',
  { timeout: INSTALL_TIMEOUT_MS },
  async () => {
    const page = await newPage(fleet.dir);
    const requested: string[] = [];
    const complaints: string[] = [];
    page.on('request', (request) => requested.push(request.url()));
    // What the content security policy blocks is reported here.
    page.on('console', (line) => line.type() === 'error' && complaints.push(line.text()));
    page.on('pageerror', (error) => complaints.push(error.message));

    await page.goto(`${fleet.api.url}/docs`);
    expect(await page.title()).toBe('Drover API');
    const { paths } = await fleet.api.get('/openapi.json');
    const routes = Object.values<object>(paths).flatMap(Object.keys);
    await expect.poll(() => page.locator('.opblock').count()).toBe(routes.length);

    await page.getByRole('button', { name: 'Authorize', exact: true }).click();
    const dialog = page.locator('.modal-ux');
    await dialog.getByRole('textbox').fill(fleet.token);
    await dialog.getByRole('button', { name: 'Apply credentials' }).click();
    await dialog.getByRole('button', { name: 'Close' }).last().click();

    const route = page.locator('#operations-Hosts-addHost');
    await route.locator('.opblock-summary-control').click();
    await route.getByText('on a token without a selector').waitFor();
    await route.getByRole('button', { name: 'Try it out' }).click();
    // The example names a machine that is not ours.
    const editor = route.locator('textarea');
    const example = JSON.parse(await editor.inputValue());
    await editor.fill(
      JSON.stringify({ ...example, address: (await fleet.newMachine('build')).address }),
    );
    await route.getByRole('button', { name: 'Execute' }).click();
    await route.locator('.live-responses-table').getByText('"committed"').waitFor();

    expect(await fleet.api.get('/v1/hosts/build')).toMatchObject({ labels: { env: 'dev' } });
    expect(requested.filter((url) => !url.startsWith(`${fleet.api.url}/`))).toEqual([]);
    expect(complaints).toEqual([]);
  },
);

import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { programsDir } from '#embedded/prefixes';
import { makeScratchDir } from '#embedded/scratch';
import { Cli } from '#test/cli/command';
import { confirm, press, useBrowser } from '#test/support/console';

const STORY_MS = 180_000;
const browser = useBrowser();

test(
  "the demo's link opens the signed-in console, from which a host is deployed to",
  async () => {
    const dir = await makeScratchDir('drover-cli');
    onTestFinished(() => rm(dir, { recursive: true, force: true }));
    const cli = new Cli(() => ({
      HOME: dir,
      DROVER_DATA_DIR: join(dir, 'data'),
      DROVER_PROGRAMS_DIR: programsDir(),
    }));
    const demo = cli.start('demo', '--keep', '--hosts', '1', '--replicas', '1', '--dir', dir);
    await demo.shows('/auth/', STORY_MS);
    const link = new URL(/http\S+\/auth\/\S+/.exec(demo.stdout)![0]);

    const page = await browser.open({ url: link.origin }, link.pathname);
    await page
      .getByRole('row', { name: /Online/ })
      .getByRole('link')
      .click();
    expect(page.url()).not.toContain('drv_');
    await press(page, 'Deploy');
    await page.getByRole('dialog').getByLabel('Release').selectOption('1.0.0');
    await press(page, 'Plan');
    const hub = await page
      .getByRole('dialog')
      .getByText(/bin\/evener$/)
      .innerText();
    await confirm(page, 'Deploy 1.0.0');

    await page.getByRole('region', { name: 'Deploy 1.0.0' }).getByText('Complete').waitFor();
    expect(await readFile(hub, 'utf8')).toContain('HUB_BUILD_VERSION = "1.0.0"');
    demo.child.kill('SIGINT');
    expect(await demo.ended).toMatchObject({ status: 0 });
  },
  2 * STORY_MS,
);

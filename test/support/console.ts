import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from './chromium.ts';

const INSTALL_TIMEOUT_MS = 15 * 60_000;
const SCROLLED_FRAMES = 120;
const PIXELS_A_FRAME = 100;
const MAX_DRAWN_ROWS = 100;
const AXE = createRequire(import.meta.url).resolve('axe-core/axe.min.js');

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 390, height: 844 };

export interface Visit {
  url: string;
  /** Without one the page is not signed in. */
  token?: string;
}

/**
 * One Chromium for the tests of a file. `open` gives a page with cookies of its own, and fails the
 * test on an uncaught error, a breach of the content security policy or a request to another origin.
 */
export function useBrowser() {
  let browser: Browser;
  let home: string | undefined;
  beforeAll(async () => {
    home = await mkdtemp(join(tmpdir(), 'drover-browser-'));
    browser = await launchChromium(home);
  }, INSTALL_TIMEOUT_MS);
  afterAll(async () => {
    await browser?.close();
    if (home) await rm(home, { recursive: true, force: true });
  });

  return {
    /** As in `open(fleet.api, '/hosts/web')`. */
    async open({ url, token }: Visit, path = '/', options: BrowserContextOptions = {}) {
      const context = await browser.newContext({
        baseURL: url,
        viewport: DESKTOP,
        reducedMotion: 'reduce',
        ...options,
      });
      context.setDefaultTimeout(45_000);
      const page = await context.newPage();
      const complaints: string[] = [];
      page.on('pageerror', (error) => complaints.push(error.message));
      page.on('console', (line) => {
        if (/Content Security Policy/i.test(line.text())) complaints.push(line.text());
      });
      page.on('request', (request) => {
        const { origin, protocol } = new URL(request.url());
        if (origin !== new URL(url).origin && protocol !== 'data:') complaints.push(request.url());
      });
      onTestFinished(async () => {
        await context.close();
        expect(complaints).toEqual([]);
      });
      await page.goto(token ? `/auth/${token}?next=${encodeURIComponent(path)}` : path);
      return page;
    },
  };
}

async function seriousFindings(page: Page): Promise<string[]> {
  // Describing every element that passed, and copying that out of the page, costs more than the checks.
  const violations = await page.evaluate<any[]>(
    `axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations)`,
  );
  return violations
    .filter(({ impact }: any) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }: any) =>
      nodes.map((node: any) => `${id}: ${node.html} ${node.failureSummary}`),
    );
}

/**
 * Checks the page as it stands in both themes and at both widths: axe finds nothing serious, and
 * nothing sticks out sideways. With SCREENSHOT_DIR set, it also saves each as `name-theme-width.png`.
 */
export async function expectPresentable(page: Page, name: string) {
  if (!(await page.evaluate(`'axe' in window`))) await page.evaluate(await readFile(AXE, 'utf8'));
  for (const viewport of [PHONE, DESKTOP]) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ['dark', 'light'] as const) {
      await page.emulateMedia({ colorScheme });
      const view = `${name}-${colorScheme}-${viewport.width}`;
      const dir = process.env.SCREENSHOT_DIR;
      if (dir) await page.screenshot({ path: join(dir, `${view}.png`) });
      expect.soft(await seriousFindings(page), view).toEqual([]);
      expect
        .soft(await page.evaluate('document.documentElement.scrollWidth'), view)
        .toBe(viewport.width);
    }
  }
}

/**
 * Scrolls down frame by frame, and checks that only a window of the rows is ever drawn. With
 * FRAME_COST set, it also prints the processor time that a frame took on the page's main thread.
 */
export async function expectWindowedScroll(scroller: Locator, name: string) {
  const session = await scroller.page().context().newCDPSession(scroller.page());
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const busyMs = async () => {
    const { metrics } = await session.send('Performance.getMetrics');
    return 1000 * metrics.find((metric) => metric.name === 'TaskDuration')!.value;
  };
  const before = await busyMs();
  const { moved, mostDrawn } = await scroller.evaluate(
    async (element: any, [frames, pixels]) => {
      const start = element.scrollTop;
      let most = 0;
      for (let frame = 0; frame < frames; frame++) {
        element.scrollBy(0, pixels);
        await new Promise((resolve) =>
          element.ownerDocument.defaultView.requestAnimationFrame(resolve),
        );
        most = Math.max(most, element.querySelectorAll('[data-item-index]').length);
      }
      return { moved: element.scrollTop - start, mostDrawn: most };
    },
    [SCROLLED_FRAMES, PIXELS_A_FRAME] as const,
  );
  if (process.env.FRAME_COST) {
    const frameMs = ((await busyMs()) - before) / SCROLLED_FRAMES;
    console.log(`Scrolling ${name}: ${frameMs.toFixed(1)} ms a frame, ${mostDrawn} rows drawn`);
  }
  expect(moved).toBeGreaterThan((SCROLLED_FRAMES * PIXELS_A_FRAME) / 2);
  expect(mostDrawn).toBeGreaterThan(0);
  expect(mostDrawn).toBeLessThan(MAX_DRAWN_ROWS);
}

/** Presses the button of this exact name, in the open dialog if there is one. */
export async function press(page: Page, name: string) {
  const dialog = page.getByRole('dialog');
  const scope = (await dialog.count()) > 0 ? dialog : page;
  await scope.getByRole('button', { name, exact: true }).click();
}

export async function chooseFromMenu(page: Page, item: string, menu = 'More actions') {
  await page.getByRole('button', { name: menu }).click();
  await page.getByRole('menuitem', { name: item, exact: true }).click();
}

/** Presses a dialog's button, and waits until that has closed it. */
export async function confirm(page: Page, name: string) {
  await page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

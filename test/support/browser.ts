import { onTestFinished } from 'vitest';
import { launchChromium } from './chromium.ts';

/** A page in a headless Chromium that ends with the test. */
export async function newPage(home: string) {
  const browser = await launchChromium(home);
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  return page;
}

import { chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';
import { debianProgram } from './debian.ts';

/** A page in a headless Chromium that ends with the test. */
export async function newPage(home: string) {
  const browser = await chromium.launch({
    executablePath: await debianProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic'],
    env: { PATH: process.env.PATH, HOME: home },
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  return page;
}

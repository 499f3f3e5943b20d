import { chromium } from 'playwright-core';
import { findOnPath } from '#embedded/search-path';
import { debianProgram } from './debian.ts';

export async function launchChromium(home: string) {
  return chromium.launch({
    // The headless shell is Chromium without the browser's own interface, which is costly to start.
    executablePath:
      (await findOnPath('chromium')) ?? (await debianProgram('chromium-headless-shell')),
    args: ['--disable-gpu', '--disable-quic'],
    env: { PATH: process.env.PATH, HOME: home },
  });
}

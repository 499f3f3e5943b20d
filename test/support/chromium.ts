import { chromium } from 'playwright-core';
import { debianProgram } from './debian.ts';

export async function launchChromium(home: string) {
  return chromium.launch({
    executablePath: await debianProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic'],
    env: { PATH: process.env.PATH, HOME: home },
  });
}

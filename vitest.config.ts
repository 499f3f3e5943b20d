import { defineConfig } from 'vitest/config';
import { LongestFirst } from './test/support/longest-first.ts';

const limits = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // Most polls are requests, and faster ones take the processor from the work that they wait for.
  expect: { poll: { timeout: 20_000, interval: 100 } },
};

export default defineConfig({
  test: {
    // Twice the cores of a CI machine, because most files also wait for leases and timeouts.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
    globalSetup: 'test/support/global-setup.ts',
    projects: [
      {
        test: {
          ...limits,
          name: 'quick',
          include: ['{apps,libs,test}/**/*.test.ts'],
          exclude: ['**/*.slow.test.ts'],
        },
      },
      { test: { ...limits, name: 'full', include: ['test/**/*.slow.test.ts'] } },
    ],
  },
});

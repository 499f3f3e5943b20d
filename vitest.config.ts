import { defineConfig } from 'vitest/config';

const limits = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 20_000 } },
};

export default defineConfig({
  test: {
    maxWorkers: 2,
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

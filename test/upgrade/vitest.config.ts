// Apart from the suite, because it builds a release from the git history, which a clone may lack.
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    root: fileURLToPath(new URL('../..', import.meta.url)),
    include: ['test/upgrade/from-release.ts'],
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: 400_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
  },
});

// npm runs this after installing a clone's dependencies, before packing, and for a git URL.
import { existsSync, rmSync } from 'node:fs';

const exists = (path) => existsSync(new URL(`../${path}`, import.meta.url));

if (exists('node_modules/esbuild')) {
  // A build keeps the chunks of recent builds, which must not be packed.
  rmSync(new URL('../dist', import.meta.url), { recursive: true, force: true });
  await import('./build.mjs');
} else if (!exists('dist/drover.js')) {
  console.error(
    process.env.npm_config_global === 'true'
      ? 'npm installs no build tools for a global install, so pack Drover first. From a git URL:\n' +
          '  npm install --global "./$(npm pack --silent GIT_URL)"\n' +
          'In a clone, run `npm ci` first.'
      : 'Building Drover needs its dev dependencies. Run `npm ci --include=dev` first.',
  );
  process.exit(1);
}

// Builds dist/drover.js (the command) and dist/hub.cjs (the bundled hub).
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const shebang = '#!/usr/bin/env node';

const targets = {
  'drover.js': {
    entryPoints: ['apps/cli/main.ts'],
    format: 'esm',
    packages: 'external',
    loader: { '.sh': 'text' },
    banner: { js: shebang },
  },
  'hub.cjs': {
    entryPoints: ['apps/hub/main.ts'],
    format: 'cjs',
    external: ['bufferutil', 'utf-8-validate'],
    // `drover release add --bundled` rewrites this second line.
    banner: { js: `${shebang}\nconst HUB_BUILD_VERSION = "dev";` },
  },
};

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(targets);
await mkdir(`${root}dist`, { recursive: true });
for (const name of wanted) {
  const { outputFiles } = await build({
    ...targets[name],
    absWorkingDir: root,
    bundle: true,
    platform: 'node',
    target: 'node20',
    write: false,
  });
  // Renamed into place, so that a server starting meanwhile never reads half a file.
  const partial = `${root}dist/.${name}.${process.pid}`;
  await writeFile(partial, outputFiles[0].contents, { mode: 0o755 });
  await rename(partial, `${root}dist/${name}`);
}

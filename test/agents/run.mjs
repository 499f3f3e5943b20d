// Bundles the run of published agents, and starts it.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));
// Beside drover.js, where the demo's fleet looks for it.
const outfile = join(root, `dist/agents-${process.pid}.mjs`);
process.on('exit', () => rmSync(outfile, { force: true }));
await build({
  absWorkingDir: root,
  entryPoints: ['test/agents/main.ts'],
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  packages: 'external',
  loader: { '.sh': 'text' },
  outfile,
});
await import(pathToFileURL(outfile).href);

// Bundles the soak into a directory of its own, and runs it.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));
// Two levels down, like test/support, which finds dist/drover.js by a relative path.
const outdir = mkdtempSync(join(root, 'dist/soak-'));
process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
writeFileSync(join(outdir, 'package.json'), '{ "type": "module" }');
await build({
  absWorkingDir: root,
  entryPoints: { main: 'test/soak/main.ts', probe: 'test/bench/probe.ts' },
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  packages: 'external',
  outdir,
});
await import(pathToFileURL(join(outdir, 'main.js')).href);

// Bundles the benchmark's programs into a directory of their own, and runs it.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

/** Each is run by giving its name. */
const OTHERS = ['cli', 'stalls', 'takeover', 'sessions', 'hosts', 'clients', 'deploys', 'fairness'];

const root = fileURLToPath(new URL('../..', import.meta.url));
// Two levels down, like test/support, which finds dist/drover.js by a relative path.
const outdir = mkdtempSync(join(root, 'dist/bench-'));
process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
writeFileSync(join(outdir, 'package.json'), '{ "type": "module" }');
const common = { absWorkingDir: root, bundle: true, platform: 'node', target: 'node20' };

const syntheticSessions = {
  name: 'synthetic-sessions',
  setup(bundler) {
    const path = join(root, 'test/bench/source.ts');
    bundler.onResolve({ filter: /^\.\/connection\.ts$/ }, () => ({ path }));
  },
};

await Promise.all([
  build({
    ...common,
    entryPoints: ['main', ...OTHERS, 'forwarder', 'probe'].map((name) => `test/bench/${name}.ts`),
    format: 'esm',
    packages: 'external',
    loader: { '.sh': 'text' },
    outdir,
  }),
  build({
    ...common,
    entryPoints: ['apps/hub/main.ts'],
    format: 'cjs',
    external: ['bufferutil', 'utf-8-validate'],
    banner: { js: '#!/usr/bin/env node\nconst HUB_BUILD_VERSION = "bench";' },
    plugins: [syntheticSessions],
    outfile: join(outdir, 'hub.cjs'),
  }),
]);
const program = OTHERS.includes(process.argv[2]) ? `${process.argv[2]}.js` : 'main.js';
await import(pathToFileURL(join(outdir, program)).href);

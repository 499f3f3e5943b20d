// Builds dist/drover.js (the command) with its chunks, dist/hub.cjs (the bundled hub) and
// dist/console. Arguments name the ones to build.
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { rolldown } from 'rolldown';
import { joinHubChunks } from './hub-file.mjs';
import './node-version.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const STALE_CHUNK_MS = 60 * 60 * 1000;

// Each is many small modules, and loading those one by one takes most of a start.
// age-encryption and shlex are ES modules only, which not every supported Node can require quietly.
const INLINED = [
  'age-encryption',
  'bullmq',
  'cli-table3',
  'commander',
  'cron-parser',
  'fastify',
  'ioredis',
  'kysely',
  'prom-client',
  'shlex',
  'sshpk',
  'typebox',
  'yaml',
];
const { dependencies } = JSON.parse(await readFile(`${root}package.json`, 'utf8'));

const external = Object.keys(dependencies)
  .filter((name) => !INLINED.includes(name))
  .map((name) => new RegExp(`^${name.replaceAll('.', '\\.')}(/|$)`));

const rawText = {
  name: 'raw-text',
  load: {
    filter: { id: /\?raw$/ },
    handler: async (id) => ({
      code: await readFile(id.replace(/\?raw$/, ''), 'utf8'),
      moduleType: 'text',
    }),
  },
};

/**
 * A client command loads one CommonJS file, which Node starts sooner than an ES module. Rolldown
 * can put all that it needs in that file; esbuild would spread it over twenty chunks.
 */
async function bundleCommand() {
  const bundle = await rolldown({
    cwd: root,
    input: { drover: 'apps/cli/main.ts' },
    platform: 'node',
    transform: { target: 'node20' },
    checks: { pluginTimings: false },
    external,
    plugins: [rawText],
  });
  const { output } = await bundle.generate({
    format: 'cjs',
    strict: true,
    dynamicImportInCjs: false,
    chunkFileNames: 'chunk-[hash].js',
    postBanner: ({ isEntry }) => (isEntry ? '#!/usr/bin/env node' : ''),
  });
  await bundle.close();
  // The entry point comes last, when every chunk that it names is there.
  const chunks = output.toSorted((a, b) => a.isEntry - b.isEntry);
  return {
    sources: chunks.flatMap(({ moduleIds }) => moduleIds.map((id) => relative(root, id))),
    files: [
      ['package.json', '{ "type": "commonjs" }\n'],
      ...chunks.map(({ fileName, code }) => [fileName, code]),
    ],
  };
}

async function bundleHub() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: ['apps/hub/main.ts'],
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    external: ['bufferutil', 'utf-8-validate'],
    outdir: 'dist',
    write: false,
    metafile: true,
  });
  return {
    sources: Object.keys(metafile.inputs),
    files: [['hub.cjs', await joinHubChunks(outputFiles)]],
  };
}

const targets = { 'drover.js': bundleCommand, 'hub.cjs': bundleHub };

async function buildConsole() {
  // Under a test runner's NODE_ENV, Vite would bundle React's development build.
  process.env.NODE_ENV = 'production';
  const [vite, react] = await Promise.all([import('vite'), import('@vitejs/plugin-react')]);
  const outDir = `${root}dist/console`;
  const { output } = await vite.build({
    configFile: false,
    root: `${root}apps/console`,
    logLevel: 'error',
    plugins: [react.default()],
    build: {
      outDir,
      emptyOutDir: true,
      assetsInlineLimit: 0,
      reportCompressedSize: false,
      license: { fileName: 'licenses.md' },
    },
  });
  for (const { fileName } of output.filter((file) => /\.(js|css)$/.test(file.fileName))) {
    const path = `${outDir}/${fileName}`;
    await writeFile(`${path}.gz`, gzipSync(await readFile(path)));
  }
}

/** The licence of each package that went into a bundle. */
async function licencesOf(sources) {
  const folders = sources.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  let text = '';
  for (const folder of [...new Set(folders)].sort((a, b) => a.localeCompare(b, 'en'))) {
    const { name, license } = JSON.parse(await readFile(`${root}${folder}/package.json`, 'utf8'));
    const file = (await readdir(root + folder)).find((found) => /^licen[cs]e/i.test(found));
    const terms = file ? await readFile(`${root}${folder}/${file}`, 'utf8') : '';
    text += `## ${name} (${license})\n\n${terms}\n`;
  }
  return text;
}

const everything = [...Object.keys(targets), 'console'];
const wanted = process.argv.length > 2 ? process.argv.slice(2) : everything;
await mkdir(`${root}dist`, { recursive: true });
if (wanted.includes('console')) await buildConsole();
for (const name of wanted.filter((target) => target !== 'console')) {
  const { sources, files } = await targets[name]();
  await writeFile(`${root}dist/${name}.licenses.md`, await licencesOf(sources));
  for (const [file, contents] of files) {
    // Renamed into place, so that a server starting meanwhile never reads half a file.
    const partial = `${root}dist/.${file}.${process.pid}`;
    await writeFile(partial, contents, { mode: 0o755 });
    await rename(partial, `${root}dist/${file}`);
  }
}

// A command that started just before this build may still load the last one's chunks.
if (wanted.includes('drover.js')) {
  for (const file of (await readdir(`${root}dist`)).filter((name) => name.startsWith('chunk-'))) {
    const stats = await stat(`${root}dist/${file}`).catch(() => undefined);
    if (Date.now() - stats?.mtimeMs > STALE_CHUNK_MS)
      await rm(`${root}dist/${file}`, { force: true });
  }
}

// Builds dist/drover.js (the command) with its chunks, dist/hub.cjs (the bundled hub) and
// dist/console. Arguments name the ones to build.
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { joinHubChunks } from './hub-file.mjs';
import './node-version.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const shebang = '#!/usr/bin/env node';
const STALE_CHUNK_MS = 60 * 60 * 1000;

// Each is many small modules, and loading those one by one takes most of a start.
const INLINED = [
  'bullmq',
  'cli-table3',
  'commander',
  'cron-parser',
  'fastify',
  'ioredis',
  'kysely',
  'prom-client',
  'sshpk',
  'typebox',
  'yaml',
];
// The CommonJS packages among them use these names, which a module lacks.
const COMMONJS_NAMES =
  'import { createRequire as makeRequire } from "node:module";\n' +
  'const require = makeRequire(import.meta.url);\n' +
  'const { dirname: __dirname, filename: __filename } = import.meta;';
const { dependencies } = JSON.parse(await readFile(`${root}package.json`, 'utf8'));

const targets = {
  'drover.js': {
    entryPoints: { drover: 'apps/cli/main.ts' },
    format: 'esm',
    // In one file, every command would start by loading the server's packages.
    splitting: true,
    outdir: 'dist',
    chunkNames: 'chunk-[hash]',
    external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
    loader: { '.sh': 'text' },
    banner: { js: `${shebang}\n${COMMONJS_NAMES}` },
  },
  'hub.cjs': {
    entryPoints: ['apps/hub/main.ts'],
    format: 'esm',
    splitting: true,
    outdir: 'dist',
    external: ['bufferutil', 'utf-8-validate'],
  },
};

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
async function licencesOf({ inputs }) {
  const folders = Object.keys(inputs).flatMap(
    (path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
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
  const { outputFiles, metafile } = await build({
    ...targets[name],
    absWorkingDir: root,
    bundle: true,
    platform: 'node',
    target: 'node20',
    write: false,
    metafile: true,
  });
  await writeFile(`${root}dist/${name}.licenses.md`, await licencesOf(metafile));
  const files =
    name === 'hub.cjs'
      ? [{ path: `${root}dist/${name}`, contents: await joinHubChunks(outputFiles) }]
      : outputFiles;
  // The entry point comes last, when every chunk that it names is there.
  const isEntry = (file) => Number(basename(file.path) === name);
  for (const { path, contents } of files.toSorted((a, b) => isEntry(a) - isEntry(b))) {
    // Renamed into place, so that a server starting meanwhile never reads half a file.
    const partial = `${root}dist/.${basename(path)}.${process.pid}`;
    await writeFile(partial, contents, { mode: 0o755 });
    await rename(partial, path);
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

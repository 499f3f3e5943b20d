// Joins the hub's chunks into the one file that a host gets. Node parses all the code in a file
// before it runs any, but skips a comment at almost no cost. So each chunk is a comment inside a
// function, and is compiled from that function's text when a command imports it.
import { basename } from 'node:path';
import { transform } from 'esbuild';

/**
 * Writes `\~` and four hex digits for what would end the comment, and for what is not ASCII, since
 * one such character makes Node read the whole file more slowly.
 */
function asComment(code) {
  const escape = (unit) => `\\~${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `/*\n${code.replaceAll(/(?<=\*)\/|\\(?=~)|[\u0080-\uffff]/g, escape)}*/`;
}

async function entryOf({ path, text }) {
  const { code } = await transform(text, {
    format: 'cjs',
    banner: '"use strict";',
    platform: 'node',
    supported: { 'dynamic-import': false },
  });
  return `"./${basename(path)}": () => {${asComment(code)}},`;
}

// A host's copy has no extension, so below a package.json with "type": "module" Node loads it as
// ESM. The second line gives it CommonJS's two names there.
// `drover release add --bundled` rewrites the line with the version.
export async function joinHubChunks(chunks) {
  return `#!/usr/bin/env node
((run) => typeof require === "function" ? run(require, __filename) : Promise.all([import("node:module"), import("node:fs")]).then(([{ createRequire }, fs]) => { const file = fs.realpathSync(process.argv[1]); run(createRequire(file), file); }))((function (require, __filename) {
const HUB_BUILD_VERSION = "dev";
const chunks = {
${(await Promise.all(chunks.map(entryOf))).join('\n')}
};
const modules = {};
function load(name) {
  if (!(name in chunks)) return require(name);
  if (!(name in modules)) {
    const given = { module: (modules[name] = { exports: {} }), require: load, __filename, HUB_BUILD_VERSION };
    const code = String(chunks[name]).slice("() => {/*".length, -"*/}".length).replace(/\\\\~(\\w{4})/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
    require("node:vm").compileFunction(code, Object.keys(given), { filename: name })(...Object.values(given));
  }
  return modules[name].exports;
}
load("./main.js");
}));
`;
}

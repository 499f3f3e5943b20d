import { readFileSync } from 'node:fs';

/**
 * A folder may import only from the rows below its own. docs/architecture.md says what each is for.
 */
const LAYERS = [
  ['cli'],
  ['controller'],
  ['schedules'],
  ['rollouts', 'inventory'],
  ['sessions'],
  ['relay'],
  ['navigation'],
  ['usage'],
  ['directory'],
  ['removal', 'ssh-keys'],
  ['deploys'],
  ['credentials', 'releases'],
  ['connections'],
  ['hosts'],
  ['host-shell', 'webhooks'],
  ['access'],
  ['events'],
  ['work'],
  ['store', 'ssh', 'embedded'],
  ['client', 'async'],
  ['api'],
  ['appwire'],
];

/** These run in a browser and on a host, where nothing else of Drover can. */
const STANDALONE = { console: ['client', 'api', 'appwire'], hub: ['appwire'] };

const { imports } = JSON.parse(readFileSync(new URL('package.json', import.meta.url), 'utf8'));

function importsOnly(folder, allowed) {
  const group = ['../**', '#*/**', ...[folder, ...allowed].map((name) => `!#${name}/**`)];
  const message = 'Imports point down the layers in oxlint.config.mjs.';
  return {
    files: [imports[`#${folder}/*`].replace(/^\.\/(.*)\*.*/, '$1**')],
    rules: { 'no-restricted-imports': ['error', { patterns: [{ group, message }] }] },
  };
}

const layered = LAYERS.flatMap((row, index) =>
  row.map((folder) => importsOnly(folder, [...LAYERS.slice(index + 1).flat(), 'migrations'])),
);
const standalone = Object.entries(STANDALONE).map((entry) => importsOnly(...entry));

const placed = [...LAYERS.flat(), ...Object.keys(STANDALONE)];
for (const [alias, path] of Object.entries(imports)) {
  if (/^\.\/(apps|libs)\//.test(path) && !placed.includes(alias.slice(1, -2)))
    throw new Error(`${alias} has no layer. Give it one in oxlint.config.mjs.`);
}

export default {
  plugins: ['typescript', 'unicorn', 'oxc', 'import'],
  categories: { correctness: 'error' },
  rules: {
    'typescript/no-floating-promises': 'error',
    'typescript/no-misused-promises': 'error',
    'typescript/no-explicit-any': 'error',
    'typescript/explicit-module-boundary-types': 'error',
    'typescript/switch-exhaustiveness-check': [
      'error',
      { considerDefaultExhaustiveForUnions: true },
    ],
    'import/no-cycle': ['error', { ignoreTypes: false }],
    eqeqeq: 'error',
  },
  overrides: [
    ...layered,
    ...standalone,
    {
      files: ['apps/console/**'],
      plugins: ['typescript', 'unicorn', 'oxc', 'import', 'react'],
      rules: { 'react/no-danger': 'error', 'react/rules-of-hooks': 'error' },
    },
    {
      files: ['**/*.test.ts', 'test/**'],
      rules: {
        'no-restricted-imports': 'off',
        'typescript/no-explicit-any': 'off',
        'typescript/explicit-module-boundary-types': 'off',
        'no-empty-pattern': 'off',
      },
    },
    { files: ['**/*.mjs'], rules: { 'typescript/explicit-module-boundary-types': 'off' } },
  ],
};

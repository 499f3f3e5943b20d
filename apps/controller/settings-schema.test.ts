// `npm run settings` rewrites docs/reference/settings.md.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { expect, test } from 'vitest';
import { TABLES } from '#store/tables';
import {
  type NumberSetting,
  SETTING_GROUPS,
  SETTINGS,
  type TextSetting,
} from './settings-schema.ts';
import { readSettings } from './settings.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
const code = (text: string) => `\`${text}\``;
const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

function row([name, setting]: [string, TextSetting | NumberSetting]) {
  if (!('unit' in setting)) {
    return [code(name) + (setting.secret ? ' †' : ''), setting.default ?? 'None', setting.meaning];
  }
  const [min, max] = [setting.min, setting.max].map((limit) => limit.toLocaleString('en-US'));
  const range = `From ${min} to ${max} ${setting.unit}.`;
  return [code(name), String(setting.default), `${setting.meaning} ${range}`];
}

function reference() {
  const groups = Object.entries(SETTING_GROUPS).map(
    ([title, settings]) =>
      `## ${title}\n\n${table(['Variable', 'Default', 'Meaning'], Object.entries(settings).map(row))}`,
  );
  const tables = Object.entries(TABLES).map(([name, { holds, kept }]) => [
    code(name),
    'bound' in kept ? kept.bound : kept.map(code).join(', '),
    holds === 'leases' ? 'No' : 'Yes',
  ]);
  return `# Settings

<!-- Made from apps/controller/settings-schema.ts by \`npm run settings\`. -->

Drover takes its settings from the environment. A replica checks them as it starts, and names any that is wrong.
An empty variable counts as unset. A setting marked † may instead be in a file, named by the same variable with
\`_FILE\` on the end.

${groups.join('\n\n')}

## What bounds each table

Workers delete what is past its retention once every six leases, which is a minute by default. Give them all the
same retention settings, because the shortest wins.

${table(['Table', 'Bound', 'In a backup'], tables)}
`;
}

test('docs/reference/settings.md is current (if not: npm run settings)', async () => {
  const filepath = `${root}docs/reference/settings.md`;
  const text = await format(reference(), { ...(await resolveConfig(filepath)), filepath });
  await expect(text).toMatchFileSnapshot(filepath);
});

test('the schema has exactly the variables that the source names', () => {
  const named = ['apps/cli', 'apps/controller', 'libs'].flatMap((folder) =>
    readdirSync(root + folder, { recursive: true, encoding: 'utf8' })
      .filter((file) => /(?<!\.test|settings-schema|tables)\.ts$/.test(file))
      // These name the variables of scripts that run on a host.
      .filter((file) => !file.startsWith('host-shell/'))
      .flatMap(
        (file) =>
          readFileSync(`${root}${folder}/${file}`, 'utf8').match(/\bDROVER_[A-Z]\w+/g) ?? [],
      ),
  );
  const inSource = new Set(named.map((name) => name.replace(/_FILE$/, '')));
  expect(inSource).toEqual(
    new Set(Object.keys(SETTINGS).filter((name) => name.startsWith('DROVER_'))),
  );
});

test('every table that grows names a retention setting', () => {
  const named = Object.values(TABLES).flatMap(({ kept }) => ('bound' in kept ? [] : kept));
  expect(new Set(named)).toEqual(new Set(Object.keys(SETTING_GROUPS.Retention!)));
});

test('each number changes what a replica is given, and is refused outside its range', () => {
  for (const [name, setting] of Object.entries(SETTINGS)) {
    if (!('unit' in setting)) continue;
    const other = setting.default === setting.max ? setting.min : setting.max;
    expect(readSettings({ [name]: String(setting.default) }), name).toEqual(readSettings({}));
    expect(readSettings({ [name]: String(other) }), name).not.toEqual(readSettings({}));
    for (const wrong of [setting.min - 1, setting.max + 1, 1.5, '7d']) {
      expect(() => readSettings({ [name]: String(wrong) })).toThrow(`${name} must be a whole`);
    }
  }
});

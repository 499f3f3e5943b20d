import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { makeScratchDir } from '#embedded/scratch';
import { readSettings } from './settings.ts';

const KEY = 'k'.repeat(40);
const dir = await makeScratchDir('drover-secrets');
afterAll(() => rm(dir, { recursive: true }));

let files = 0;
async function fileOf(content: string | Buffer) {
  const path = join(dir, String(++files));
  await writeFile(path, content);
  return path;
}

test.each([
  ['without a line end', (text: string) => text],
  ['with LF', (text: string) => `${text}\n`],
  ['with a BOM and CRLF', (text: string) => `\uFEFF${text}\r\n\r\n`],
  ['as UTF-16', (text: string) => Buffer.from(`\uFEFF${text}\r\n`, 'utf16le')],
])('secret settings come from files saved %s', async (_how, save) => {
  const { stores } = readSettings({
    DATABASE_URL: '',
    DATABASE_URL_FILE: await fileOf(save('postgres://drover:secret@db/drover')),
    REDIS_URL_FILE: await fileOf(save('rediss://:secret@cache')),
    DROVER_SECRET_KEY_FILE: await fileOf(save(KEY)),
  });
  expect(stores).toMatchObject({
    databaseUrl: 'postgres://drover:secret@db/drover',
    redisUrl: 'rediss://:secret@cache',
    secretKey: KEY,
  });
});

test.each([
  ['cannot be read (ENOENT)', async () => KEY],
  ['cannot be read (EISDIR)', async () => dir],
  ['names an empty file', () => fileOf('\n')],
  ['names a file of more than 16 KiB', () => fileOf(KEY.repeat(500))],
  ['names a file that is not one line of text', () => fileOf(`${KEY}\n${KEY}`)],
  ['names a file that is not one line of text', () => fileOf(Buffer.alloc(40, 0xc0))],
])('a file is refused: %s', async (problem, path) => {
  const env = { DROVER_SECRET_KEY_FILE: await path() };
  expect(() => readSettings(env)).toThrow(`DROVER_SECRET_KEY_FILE ${problem}.`);
});

test('a setting that is given both ways is refused', async () => {
  const env = { DROVER_SECRET_KEY: KEY, DROVER_SECRET_KEY_FILE: await fileOf(KEY) };
  expect(() => readSettings(env)).toThrow('DROVER_SECRET_KEY are both set');
});

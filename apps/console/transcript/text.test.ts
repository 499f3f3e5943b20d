import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { expect, test, vi } from 'vitest';
import { spellOut } from '#appwire/items';
import { diffLines, isDiff } from './diff-lines.ts';
import { isCheapToParse, outputLines, outsideUrl } from './text.ts';

test('a diff keeps its line numbers, lines that look like headers, and the words after it', () => {
  const [before, after] = ['a\n-- old\nz\n', 'a\n++ new\nmore\nz\n'];
  const options = { headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch('q.sql', 'q.sql', before, after, undefined, undefined, options);
  const lines = outputLines(`${patch}- Edited.\n`);

  expect(isDiff(lines)).toBe(true);
  expect(diffLines(lines).map(({ kind, number, text }) => [kind, number, text])).toEqual([
    ['file', undefined, 'q.sql'],
    ['hunk', undefined, '@@ -1,3 +1,4 @@'],
    ['context', 1, ' a'],
    ['removed', 2, '--- old'],
    ['added', 2, '+++ new'],
    ['added', 3, '+more'],
    ['context', 4, ' z'],
    ['note', undefined, '- Edited.'],
  ]);
  expect(isDiff(['--- FAIL: TestSum', '+++ 3 more'])).toBe(false);
  expect(diffLines(['--- rm -rf src', '+++ q.sql'])[0]?.text).toBe('--- rm -rf src');
});

test('output loses its colours and the overwritten states of a progress line', () => {
  expect(outputLines('\x1b[1;32mok\x1b[0m\r\n10%\r100%\r\n\nend\n')).toEqual([
    'ok',
    '100%',
    '',
    'end',
  ]);
});

test('a request for approval shows the characters that would hide part of it', () => {
  expect(spellOut('ls\u202e\r\n\tx')).toBe('ls\\u{202e}\\x0d\n\tx');
});

test('only a link to another site is followed', () => {
  vi.stubGlobal('location', { origin: 'https://drover.test' });
  const refused = ['javascript:void 0', '/auth/drv_x', '//a.test', 'HTTPS://drover.test/auth/x'];
  expect(refused.filter(outsideUrl)).toEqual([]);
  expect(outsideUrl('https://a.test/b')).toBe('https://a.test/b');
  vi.unstubAllGlobals();
});

test('Markdown that would hold up the page is not parsed', () => {
  expect(isCheapToParse('Some **bold** words.\n\n'.repeat(1000))).toBe(true);
  expect(isCheapToParse('*a '.repeat(5000) + ' a*'.repeat(5000))).toBe(false);
  expect(isCheapToParse('word '.repeat(7000))).toBe(false);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { safeCell, safeJson, safeText, splitUnfinished } from './text.ts';

const PIECES = '\x1b[]P\\\x07\x9b\x9c\x9d\r\n\b0;m ?é\u202e'.split('');
const hostile = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 40 });

const SAMPLES = {
  colours: ['\x1b[1;31mFAIL\x1b[0m x', 'FAIL x'],
  'a cleared screen': ['a\x1b[2J\x1b[?25l\x1bcb', 'ab'],
  'a title': ['\x1b]0;two words\x07a', 'a'],
  'a link': ['\x1b]8;;https://example.com\x1b\\docs\x1b]8;;\x1b\\', 'docs'],
  'the clipboard': ['\x1b]52;c;aGk=\x07a', 'a'],
  'a device query': ['\x1bP$qm\x1b\\a\x1b(B', 'a'],
  'a string that never ends': ['\x1b]0;one\ntwo', '0;one\ntwo'],
};

test.each(Object.entries(SAMPLES))('strips %s, wherever a stream cuts it', (_, [given, shown]) => {
  expect(safeText(given!)).toBe(shown);
  for (let cut = 0; cut < given!.length; cut++) {
    const [ready, held] = splitUnfinished(given!.slice(0, cut));
    expect(safeText(ready) + safeText(held + given!.slice(cut))).toBe(shown);
  }
});

test('8-bit sequences are stripped, and what is left of a control is shown', () => {
  expect(safeText('\x9b31ma\x9d0;t\x9c\bb\u202ec\x1b')).toBe('a\\u0008b\\u202ec\\u001b');
});

test('no control character survives, also where stripping joins two halves', () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(safeText(text).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(safeCell(text) + safeJson(text)).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(JSON.parse(safeJson(text))).toBe(text);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { snippetOf, wordsOf } from './words.ts';

test.each([
  ['src/auth_token.ts:42', ['src', 'auth', 'token', 'ts', '42']],
  ['ÉCOLE école e\u0301cole Привет ΟΔΟΣ', ['ecole', 'привет', 'οδοσ']],
  ['修复bug', ['修', '复', 'bug']],
  [`a' & !b:* <-> \\`, ['a', 'b']],
  ['x'.repeat(5000), ['x'.repeat(64)]],
])('the words of %.30s', (text, words) => {
  expect(wordsOf(text)).toEqual(words);
});

test('a snippet is one line around the first match', () => {
  const text = `${'before '.repeat(50)}the Deployment\n\nof deploy ${'after '.repeat(50)}`;
  const parts = snippetOf(text, ['deploy']);
  expect(parts.filter(({ match }) => match).map((part) => part.text)).toEqual([
    'Deployment',
    'deploy',
  ]);
  expect(parts.map((part) => part.text).join('')).toMatch(
    /^…(before )+the Deployment of deploy after.*…$/,
  );
});

test('a snippet of any text is short, whole and part of that text, and marks the word', () => {
  const filler = fc.string({ unit: 'grapheme', maxLength: 300, size: 'max' });
  const property = fc.property(filler, filler, (before, after) => {
    const text = `${before} needle ${after}`;
    const parts = snippetOf(text, ['needle']);
    const shown = parts.map((part) => part.text).join('');
    expect(parts).toContainEqual({ text: 'needle', match: true });
    expect(shown.length).toBeLessThan(230);
    expect(shown).not.toMatch(/\p{Surrogate}/u);
    expect(text.replace(/\s+/g, ' ')).toContain(shown.replace(/^…|…$/g, ''));
  });
  fc.assert(property, { seed: 9, numRuns: 100 });
});

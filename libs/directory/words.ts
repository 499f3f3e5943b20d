// Postgres's parser keeps a path or an address in one piece, and under the C locale folds only
// ASCII. So texts and queries are cut into words here, the same on every database.
import type { SearchHit } from '#api/search';

/** Scripts without spaces, in which each character is taken for a word. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const WORD = new RegExp(String.raw`${UNSPACED}\p{M}*|(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}])+`, 'gu');
const MAX_WORD_CHARS = 64;
const SNIPPET_LEAD_CHARS = 40;
const SNIPPET_CHARS = 160;

function fold(word: string): string {
  if (word.length <= MAX_WORD_CHARS && /^\w+$/.test(word)) return word.toLowerCase();
  const plain = word
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
  return Array.from(plain.replaceAll('ς', 'σ')).slice(0, MAX_WORD_CHARS).join('');
}

/** Each distinct word, without case or accents. They hold only letters and digits. */
export function wordsOf(text: string): string[] {
  return [...new Set(text.match(WORD)?.map(fold))].filter(Boolean);
}

/** The text of a `tsvector`. */
export function vectorOf(text: string): string {
  return wordsOf(text).join(' ');
}

/** The text of a `tsquery` that matches each of these words as a prefix. */
export function queryOf(words: string[]): string {
  return words.map((word) => `${word}:*`).join(' & ');
}

/** Cuts without splitting a surrogate pair. */
export function sliceText(text: string, start: number, end: number): string {
  return text.slice(start, end).replace(/^\p{Surrogate}|\p{Surrogate}$/gu, '');
}

/** One line around the first match, with the words that match marked. */
export function snippetOf(message: string, words: string[]): SearchHit['snippet'] {
  const text = message.replace(/\s+/g, ' ').trim();
  const parts: SearchHit['snippet'] = [];
  let at: number | undefined;
  let end = SNIPPET_CHARS;
  for (const { 0: found, index } of text.matchAll(WORD)) {
    if (at !== undefined && index >= end) break;
    const folded = fold(found);
    if (!words.some((word) => folded.startsWith(word))) continue;
    let lead = sliceText(text, at ?? Math.max(0, index - SNIPPET_LEAD_CHARS), index);
    if (at === undefined && index > SNIPPET_LEAD_CHARS) {
      lead = `…${lead.replace(/^\S* /, '')}`;
      end = index - SNIPPET_LEAD_CHARS + SNIPPET_CHARS;
    }
    at = Math.min(index + found.length, end + MAX_WORD_CHARS);
    parts.push({ text: lead }, { text: sliceText(text, index, at), match: true });
  }
  end = Math.max(end, at ?? 0);
  parts.push({ text: sliceText(text, at ?? 0, end) + (end < text.length ? '…' : '') });
  return parts.filter((part) => part.text !== '');
}

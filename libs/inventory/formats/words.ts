import { split } from 'shlex';
import { mistakeAt } from '#inventory/problems';

const MAX_LINE_LENGTH = 64 * 1024;
const QUOTED_OR_COMMENT = /\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(#.*)/gs;

/** Splits as a shell would, without expanding anything. An unquoted `#` starts a comment. */
export function wordsOf(line: string, place: string): string[] {
  if (line.length > MAX_LINE_LENGTH) {
    throw mistakeAt(place, `The line is over ${MAX_LINE_LENGTH} characters long.`);
  }
  try {
    return split(line.replace(QUOTED_OR_COMMENT, (all, comment?: string) => (comment ? '' : all)));
  } catch {
    throw mistakeAt(place, 'A quote is never closed, or the line ends in a backslash.');
  }
}

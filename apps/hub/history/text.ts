const HEADLINE_CHARACTERS = 120;

/** The first line of a text, short enough for a list. */
export function headline(text: string): string {
  const [line = ''] = text.trim().split('\n', 1);
  const characters = Array.from(line);
  if (characters.length <= HEADLINE_CHARACTERS) return line;
  return `${characters.slice(0, HEADLINE_CHARACTERS - 1).join('')}…`;
}

/** The end of a text: at most `maxBytes` of UTF-8, starting at a whole character. */
export function tail(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text).subarray(-maxBytes);
  const firstWhole = bytes.findIndex((byte) => (byte & 0xc0) !== 0x80);
  return firstWhole < 0 ? '' : bytes.toString('utf8', firstWhole);
}

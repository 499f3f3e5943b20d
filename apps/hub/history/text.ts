const HEADLINE_CHARACTERS = 120;
const MAX_LIST_BYTES = 256 * 1024;

/** The first line of a text, short enough for a list. */
export function headline(text: string): string {
  const [line = ''] = text.trim().split('\n', 1);
  const characters = Array.from(line.slice(0, 4 * HEADLINE_CHARACTERS));
  if (characters.length <= HEADLINE_CHARACTERS) return line;
  return `${characters.slice(0, HEADLINE_CHARACTERS - 1).join('')}…`;
}

/** The start of a text: at most `maxLength` UTF-16 units, ending at a whole character. */
export function head(text: string, maxLength: number): string {
  const splitsPair = (text.codePointAt(maxLength - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? maxLength - 1 : maxLength);
}

/** A text of up to `maxBytes`, or that much of it and a line that says what is missing. */
export function clip(text: string, maxBytes: number): string {
  const missing = Buffer.byteLength(text) - maxBytes;
  if (missing <= 0) return text;
  const kept = new TextDecoder().decode(Buffer.from(text).subarray(0, maxBytes), { stream: true });
  return `${kept}\n[${missing} more bytes are not shown]\n`;
}

/** As much of a list as fits in a quarter of a state file. */
export function within<Item>(items: Item[]): Item[] {
  let bytes = 0;
  const end = items.findIndex(
    (item) => (bytes += Buffer.byteLength(JSON.stringify(item))) > MAX_LIST_BYTES,
  );
  return end < 0 ? items : items.slice(0, end);
}

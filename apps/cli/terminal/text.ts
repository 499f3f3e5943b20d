// Text from hosts and users passes through here, so that it cannot control the terminal. Whole sequences are removed,
// and any control character that is left is shown as an escape.

/** ECMA-48's control sequences, its control strings (titles, links, the clipboard) and plain escapes. */
const SEQUENCE = new RegExp(
  [
    String.raw`(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]`,
    String.raw`(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])\P{Cc}*(?:\x07|\x1b\\|\x9c)`,
    String.raw`\x1b[ -/]*[0-~]`,
  ].join('|'),
  'gu',
);
/** The start of a sequence whose end has not arrived. */
const UNFINISHED = new RegExp(String.raw`\x1b(?:\[[0-?]*[ -/]*|[\]PX^_]\P{Cc}*\x1b?|[ -/]*)$`, 'u');
const MAX_UNFINISHED = 4096;

/** Control characters, line separators, and the marks that reorder the text around them. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Text that stays within one cell of a row. */
export function safeCell(text: string): string {
  return text
    .replace(SEQUENCE, '')
    .replace(UNSAFE, (found) => SHORT_ESCAPES[found] ?? unicodeEscape(found));
}

/** Text that keeps its tabs and lines. A carriage return would overwrite a line, so it ends one. */
export function safeText(text: string): string {
  return text
    .replace(SEQUENCE, '')
    .replace(/\r\n?/g, '\n')
    .replace(UNSAFE, (found) => (found === '\n' || found === '\t' ? found : unicodeEscape(found)));
}

/** Splits a piece of a stream into what can be shown now, and what must wait for the next piece. */
export function splitUnfinished(text: string): [ready: string, held: string] {
  const held = UNFINISHED.exec(text.slice(-MAX_UNFINISHED))?.[0] ?? '';
  return [text.slice(0, text.length - held.length), held];
}

/** One line that parses to exactly `value`. JSON.stringify alone lets C1 controls through. */
export function safeJson(value: unknown): string {
  return safeJsonText(JSON.stringify(value));
}

/** The same for valid JSON that is text already, where a raw tab or line end is only layout. */
export function safeJsonText(json: string): string {
  return json.replace(/[\t\n\r]/g, '').replace(UNSAFE, unicodeEscape);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

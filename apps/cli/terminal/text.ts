// Text from hosts and users passes through here, so that none of it can steer a terminal.

/** Control characters, line separators, and the marks that reorder the text around them. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Text that stays within one cell of a row. */
export function safeCell(text: string): string {
  return text.replace(UNSAFE, (found) => SHORT_ESCAPES[found] ?? unicodeEscape(found));
}

/** Text that keeps its tabs and lines. A carriage return would overwrite a line, so it ends one. */
export function safeText(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(UNSAFE, (found) => (found === '\n' || found === '\t' ? found : unicodeEscape(found)));
}

/** One line that parses to exactly `value`. JSON.stringify alone lets C1 controls through. */
export function safeJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE, unicodeEscape);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

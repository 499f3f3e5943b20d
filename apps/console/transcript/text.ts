const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
// oxlint-disable-next-line no-control-regex -- These are what it removes.
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;

const MAX_MARKDOWN_LENGTH = 32 * 1024;
const MAX_MARKS_IN_PARAGRAPH = 1500;

/** The time to parse Markdown is quadratic in a paragraph's marks, and the page waits for it. */
export function isCheapToParse(markdown: string): boolean {
  if (markdown.length > MAX_MARKDOWN_LENGTH) return false;
  const marksIn = (paragraph: string): number => paragraph.match(/[*_~[]/g)?.length ?? 0;
  return markdown.split('\n\n').every((each) => marksIn(each) <= MAX_MARKS_IN_PARAGRAPH);
}

export function compact(count: number): string {
  return COMPACT.format(count);
}

export function formatElapsed(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** A command's output without its colours, and with only the last state of a progress line. */
export function outputLines(output: string): string[] {
  const lines = output.replace(ESCAPES, '').split(/\r?\n/);
  if (lines.at(-1) === '') lines.pop();
  return lines.map((line) =>
    line.includes('\r') ? (line.split('\r').findLast(Boolean) ?? '') : line,
  );
}

/** Allows only links to other sites. A link to Drover itself could sign its reader in or out. */
export function outsideUrl(text: string | undefined): string | undefined {
  const url = text && URL.canParse(text) ? new URL(text) : undefined;
  const isWeb = url && ['http:', 'https:', 'mailto:'].includes(url.protocol);
  return isWeb && url.origin !== location.origin ? url.href : undefined;
}

import Table from 'cli-table3';
import { safeCell, safeJson, safeText } from './text.ts';

export type Cell = string | number | boolean | undefined;
/** Each column's heading, and how a row fills it. */
export type Columns<Row> = Record<string, (row: Row) => Cell>;

const BORDER_PARTS = `top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right
  left left-mid mid mid-mid right right-mid middle`.split(/\s+/);

/** A line for the person at the keyboard, whatever stdout is used for. */
export function note(text: string): void {
  process.stderr.write(`${safeText(text)}\n`);
}

function cellText(cell: Cell): string {
  if (typeof cell === 'boolean') return cell ? 'yes' : 'no';
  return safeCell(String(cell ?? ''));
}

export function alignColumns(rows: Cell[][]): string {
  const table = new Table({
    chars: Object.fromEntries(BORDER_PARTS.map((part) => [part, ''])),
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 2, compact: true },
  });
  for (const row of rows) table.push(row.map(cellText));
  return table.toString().replace(/ +$/gm, '');
}

function tabulate<Row>(rows: readonly Row[], columns: Columns<Row>): Cell[][] {
  return rows.map((row) => Object.values(columns).map((fill) => fill(row)));
}

export function table<Row>(rows: readonly Row[], columns: Columns<Row>): string {
  return alignColumns([Object.keys(columns), ...tabulate(rows, columns)]);
}

/** Prints a command's results as JSON, for a terminal, or for a pipe. */
export class Output {
  readonly isJson: boolean;

  constructor(options: { json?: boolean }) {
    this.isJson = options.json === true;
  }

  /** Commentary. It moves to stderr when stdout is kept for JSON. */
  say(text: string): void {
    if (this.isJson) note(text);
    else process.stdout.write(`${safeText(text)}\n`);
  }

  /** Prints `value` with `--json`, and otherwise `text`. */
  result(value: unknown, text?: string): void {
    if (this.isJson) process.stdout.write(`${safeJson(value)}\n`);
    else if (text !== undefined) this.say(text);
  }

  list<Row>(value: unknown, rows: readonly Row[], columns: Columns<Row>, ifEmpty: string): void {
    if (this.isJson) this.result(value);
    else if (rows.length > 0) this.#print(tabulate(rows, columns), Object.keys(columns));
    else if (process.stdout.isTTY) note(ifEmpty);
  }

  /** One labelled line for each field that has a value. */
  details(value: unknown, fields: Record<string, Cell>): void {
    if (this.isJson) this.result(value);
    else this.#print(Object.entries(fields).filter(([, cell]) => cell !== undefined));
  }

  #print(rows: Cell[][], headings?: string[]): void {
    if (process.stdout.isTTY) this.say(alignColumns(headings ? [headings, ...rows] : rows));
    else this.say(rows.map((row) => row.map(cellText).join('\t')).join('\n'));
  }
}

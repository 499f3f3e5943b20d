// A table of hosts, as a spreadsheet saves it. An empty cell clears its field, except a key or a pinned host key.
import { CsvError, parse } from 'csv-parse/sync';
import type { Labels } from '#api/actor';
import type { InventoryHost } from '#api/inventory';
import { checkLabels, parseLabels } from '#api/labels';
import { mistakeAt, placed, quoted } from '#inventory/problems';
import { parseSshAddress } from '#ssh/address';
import { type Listing, type Reading, splitList, withPort } from './reading.ts';

const SEPARATORS = [',', ';', '\t', '|'];
const HEADER_WITHIN_LINES = 20;
const LABEL_COLUMN = /^label\s*[:.]\s*(.+)$/i;

/** Headings in lower case, and with letters only. */
const HEADINGS = {
  name: ['name', 'alias'],
  address: ['address', 'ip', 'ipaddress'],
  // This is the name if there is an address column, and otherwise the address.
  host: ['host', 'hostname'],
  port: ['port', 'sshport'],
  user: ['user', 'username', 'sshuser', 'login'],
  keyFile: ['keyfile', 'identityfile'],
  hostKey: ['hostkey'],
  jumps: ['jumps', 'jump', 'proxyjump'],
  evenerPath: ['evenerpath'],
  configPath: ['configpath'],
  addr: ['addr'],
  roots: ['roots', 'root'],
  labels: ['labels'],
};

type Column = keyof typeof HEADINGS;

interface Row {
  cells: string[];
  line: number;
}

function columnOf(heading: string): Column | undefined {
  const plain = heading.toLowerCase().replace(/[^a-z\d]/g, '');
  return (Object.keys(HEADINGS) as Column[]).find((column) => HEADINGS[column].includes(plain));
}

function rowsOf(text: string, delimiter: string, firstLine: number): Row[] {
  const rows: Row[] = [];
  let line = firstLine;
  const options = {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: false,
  };
  parse(text, {
    ...options,
    trim: delimiter !== '\t',
    on_record: (cells: string[], { lines }) => {
      rows.push({ cells: cells.map((cell) => cell.trim()), line });
      line = firstLine + lines;
      return null;
    },
  });
  return rows.filter(({ cells }) => cells.some((cell) => cell !== ''));
}

/** The line with the most known headings, one of which says where a host is. */
export function findHeader(text: string): { index: number; delimiter: string } | undefined {
  const candidates = text
    .split(/\r\n?|\n/, HEADER_WITHIN_LINES)
    .flatMap((line, index) =>
      SEPARATORS.map((delimiter) => ({
        index,
        delimiter,
        columns: line.split(delimiter).flatMap((heading) => columnOf(heading) ?? []),
      })),
    )
    .filter(({ columns }) => columns.includes('address') || columns.includes('host'));
  return candidates.sort((a, b) => b.columns.length - a.columns.length)[0];
}

class Table {
  readonly #headings: string[];
  readonly #columns = new Map<string, number>();
  readonly labelKeys: string[] = [];

  constructor(headings: string[], place: string, reading: Reading) {
    this.#headings = headings;
    for (const [index, heading] of headings.entries()) {
      const label = LABEL_COLUMN.exec(heading)?.[1];
      const column = label ? `label:${label}` : columnOf(heading);
      if (column === undefined) {
        if (heading) reading.note('Columns that Drover does not read', quoted(heading));
        continue;
      }
      const first = headings[this.#columns.get(column) ?? -1];
      if (first !== undefined) {
        const message = `The columns ${quoted(first)} and ${quoted(heading)} mean the same.`;
        throw mistakeAt(place, message, 'Rename or delete one.');
      }
      this.#columns.set(column, index);
      if (label) this.labelKeys.push(label);
    }
    if (this.has('name') && this.has('host') && this.has('address')) {
      const message = 'There are columns for a name, a host and an address, and a host has two.';
      throw mistakeAt(place, message, 'Rename or delete one.');
    }
  }

  has(column: Column): boolean {
    return this.#columns.has(column);
  }

  /** Undefined if there is no such column. */
  cell({ cells }: Row, column: Column | `label:${string}`): string | undefined {
    const index = this.#columns.get(column);
    return index === undefined ? undefined : (cells[index] ?? '');
  }

  checkWidth({ cells }: Row, place: string, reading: Reading): void {
    const stray = cells.findIndex((cell, index) => cell !== '' && !this.#headings[index]);
    if (stray < 0) return;
    // Columns that hold only row numbers come first, and have no heading.
    if (stray === 0) return reading.note('The first column has no heading, and is not read.');
    const next = 'Give the column a heading, or put a value that holds the separator in quotes.';
    throw mistakeAt(place, `Column ${stray + 1} has a value and no heading.`, next);
  }
}

function labelsOf(table: Table, row: Row, place: string): Labels | undefined {
  const list = table.cell(row, 'labels');
  if (list === undefined && table.labelKeys.length === 0) return undefined;
  const own = table.labelKeys
    .map((key) => [key, table.cell(row, `label:${key}`) ?? ''] as const)
    .filter(([, value]) => value !== '');
  const terms = (list ?? '').replace(/\s+/g, ' ').replace(/ ?= ?/g, '=').split(/[ ,;]/);
  try {
    checkLabels(Object.fromEntries(own));
    return parseLabels([...terms.filter(Boolean), ...own.map((it) => it.join('='))].join(','));
  } catch (error) {
    throw placed(place, error);
  }
}

function hostOf(
  table: Table,
  row: Row,
  place: string,
  reading: Reading,
): InventoryHost | undefined {
  const cell = (column: Column): string | undefined => table.cell(row, column);
  const address = cell('address') ?? cell('host') ?? '';
  const named = cell('name') ?? (table.has('address') ? cell('host') : undefined);
  const name = named || (parseSshAddress(address)?.host ?? address);
  if (reading.excludes(name)) return undefined;
  table.checkWidth(row, place, reading);
  if (!address) {
    throw mistakeAt(
      place,
      'This row has no address.',
      'Give it one, or delete it if it is no host.',
    );
  }
  const [jumps, roots] = [cell('jumps'), cell('roots')];
  return {
    name,
    source: place,
    // A column of numbers with a gap in it is often saved as 22.0.
    address: withPort(address, cell('port')?.replace(/\.0$/, ''), place),
    user: cell('user'),
    key: cell('keyFile') || undefined,
    hostKey: cell('hostKey') || undefined,
    jumps: jumps === undefined ? undefined : splitList(jumps).map((hop) => ({ address: hop })),
    evenerPath: cell('evenerPath'),
    configPath: cell('configPath'),
    addr: cell('addr'),
    roots: roots === undefined ? undefined : splitList(roots),
    labels: labelsOf(table, row, place),
  };
}

export function readCsv(text: string, file: string, reading: Reading): Listing {
  const found = findHeader(text);
  if (!found) {
    const message = `None of the first ${HEADER_WITHIN_LINES} lines is a header with an address or host column.`;
    throw mistakeAt(`${file}:1`, message, 'Start the file with a line such as name,address,user.');
  }
  const lines = text.split(/\r\n?|\n/);
  for (const [index, line] of lines.slice(0, found.index).entries()) {
    if (/\w/.test(line))
      reading.note('Lines above the header are not read', `${file}:${index + 1}`);
  }
  let rows: Row[];
  try {
    rows = rowsOf(lines.slice(found.index).join('\n'), found.delimiter, found.index + 1);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const place = `${file}:${found.index + Number(error.lines)}`;
    const next = 'Put the whole cell in quotes, and double each quote within it.';
    throw mistakeAt(place, 'A quote here or above is out of place, or is never closed.', next);
  }
  const [header, ...body] = rows;
  const table = new Table(header?.cells ?? [], `${file}:${found.index + 1}`, reading);
  const hosts = reading.problems.map(body, (row) => {
    const place = `${file}:${row.line}`;
    const isHeader = row.cells.join() === header?.cells.join();
    if (!isHeader && !row.cells[0]?.startsWith('#')) return hostOf(table, row, place, reading);
    reading.note('Comments and repeats of the header are not read', place);
    return undefined;
  });
  return { hosts, ownedLabels: table.has('labels') ? ['*'] : table.labelKeys };
}

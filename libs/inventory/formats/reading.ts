// What the readers of every format share. They run on the operator's machine.
import type { InventoryHost } from '#api/inventory';
import { mistakeAt, Problems, quoted, someOf } from '#inventory/problems';
import { formatHostPort, parseSshAddress } from '#ssh/address';

export const EXCLUDE_HINT = 'leave the host out with --exclude';

/** Each `key` of its hosts is the path of a file, as it was written. */
export interface Listing {
  hosts: InventoryHost[];
  /** The labels that this format controls, so an import removes them where they are not listed. */
  ownedLabels: string[];
}

/** `*` stands for any text, and `?` for one character. */
function globToRegExp(glob: string): RegExp {
  const source = glob.replace(/\*+|\W/g, (it) => {
    if (it.startsWith('*')) return '.*';
    return it === '?' ? '.' : `\\${it}`;
  });
  return new RegExp(`^${source}$`, 's');
}

export class Reading {
  readonly problems = new Problems();
  /** Hosts that the file names and the import leaves alone, so they must not be pruned. */
  readonly leftOut = new Set<string>();
  readonly #excluded: RegExp[];
  readonly #notes = new Map<string, Set<string>>();

  constructor(exclude: string[] = []) {
    this.#excluded = exclude.map(globToRegExp);
  }

  /** Notes with the same text become one, which lists their subjects. */
  note(text: string, subject?: string): void {
    const subjects = this.#notes.get(text) ?? new Set();
    this.#notes.set(text, subject === undefined ? subjects : subjects.add(subject));
  }

  get notes(): string[] {
    return [...this.#notes].map(([text, subjects]) =>
      subjects.size > 0 ? `${text}: ${someOf(subjects)}.` : text,
    );
  }

  leaveOut(name: string, why: string): undefined {
    this.leftOut.add(name);
    this.note(`Left out, ${why}`, name);
  }

  readonly isExcluded = (name: string): boolean =>
    this.#excluded.some((pattern) => pattern.test(name));

  /** Also notes that the host is left out, if it is. */
  excludes(name: string): boolean {
    const isExcluded = this.isExcluded(name);
    if (isExcluded) this.leaveOut(name, 'by --exclude');
    return isExcluded;
  }
}

export function lineAt(text: string, index: number): number {
  return text.slice(0, index).split('\n').length;
}

export function withPort(address: string, port: string | undefined, place: string): string {
  if (!port) return address;
  // YAML 1.1 would take a leading zero for octal.
  if (!/^[1-9]\d{0,4}$/.test(port) || Number(port) > 65535) {
    throw mistakeAt(place, `${quoted(port)} is not a port.`, 'Give a number from 1 to 65535.');
  }
  const parsed = parseSshAddress(address);
  // The registry says what is wrong with it.
  if (!parsed) return address;
  if (/^(ssh:\/\/)?(.*@)?(\[.*\]|[^:]*):\d+\/?$/.test(address) && parsed.port !== Number(port)) {
    throw mistakeAt(place, `${quoted(address)} has a port, and ${port} is another.`, 'Keep one.');
  }
  return (parsed.user ? `${parsed.user}@` : '') + formatHostPort(parsed.host, Number(port));
}

export function splitList(text: string): string[] {
  return text
    .split(/[,;\n]/)
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

// Ansible's way to write many hosts at once: `web[01:20].example.com:2222`.
import { isIPv6 } from 'node:net';
import { MAX_HOSTS } from '#api/hosts';
import { mistakeAt, quoted } from '#inventory/problems';

const MAX_PATTERN_LENGTH = 1024;
const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
const RANGE = /^(\d{0,15}|[a-z]):(\d{1,15}|[a-z])(?::([1-9]\d{0,8}))?$/i;

interface Range {
  count: number;
  at(index: number): string;
}

function rangeOf(text: string): Range | undefined {
  const [, first, last, step = '1'] = RANGE.exec(text) ?? [];
  if (first === undefined || last === undefined) return undefined;
  const isNumeric = /\d/.test(last);
  if (isNumeric !== /^\d*$/.test(first)) return undefined;
  const width = /^0\d/.test(first) ? first.length : 0;
  const [from = 0, to = 0] = [first, last].map((it) =>
    isNumeric ? Number(it) : LETTERS.indexOf(it),
  );
  if (from > to || (width > 0 && last.length !== width)) return undefined;
  return {
    count: Math.floor((to - from) / Number(step)) + 1,
    at(index) {
      const position = from + index * Number(step);
      return isNumeric ? String(position).padStart(width, '0') : LETTERS.charAt(position);
    },
  };
}

export function expandPattern(pattern: string, place: string): { names: string[]; port?: string } {
  const refuse = (problem: string, next: string): Error =>
    mistakeAt(place, `${quoted(pattern)} ${problem}.`, next);
  if (pattern.length > MAX_PATTERN_LENGTH) {
    throw refuse(`is over ${MAX_PATTERN_LENGTH} characters long`, 'Shorten it.');
  }
  if (isIPv6(pattern)) return { names: [pattern] };
  const [, v6 = '', v6Port] = /^\[(.+)\]:(\d+)$/.exec(pattern) ?? [];
  if (isIPv6(v6)) return { names: [v6], port: v6Port };

  const port = /:(\d+)$/.exec(pattern)?.[1];
  const parts = pattern.replace(/:\d+$/, '').split(/\[([^[\]]*)\]/);
  let names = [''];
  for (const [index, part] of parts.entries()) {
    const isText = index % 2 === 0;
    const range = isText ? { count: 1, at: () => part } : rangeOf(part);
    if (!range || pattern === '' || (isText && /[[\]:]/.test(part))) {
      const next = 'Write it like web1, web1:2222, web[01:20], web[1:9:2] or db-[a:f].';
      throw refuse('is neither a host nor an ascending range of hosts', next);
    }
    if (names.length * range.count > MAX_HOSTS) {
      throw refuse(`stands for over ${MAX_HOSTS} hosts`, 'Narrow the range.');
    }
    const values = Array.from({ length: range.count }, (_, position) => range.at(position));
    names = names.flatMap((name) => values.map((value) => name + value));
  }
  return { names, port };
}

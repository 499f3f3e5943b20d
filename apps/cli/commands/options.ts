import { type Command, InvalidArgumentError, Option } from 'commander';

export interface JsonOption {
  json?: boolean;
}

/** Adds a command that has `--json`. `usage` is its name and arguments. */
export function addCommand(parent: Command, usage: string, summary: string): Command {
  return parent.command(usage).description(summary).option('--json', 'print JSON on stdout');
}

export function yesOption(): Option {
  return new Option('-y, --yes', 'do not ask first');
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** Parses an option that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function upTo(maximum: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= maximum) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 1 to ${maximum}.`);
  };
}

const UNIT_SEC: Record<string, number> = { s: 1, m: 60, h: 60 * 60, d: 24 * 60 * 60 };

/** Parses a duration such as `90s`, `10m`, `12h` or `30d`. */
export function seconds(text: string): number {
  const [, count, unit = ''] = /^(\d{1,9})([smhd])$/.exec(text === '0' ? '0s' : text) ?? [];
  if (count !== undefined) return Number(count) * (UNIT_SEC[unit] ?? 1);
  throw new InvalidArgumentError('Give a whole number and a unit, as in 90s, 10m, 12h or 30d.');
}

/** An empty value is more likely an unset variable than a request for the whole fleet. */
export function someLabels(text: string): string {
  if (text.trim() !== '') return text;
  throw new InvalidArgumentError('Give at least one label, as in env=prod.');
}

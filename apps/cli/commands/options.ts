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

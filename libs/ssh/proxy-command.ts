// A ProxyCommand that does no more than ProxyJump. Drover runs none, so it has to read them.
import { split } from 'shlex';

/** ssh's flags that take no value and do not change where it goes. */
const PLAIN_FLAGS = /^-[46AaCKkqTvXxY]*/;
const OPTIONS_BY_FLAG: Partial<Record<string, string>> = {
  i: 'IdentityFile',
  J: 'ProxyJump',
  l: 'User',
  p: 'Port',
  c: 'Ciphers',
  e: 'EscapeChar',
  m: 'MACs',
};

export interface JumpCommand {
  /** `[user@]host` */
  jump: string;
  /** Each as a name and a value of ssh_config. */
  options: [string, string][];
  /** The `host:port` that the jump host dials, which is usually `%h:%p`. */
  onward: string;
}

/** Reads `NAME=VALUE` or `NAME VALUE`, as after `ssh -o`. */
export function parseSshOption(text: string): [string, string] {
  const [, name = '', value = ''] = /^\s*(\w*)[\s=]*(.*)$/s.exec(text) ?? [];
  return [name, value];
}

function wordsOf(command: string): string[] {
  const plain = command.replace(/^\s*exec\s/, '').replace(/\s2>\s*\/dev\/null\s*$/, '');
  try {
    return /[;&|<>()$`]/.test(plain) ? [] : split(plain);
  } catch {
    return [];
  }
}

/** Reads `ssh -W %h:%p JUMP` or `ssh JUMP nc %h %p`. Undefined for anything else. */
export function parseJumpCommand(command: string): JumpCommand | undefined {
  const [program = '', ...words] = wordsOf(command);
  if (!/(^|\/)ssh$/.test(program)) return undefined;
  const options: [string, string][] = [];
  let jump: string | undefined;
  let onward: string | undefined;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (!word.startsWith('-')) {
      if (jump === undefined) {
        jump = word;
        continue;
      }
      const [, host, port] =
        /^(?:nc|ncat|netcat) (\S+) (\S+)$/.exec([word, ...words].join(' ')) ?? [];
      return host && !onward ? { jump, options, onward: `${host}:${port}` } : undefined;
    }
    const rest = word.replace(PLAIN_FLAGS, '');
    if (rest === '' || rest === '-') continue;
    const [flag, value] = [rest.charAt(0), rest.slice(1) || words.shift()];
    const name = OPTIONS_BY_FLAG[flag];
    if (value === undefined) return undefined;
    if (flag === 'W') onward = value;
    else if (flag === 'o') options.push(parseSshOption(value));
    else if (name) options.push([name, value]);
    else return undefined;
  }
  return jump && onward ? { jump, options, onward } : undefined;
}

export function goesToItsHost({ onward }: JumpCommand): boolean {
  return onward === '%h:%p' || onward === '[%h]:%p';
}

// Recognises a ProxyCommand that is equivalent to ProxyJump. Drover never runs these commands.
import { split } from 'shlex';

/** ssh's flags that take no value and do not change where it goes. */
const PLAIN_FLAGS = /^-[46AaCgKkNqTvXxY]*/;
/** nc, with only the options that change neither where it goes nor what it sends. */
const NETCAT =
  /^(?:exec )?(?:[\w/.-]*\/)?(?:nc|ncat|netcat)(?: -[46Nnv]*(?:[46Nnv]|[qw] ?-?\d+[a-z]*))* ([^\s-]\S*) (\S+)$/;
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

/** ssh takes the first user and port that it is given, so earlier options override the destination's. */
function withoutOverridden(destination: string, earlier: [string, string][]): string {
  const isGiven = (option: string): boolean =>
    earlier.some(([name]) => name.toLowerCase() === option);
  const jump = isGiven('user') ? destination.replace(/^(ssh:\/\/)?.*@/, '$1') : destination;
  return isGiven('port') ? jump.replace(/^(ssh:\/\/.*):\d+\/?$/, '$1') : jump;
}

/** Reads `ssh -W %h:%p JUMP` or `ssh JUMP nc %h %p`. Undefined for anything else. */
export function parseJumpCommand(command: string): JumpCommand | undefined {
  const [program = '', ...words] = wordsOf(command);
  if (!/(^|\/)ssh$/.test(program)) return undefined;
  const options: [string, string][] = [];
  let jump: string | undefined;
  let onward: string | undefined;
  let runsCommand = true;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (!word.startsWith('-')) {
      if (jump === undefined) {
        jump = withoutOverridden(word, options);
        continue;
      }
      const [, host, port] = NETCAT.exec([word, ...words].join(' ')) ?? [];
      if (!host || onward || !runsCommand) return undefined;
      return { jump, options, onward: `${host}:${port}` };
    }
    if (PLAIN_FLAGS.exec(word)?.[0].includes('N')) runsCommand = false;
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

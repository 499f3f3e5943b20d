import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { atLeast } from './catalog.ts';
import type { Program } from './locate.ts';
import { LOOPBACK } from './ports.ts';

export interface SshdSettings {
  program: Program;
  port: number;
  hostKeyFile: string;
  authorizedKeysFile: string;
  /** The PATH that commands see. */
  path: string;
  overrides: readonly string[];
}

export function sshdConfig(settings: SshdSettings): string {
  const { program, overrides } = settings;
  const defaults = [
    `ListenAddress ${LOOPBACK}:${settings.port}`,
    `HostKey "${settings.hostKeyFile}"`,
    `AuthorizedKeysFile "${settings.authorizedKeysFile}"`,
    'PidFile none',
    // The directory is private, but usually below the world-writable /tmp.
    'StrictModes no',
    'PasswordAuthentication no',
    'ChallengeResponseAuthentication no',
    'PermitRootLogin prohibit-password',
    // Each key names the HOME of its host.
    'PermitUserEnvironment HOME',
    'PermitUserRC no',
    'PrintMotd no',
    'AllowTcpForwarding yes',
    'MaxStartups 1000',
    'Subsystem sftp internal-sftp',
    // Every client comes from one address, so one wrong key would lock all of them out.
    ...(atLeast(program.version, [9, 8]) ? ['PerSourcePenalties no'] : []),
    ...relocatedHelpers(program),
  ];

  const firstMatch = overrides.findIndex((line) => keywordOf(line) === 'match');
  const global = firstMatch === -1 ? overrides : overrides.slice(0, firstMatch);
  const overridden = new Set(global.map(keywordOf));
  const isSetEnv = (line: string): boolean => keywordOf(line) === 'setenv';
  // sshd reads only the first SetEnv line, and the first value of each name on it.
  const variables = global.filter(isSetEnv).map((line) => line.trim().replace(/^\w+[\s=]+/, ''));
  const lines = [
    ...defaults.filter((line) => !overridden.has(keywordOf(line))),
    ['SetEnv', ...variables, `"PATH=${settings.path}"`].join(' '),
    ...global.filter((line) => !isSetEnv(line)),
    ...overrides.slice(global.length),
  ];
  return `${lines.join('\n')}\n`;
}

function keywordOf(line: string): string | undefined {
  return /\w+/.exec(line)?.[0].toLowerCase();
}

/** Since 9.8 sshd is several programs, which an unpacked Debian package seeks under /usr. */
function relocatedHelpers({ prefix }: Program): string[] {
  if (prefix === undefined) return [];
  return Object.entries({ SshdSessionPath: 'sshd-session', SshdAuthPath: 'sshd-auth' }).flatMap(
    ([keyword, file]) => {
      const path = join(prefix, 'usr/lib/openssh', file);
      return existsSync(path) ? [`${keyword} "${path}"`] : [];
    },
  );
}

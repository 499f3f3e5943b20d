export type ProgramName = 'postgres' | 'redis' | 'sshd';

/** Major and minor. */
export type Version = readonly [number, number];

interface ProgramFacts {
  title: string;
  /** Any one of these will do. */
  executables: readonly string[];
  /** Must be in the same directory. */
  companion?: string;
  versionFlag: string;
  versionPattern: RegExp;
  minimum: Version;
  packages: Record<'conda' | 'apt' | 'brew' | 'dnf' | 'apk' | 'pacman', string>;
}

export const CATALOG: Record<ProgramName, ProgramFacts> = {
  postgres: {
    title: 'Postgres',
    executables: ['postgres'],
    companion: 'initdb',
    versionFlag: '--version',
    versionPattern: /\(PostgreSQL\) (\d+)(?:\.(\d+))?/,
    minimum: [14, 0],
    packages: {
      // The major version is fixed so that a reinstall can still open existing data.
      conda: 'postgresql=18',
      brew: 'postgresql@18',
      apt: 'postgresql',
      dnf: 'postgresql-server',
      apk: 'postgresql',
      pacman: 'postgresql',
    },
  },
  redis: {
    title: 'Redis',
    executables: ['redis-server', 'valkey-server'],
    versionFlag: '--version',
    versionPattern: /v=(\d+)\.(\d+)/,
    minimum: [6, 2],
    packages: {
      conda: 'redis-server',
      brew: 'redis',
      apt: 'redis-server',
      dnf: 'redis',
      apk: 'redis',
      pacman: 'valkey',
    },
  },
  sshd: {
    title: 'sshd',
    executables: ['sshd'],
    // Older versions reject this flag, with a usage message that names the version.
    versionFlag: '-V',
    versionPattern: /OpenSSH_(\d+)\.(\d+)/,
    minimum: [7, 8],
    packages: {
      conda: 'openssh',
      brew: 'openssh',
      apt: 'openssh-server',
      dnf: 'openssh-server',
      apk: 'openssh-server',
      pacman: 'openssh',
    },
  },
};

export function atLeast([major, minor]: Version, [wantedMajor, wantedMinor]: Version): boolean {
  return major > wantedMajor || (major === wantedMajor && minor >= wantedMinor);
}

export function describePrograms(names: readonly ProgramName[]): string {
  return names
    .map((name) => {
      const { title, minimum } = CATALOG[name];
      return `${title} (${minimum[1] === 0 ? minimum[0] : minimum.join('.')} or later)`;
    })
    .join(', ');
}

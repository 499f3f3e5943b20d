// Every setting. The server reads none that is not here, and docs/reference/settings.md is made from this.
import { APPWIRE_VERSION } from '#appwire/protocol';

export interface TextSetting {
  meaning: string;
  /** As the manual shows it. */
  default?: string;
  /** May also come from the file that the variable `…_FILE` names. */
  secret?: true;
}

export interface NumberSetting {
  meaning: string;
  default: number;
  unit: string;
  min: number;
  max: number;
}

const MAX_RATE = 10_000_000;

function milliseconds(fallback: number, min: number, meaning: string): NumberSetting {
  return { meaning, default: fallback, unit: 'milliseconds', min, max: 24 * 60 * 60_000 };
}

function count(
  fallback: number,
  unit: string,
  range: [number, number],
  meaning: string,
): NumberSetting {
  return { meaning, default: fallback, unit, min: range[0], max: range[1] };
}

function days(fallback: number, meaning: string, min = 1): NumberSetting {
  return count(fallback, 'days', [min, 36_500], meaning);
}

const STORES = {
  DATABASE_URL: {
    meaning:
      'Postgres. Without this and `REDIS_URL`, Drover [runs its own stores](../operate/server.md).',
    secret: true,
  },
  REDIS_URL: { meaning: 'Redis, as `redis://` or `rediss://`.', secret: true },
  DROVER_SECRET_KEY: {
    meaning:
      'Seals stored secrets: 32 or more random characters, the same on every replica. Required with `DATABASE_URL`.',
    secret: true,
  },
  DROVER_OLD_SECRET_KEY: {
    meaning:
      'The key before it, during a [rotation](../operate/upgrades.md#rotating-the-secret-key); or the key of a backup to restore.',
    secret: true,
  },
  DROVER_DATA_DIR: {
    meaning: "Holds Drover's own stores, and is unused without them.",
    default: '`${XDG_DATA_HOME:-~/.local/share}/drover`',
  },
  DROVER_PROGRAMS_DIR: {
    meaning: 'Where Drover [installs](../operate/programs.md) the programs of its own stores.',
    default: '`/var/tmp/drover-programs-<uid>`',
  },
  DROVER_PROGRAMS_PATH: {
    meaning: "Where to look for those programs. Set but empty, it means only Drover's own.",
    default: '`PATH` and the usual places',
  },
} as const;

const SERVING = {
  DROVER_LISTEN: { meaning: '`host:port`. Port 0 picks a free one.', default: '`127.0.0.1:9280`' },
  DROVER_PUBLIC_URL: {
    meaning: 'The address that clients use. It is in `/openapi.json`, and is an accepted origin.',
  },
  DROVER_WEB_DIR: {
    meaning:
      "A build of [Evener's web client](../guides/clients.md#the-web-client), to serve on a second listener.",
  },
  DROVER_WEB_LISTEN: { meaning: "That listener's `host:port`.", default: '`127.0.0.1:9290`' },
  DROVER_TRUSTED_PROXIES: {
    meaning:
      'Addresses, ranges, `loopback` or `uniquelocal` (the private ranges), with commas between, whose `X-Forwarded-*` headers are believed.',
  },
  DROVER_RATE_LIMIT: count(
    6000,
    'requests',
    [0, MAX_RATE],
    'For each token, a minute. 0 is no limit.',
  ),
  DROVER_FAILED_LOGIN_LIMIT: count(
    30,
    'logins',
    [0, MAX_RATE],
    'For each address, a minute. 0 is no limit.',
  ),
  DROVER_METRICS_TOKEN: {
    meaning:
      'A bearer token for [`/metrics`](../operate/monitoring.md) and nothing else: 32 or more random characters.',
    secret: true,
  },
  DROVER_REPLICA_NAME: {
    meaning: 'Names the replica in progress lines, remnants and `drover doctor`.',
    default: '`hostname:pid`',
  },
  DROVER_LOG_LEVEL: {
    meaning: '`debug`, `info`, `warn`, `error` or `silent`. Logs are JSON lines on stdout.',
    default: '`info`',
  },
  DROVER_APPWIRE_VERSION: {
    meaning: 'The protocol string, toward clients and hosts. It changes nothing else.',
    default: `\`${APPWIRE_VERSION}\``,
  },
} as const;

const HOSTS = {
  DROVER_TRUST_ON_FIRST_USE: {
    meaning:
      '`false` refuses a host or jump host without a [pinned key](../guides/ssh.md#host-keys).',
    default: '`true`',
  },
  DROVER_SSH_AGENT: { meaning: 'The socket of an ssh-agent whose keys this replica also offers.' },
  DROVER_SSH_TIMEOUT_MS: milliseconds(
    15_000,
    500,
    'The deadline for an SSH handshake. A connection silent for a third longer is dropped.',
  ),
  DROVER_HEALTH_TIMEOUT_MS: milliseconds(
    30_000,
    500,
    'How long a started hub has to turn healthy.',
  ),
  DROVER_UNREACHABLE_MS: milliseconds(
    600_000,
    1_000,
    'How long an operation waits for an unreachable host.',
  ),
  DROVER_DRIFT_INTERVAL_SEC: count(
    600,
    'seconds',
    [0, 7 * 24 * 60 * 60],
    'How often each attached host is held against its target. 0 looks only when asked.',
  ),
  DROVER_LEASE_MS: milliseconds(
    10_000,
    500,
    'How long a silent replica keeps its operations, jobs and watchers.',
  ),
  DROVER_SILENCE_MS: milliseconds(
    60_000,
    500,
    'How long a replica relays without reaching Postgres. At least the lease.',
  ),
  DROVER_INDEX_MESSAGES: {
    meaning:
      "Copies sessions' messages into Postgres, for [search](../guides/search.md#what-is-copied). `false` stops that and deletes the copies.",
    default: '`true`',
  },
} as const;

const WEBHOOKS = {
  DROVER_WEBHOOK_ALLOW: {
    meaning:
      'Addresses, ranges, `private` or `loopback`, with commas between, that webhooks may reach besides public ones.',
  },
  DROVER_WEBHOOK_TIMEOUT_MS: count(
    15_000,
    'milliseconds',
    [500, 60_000],
    'The deadline for one attempt.',
  ),
  DROVER_WEBHOOK_RETRY_HOURS: count(
    72,
    'hours',
    [0, 30 * 24],
    'How long a delivery is tried again.',
  ),
} as const;

const RETENTION = {
  DROVER_EVENT_RETENTION_DAYS: days(365, 'How long an event, and so the audit log, is kept.'),
  DROVER_WEBHOOK_RETENTION_DAYS: days(30, 'How long a finished delivery is listed.'),
  DROVER_OPERATION_RETENTION_DAYS: days(
    30,
    'How long a finished operation keeps its progress and is listed.',
  ),
  DROVER_OPERATIONS_PER_HOST: count(
    50,
    'operations',
    [1, 10_000],
    'How many are listed for each host. As many again are kept to answer a retry.',
  ),
  DROVER_ROLLOUT_RETENTION_DAYS: days(
    90,
    'How long an ended rollout is listed, and can be rolled back.',
  ),
  DROVER_RELEASE_RETENTION_DAYS: days(
    0,
    'Removes an older release, unless it is a target, installed, being deployed, in a rollout or scheduled. 0 keeps all.',
    0,
  ),
  DROVER_SESSIONS_PER_HOST: count(
    5000,
    'sessions',
    [500, 5000],
    "How many of each host's sessions Drover lists. The host keeps them all.",
  ),
  DROVER_MARK_RETENTION_DAYS: days(
    30,
    'How long a pin, favorite or archive mark outlives its session or project.',
  ),
  DROVER_REMOVED_HOST_RETENTION_DAYS: days(
    7,
    'How long a removed host is remembered, once it has no open remnant.',
  ),
  DROVER_RECEIPT_RETENTION_DAYS: days(
    7,
    'How long a retry of a superseded add, update or remove is recognised.',
  ),
  DROVER_REMNANT_RETENTION_DAYS: days(7, 'How long a cleared remnant is listed.'),
  DROVER_TOKEN_RETENTION_DAYS: days(
    90,
    'How long a revoked or expired token or share link is listed.',
  ),
  DROVER_USAGE_RETENTION_DAYS: days(
    400,
    'How long [usage](../guides/usage.md) is kept. An older turn is not counted.',
    31,
  ),
  DROVER_IDEMPOTENCY_HOURS: count(
    24,
    'hours',
    [1, 30 * 24],
    'How long an `Idempotency-Key` is remembered.',
  ),
} as const;

const COMMANDS = {
  DROVER_URL: {
    meaning: 'Where client commands [find the server](cli.md).',
    default: 'A local `drover serve`',
  },
  DROVER_TOKEN: { meaning: 'Their token.', default: "That server's admin token", secret: true },
  DROVER_BACKUP_PASSPHRASE: {
    meaning: 'Guards the secret key in a [backup](../operate/backups.md). At least 12 characters.',
    secret: true,
  },
} as const;

export const SETTING_GROUPS: Record<string, Record<string, TextSetting | NumberSetting>> = {
  Stores: STORES,
  Serving: SERVING,
  'Hosts and leases': HOSTS,
  Webhooks: WEBHOOKS,
  Retention: RETENTION,
  Commands: COMMANDS,
};

export const SETTINGS = { ...STORES, ...SERVING, ...HOSTS, ...WEBHOOKS, ...RETENTION, ...COMMANDS };

export type SettingName = keyof typeof SETTINGS;
export type NumberSettingName = {
  [Name in SettingName]: (typeof SETTINGS)[Name] extends NumberSetting ? Name : never;
}[SettingName];

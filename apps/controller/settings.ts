import { hostname } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import proxyAddr from '@fastify/proxy-addr';
import { type DroverError, invalidRequest } from '#api/error';
import { APPWIRE_VERSION } from '#appwire/protocol';
import type { SshPolicy, Timing } from '#hosts/context';
import { addressRule } from '#webhooks/addresses';
import type { WebhookPolicy } from '#webhooks/context';
import { dataDirOf } from './data-dir.ts';
import { secretSetting } from './secret-files.ts';
import { type NumberSettingName, type SettingName, SETTINGS } from './settings-schema.ts';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];
const MIN_SECRET_CHARS = 32;
const MAKE_A_KEY = 'Make one with `openssl rand -base64 32`, and give every replica the same.';

export interface Stores {
  databaseUrl: string;
  redisUrl: string;
  secretKey: string;
  oldSecretKey?: string;
}

export interface Retention {
  eventDays: number;
  operationDays: number;
  operationsPerHost: number;
  rolloutDays: number;
  /** Zero keeps every release. */
  releaseDays: number;
  sessionsPerHost: number;
  markDays: number;
  removedHostDays: number;
  receiptDays: number;
  remnantDays: number;
  tokenDays: number;
  usageDays: number;
}

export interface WebSettings {
  dir: string;
  listen: Settings['listen'];
}

export interface Settings {
  listen: { host: string; port: number };
  /** Absent unless the operator supplies a build of Evener's web client. */
  web: WebSettings | undefined;
  publicUrl: string | undefined;
  dataDir: string;
  /** Without the two URLs, Drover runs its own stores. */
  stores: Stores | { databaseUrl?: undefined; secretKey?: string; oldSecretKey?: string };
  replicaName: string;
  protocolVersion: string;
  logLevel: string;
  timing: Timing;
  ssh: SshPolicy;
  webhooks: WebhookPolicy;
  /** Addresses and ranges whose `X-Forwarded-*` headers are believed. */
  trustedProxies: string[];
  /** Zero turns a limit off. */
  limits: { requestsPerMinute: number; failedLoginsPerMinute: number };
  idempotencyHours: number;
  driftIntervalSec: number;
  indexesMessages: boolean;
  metricsToken: string | undefined;
  retention: Retention;
}

type Env = NodeJS.ProcessEnv;

/** Never quotes the value, which may hold a password. */
export function badSetting(name: string, problem: string, next: string): DroverError {
  return invalidRequest(`${name} ${problem}.`, next);
}

/** Compose files and shells pass an unset variable as an empty one. */
function setting(env: Env, name: SettingName): string | undefined {
  return env[name]?.trim() || undefined;
}

function listSetting(env: Env, name: SettingName): string[] {
  return setting(env, name)?.match(/[^\s,]+/g) ?? [];
}

function url(env: Env, name: SettingName, schemes: string[], example: string): string | undefined {
  const value = secretSetting(env, name);
  if (value === undefined) return undefined;
  // A Postgres URL for a unix socket may have a user and no host, which `URL` refuses.
  const parsable = URL.canParse(value.replace(/^(postgres.*?)@\//, '$1@localhost/'));
  if (parsable && schemes.some((scheme) => value.startsWith(`${scheme}://`))) return value;
  throw badSetting(
    name,
    `is not a ${schemes[0]} URL`,
    `Write it like ${example}, and percent-encode a password.`,
  );
}

function whole(env: Env, name: NumberSettingName, floor = 0): number {
  const { unit, max, ...schema } = SETTINGS[name];
  const [fallback, min] = [Math.max(schema.default, floor), Math.max(schema.min, floor)];
  const value = Number(setting(env, name) ?? fallback);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const problem = `must be a whole number of ${unit} from ${min} to ${max}`;
  throw badSetting(name, problem, `Its default is ${fallback}.`);
}

function trustedProxies(env: Env): string[] {
  const ranges = listSetting(env, 'DROVER_TRUSTED_PROXIES');
  try {
    proxyAddr.compile(ranges);
    return ranges;
  } catch {
    const next = 'List addresses, ranges such as 10.0.0.0/8, or "loopback", with commas between.';
    throw badSetting('DROVER_TRUSTED_PROXIES', 'holds something that is not an address', next);
  }
}

function listenAddress(env: Env, variable: SettingName, usualPort: number): Settings['listen'] {
  const value = setting(env, variable) ?? `127.0.0.1:${usualPort}`;
  const [, v6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(value) ?? [];
  if (port !== undefined && Number(port) <= 65535)
    return { host: v6 ?? (name || '0.0.0.0'), port: Number(port) };
  const next = `Write it like 127.0.0.1:${usualPort} or [::1]:${usualPort}.`;
  throw badSetting(variable, 'is not host:port', next);
}

function webSettings(env: Env): WebSettings | undefined {
  const dir = setting(env, 'DROVER_WEB_DIR');
  if (dir) return { dir: resolve(dir), listen: listenAddress(env, 'DROVER_WEB_LISTEN', 9290) };
  if (!setting(env, 'DROVER_WEB_LISTEN')) return undefined;
  const next = "Set DROVER_WEB_DIR to a build of Evener's web client, or unset both.";
  throw badSetting('DROVER_WEB_LISTEN', 'has nothing to serve', next);
}

function keySetting(env: Env, name: SettingName): string | undefined {
  const key = secretSetting(env, name);
  if (key === undefined || key.length >= MIN_SECRET_CHARS) return key;
  throw badSetting(name, `is shorter than ${MIN_SECRET_CHARS} characters`, MAKE_A_KEY);
}

function stores(env: Env): Settings['stores'] {
  const databaseUrl = url(
    env,
    'DATABASE_URL',
    ['postgres', 'postgresql'],
    'postgres://user:password@host/drover',
  );
  const redisUrl = url(env, 'REDIS_URL', ['redis', 'rediss'], 'redis://host:6379');
  const secretKey = keySetting(env, 'DROVER_SECRET_KEY');
  const oldSecretKey = keySetting(env, 'DROVER_OLD_SECRET_KEY');
  if (!databaseUrl && !redisUrl) return { secretKey, oldSecretKey };
  if (!databaseUrl || !redisUrl) {
    const next = 'Set both DATABASE_URL and REDIS_URL, or neither to have Drover run its own.';
    throw badSetting(databaseUrl ? 'REDIS_URL' : 'DATABASE_URL', 'is not set', next);
  }
  if (!secretKey)
    throw badSetting('DROVER_SECRET_KEY', 'is needed with an outside database', MAKE_A_KEY);
  return { databaseUrl, redisUrl, secretKey, oldSecretKey };
}

function onByDefault(env: Env, name: SettingName): boolean {
  const value = setting(env, name)?.toLowerCase() ?? 'true';
  if (value === 'true' || value === 'false') return value === 'true';
  throw badSetting(name, 'is not true or false', 'Its default is true.');
}

function sshPolicy(env: Env): SshPolicy {
  const trustOnFirstUse = onByDefault(env, 'DROVER_TRUST_ON_FIRST_USE');
  const agentSocket = setting(env, 'DROVER_SSH_AGENT');
  if (agentSocket !== undefined && !isAbsolute(agentSocket)) {
    const next = 'Set it to the socket of an ssh-agent, such as "$SSH_AUTH_SOCK".';
    throw badSetting('DROVER_SSH_AGENT', 'is not an absolute path', next);
  }
  return { trustOnFirstUse, agentSocket };
}

function webhookPolicy(env: Env): WebhookPolicy {
  const allowed = listSetting(env, 'DROVER_WEBHOOK_ALLOW');
  try {
    addressRule(allowed);
  } catch {
    const next =
      'List addresses, ranges such as 10.0.0.0/8, "private" or "loopback", with commas between.';
    throw badSetting('DROVER_WEBHOOK_ALLOW', 'holds something that is not an address', next);
  }
  return {
    allowed,
    timeoutMs: whole(env, 'DROVER_WEBHOOK_TIMEOUT_MS'),
    retryHours: whole(env, 'DROVER_WEBHOOK_RETRY_HOURS'),
    logDays: whole(env, 'DROVER_WEBHOOK_RETENTION_DAYS'),
  };
}

export function readSettings(env: Env): Settings {
  const logLevel = setting(env, 'DROVER_LOG_LEVEL')?.toLowerCase() ?? 'info';
  if (!LOG_LEVELS.includes(logLevel)) {
    throw badSetting('DROVER_LOG_LEVEL', 'is not a level', `Use one of ${LOG_LEVELS.join(', ')}.`);
  }
  const replicaName = setting(env, 'DROVER_REPLICA_NAME') ?? `${hostname()}:${process.pid}`;
  if (!/^\P{Cc}{1,300}$/u.test(replicaName)) {
    throw badSetting('DROVER_REPLICA_NAME', 'is not one short line', 'Use at most 300 characters.');
  }
  const leaseMs = whole(env, 'DROVER_LEASE_MS');
  return {
    listen: listenAddress(env, 'DROVER_LISTEN', 9280),
    web: webSettings(env),
    publicUrl: url(env, 'DROVER_PUBLIC_URL', ['https', 'http'], 'https://drover.example.com'),
    dataDir: dataDirOf(env),
    stores: stores(env),
    replicaName,
    protocolVersion: setting(env, 'DROVER_APPWIRE_VERSION') ?? APPWIRE_VERSION,
    logLevel,
    ssh: sshPolicy(env),
    webhooks: webhookPolicy(env),
    trustedProxies: trustedProxies(env),
    limits: {
      requestsPerMinute: whole(env, 'DROVER_RATE_LIMIT'),
      failedLoginsPerMinute: whole(env, 'DROVER_FAILED_LOGIN_LIMIT'),
    },
    metricsToken: keySetting(env, 'DROVER_METRICS_TOKEN'),
    indexesMessages: onByDefault(env, 'DROVER_INDEX_MESSAGES'),
    idempotencyHours: whole(env, 'DROVER_IDEMPOTENCY_HOURS'),
    driftIntervalSec: whole(env, 'DROVER_DRIFT_INTERVAL_SEC'),
    retention: {
      eventDays: whole(env, 'DROVER_EVENT_RETENTION_DAYS'),
      operationDays: whole(env, 'DROVER_OPERATION_RETENTION_DAYS'),
      operationsPerHost: whole(env, 'DROVER_OPERATIONS_PER_HOST'),
      rolloutDays: whole(env, 'DROVER_ROLLOUT_RETENTION_DAYS'),
      releaseDays: whole(env, 'DROVER_RELEASE_RETENTION_DAYS'),
      sessionsPerHost: whole(env, 'DROVER_SESSIONS_PER_HOST'),
      markDays: whole(env, 'DROVER_MARK_RETENTION_DAYS'),
      removedHostDays: whole(env, 'DROVER_REMOVED_HOST_RETENTION_DAYS'),
      receiptDays: whole(env, 'DROVER_RECEIPT_RETENTION_DAYS'),
      remnantDays: whole(env, 'DROVER_REMNANT_RETENTION_DAYS'),
      usageDays: whole(env, 'DROVER_USAGE_RETENTION_DAYS'),
      tokenDays: whole(env, 'DROVER_TOKEN_RETENTION_DAYS'),
    },
    timing: {
      leaseMs,
      silenceMs: whole(env, 'DROVER_SILENCE_MS', leaseMs),
      unreachableMs: whole(env, 'DROVER_UNREACHABLE_MS'),
      sshTimeoutMs: whole(env, 'DROVER_SSH_TIMEOUT_MS'),
      healthTimeoutMs: whole(env, 'DROVER_HEALTH_TIMEOUT_MS'),
    },
  };
}

import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { parse, type TomlError } from 'smol-toml';
import type { JsonObject } from '#appwire/protocol';
import { readSmallFile } from './files.ts';

const DEFAULT_ADDRESS = '127.0.0.1:9180';
const WEEK_SECONDS = 7 * 24 * 3600;
/** Copied at start-up, because the hub later loads the login's variables, which must not move its own files. */
const STARTING_ENV = { ...process.env };

export interface HubFlags {
  config?: string;
  addr?: string;
}

export interface HubConfig {
  path: string;
  exists: boolean;
  stateRoot: string;
  listenAddress: string;
  listenSource: 'flag' | 'env' | 'config' | 'default';
  sessionIdleSeconds: number;
  maxLiveSessions: number;
  minFreeMib: number;
}

export function configPathOf(flags: HubFlags): string {
  return resolve(flags.config ?? join(xdgHome('CONFIG', '.config'), 'evener/hub.toml'));
}

export function defaultStateRoot(): string {
  return join(xdgHome('STATE', '.local/state'), 'evener');
}

export function loadConfig(flags: HubFlags): HubConfig {
  const path = configPathOf(flags);
  const table = readConfigTable(path);
  if (table === undefined && flags.config !== undefined) {
    throw new Error(`config file ${path} does not exist. Create it, or leave --config out.`);
  }
  return configFrom(path, table, flags);
}

export function configFrom(
  path: string,
  table: JsonObject | undefined,
  flags: HubFlags,
): HubConfig {
  try {
    return { path, exists: table !== undefined, ...settingsOf(table ?? {}, flags) };
  } catch (error) {
    throw new Error(`config file ${path}: ${(error as Error).message}`, { cause: error });
  }
}

/** Undefined means that the file does not exist. */
export function readConfigTable(path: string): JsonObject | undefined {
  const text = readSmallFile(path);
  try {
    return text === undefined ? undefined : parse(text.replace(/^\uFEFF/, ''));
  } catch (error) {
    // The rest of the parser's message quotes the file, which may hold keys.
    const { message, line } = error as TomlError;
    throw new Error(`config file ${path}: ${message.split('\n', 1)[0]} (line ${line})`);
  }
}

/** Unknown keys are ignored, since the same file may also configure Evener's hub. */
function settingsOf(table: JsonObject, flags: HubFlags): Omit<HubConfig, 'path' | 'exists'> {
  const stateRoot = textSetting(table, 'hub_state_root') || defaultStateRoot();
  if (!isAbsolute(stateRoot)) throw new Error('hub_state_root must be an absolute path');
  const addresses = [
    ['flag', flags.addr],
    ['env', process.env.EVENER_HUB_LISTEN_ADDR],
    ['config', textSetting(table, 'addr')],
  ] as const;
  const chosen = addresses.find(([, address]) => address);
  return {
    stateRoot: resolve(stateRoot),
    listenAddress: chosen?.[1] ?? DEFAULT_ADDRESS,
    listenSource: chosen?.[0] ?? 'default',
    sessionIdleSeconds: countSetting(table, 'session_idle_seconds', WEEK_SECONDS) ?? 1800,
    maxLiveSessions: countSetting(table, 'max_live_sessions', 10_000) ?? 200,
    minFreeMib: countSetting(table, 'min_free_mib', 2 ** 40) ?? 512,
  };
}

function xdgHome(kind: 'CONFIG' | 'STATE', fallback: string): string {
  return resolve(STARTING_ENV[`XDG_${kind}_HOME`] || join(homedir(), fallback));
}

function textSetting(table: JsonObject, key: string): string | undefined {
  const value = table[key];
  if (value === undefined || typeof value === 'string') return value;
  throw new Error(`${key} must be a string`);
}

function countSetting(table: JsonObject, key: string, max: number): number | undefined {
  const value = table[key];
  if (value === undefined) return undefined;
  if (typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= max) {
    return value;
  }
  throw new Error(`${key} must be a whole number from 1 to ${max}`);
}

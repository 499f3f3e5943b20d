// Reads the settings files that agents keep for themselves.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isObject } from '#appwire/protocol';
import { readConfigTable } from '#hub/host/config';
import { parseJson, readSmallFile } from '#hub/host/files';

/** Strings are matched too, so that the `//` of a URL is not taken for a comment. */
const STRING_OR_COMMENT = /("(?:\\.|[^"\\])*")|\/\/.*|\/\*[^]*?\*\//g;
const STRING_OR_LAST_COMMA = /("(?:\\.|[^"\\])*")|,(?=\s*[\]}])/g;

/** A path in the home directory of an agent with this environment. */
export function inHome(env: NodeJS.ProcessEnv, ...names: string[]): string {
  return join(env.HOME || homedir(), ...names);
}

/** A missing or damaged file counts as empty. The agent itself reports the damage. */
export function readSettings(path: string | undefined): unknown {
  if (!path) return undefined;
  try {
    return path.endsWith('.toml') ? readConfigTable(path) : parseSettings(readSmallFile(path));
  } catch {
    return undefined;
  }
}

/** Parses JSON that may have comments and trailing commas. */
export function parseSettings(text = ''): unknown {
  return parseJson(
    text.replace(STRING_OR_COMMENT, '$1').replace(STRING_OR_LAST_COMMA, '$1').trim(),
  );
}

/** The value at a dotted path, such as `tools.approvalMode`. */
export function settingAt(settings: unknown, path: string): unknown {
  return path
    .split('.')
    .reduce((value, name) => (isObject(value) ? value[name] : undefined), settings);
}

/** The first text that any of these layers has at any of these paths. */
export function firstSetting(layers: unknown[], ...paths: string[]): string | undefined {
  return layers
    .flatMap((layer) => paths.map((path) => settingAt(layer, path)))
    .find((value): value is string => typeof value === 'string' && value !== '');
}

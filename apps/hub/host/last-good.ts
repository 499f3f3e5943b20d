// A mistake in hub.toml must not lock anyone out of a running hub. So the hub keeps a copy of the last valid settings,
// for itself, its sessions' processes and its bridges.
import { createHash } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { JsonObject } from '#appwire/protocol';
import {
  configFrom,
  configPathOf,
  defaultStateRoot,
  type HubConfig,
  type HubFlags,
  loadConfig,
  readConfigTable,
} from './config.ts';
import { readStateFile, writeStateFile } from './files.ts';

interface Copy {
  path: string;
  table: JsonObject;
}

const copyPath = (stateRoot: string): string => join(stateRoot, 'last-good-config.json');

/** This file records the state root, because a broken hub.toml cannot say where that is. */
function pointerPath(configPath: string): string {
  const name = createHash('sha256').update(configPath).digest('hex').slice(0, 16);
  return `${defaultStateRoot()}-roots/${name}.json`;
}

function readCopy(configPath: string, stateRoot: string): JsonObject | undefined {
  try {
    const copy = readStateFile<Copy>(copyPath(stateRoot));
    return copy?.path === configPath ? copy.table : undefined;
  } catch {
    // The mistake in hub.toml is the one to report.
    return undefined;
  }
}

/** Throws only if the file has a mistake and there is no copy. `check` throws for more mistakes. */
export function currentSettings(
  configPath: string,
  stateRoot: string,
  check: (table: JsonObject) => unknown,
): { table: JsonObject; mistake?: string } {
  try {
    const table = readConfigTable(configPath) ?? {};
    configFrom(configPath, table, {});
    check(table);
    return { table };
  } catch (error) {
    const table = readCopy(configPath, stateRoot);
    if (!table) throw error;
    return { table, mistake: (error as Error).message };
  }
}

/** Only the hub's own process calls this. On a full disk the earlier copy stays. */
export function keepSettings(configPath: string, stateRoot: string, table: JsonObject): void {
  const pointer = pointerPath(configPath);
  try {
    writeStateFile(copyPath(stateRoot), { path: configPath, table } satisfies Copy);
    if (stateRoot === defaultStateRoot()) return rmSync(pointer, { force: true });
    mkdirSync(dirname(pointer), { recursive: true, mode: 0o700 });
    writeStateFile(pointer, { stateRoot });
  } catch (error) {
    console.error(`cannot keep a copy of ${configPath}: ${(error as Error).message}`);
  }
}

/** The settings by which a bridge finds the running hub. */
export function loadBridgeConfig(flags: HubFlags): HubConfig {
  try {
    return loadConfig(flags);
  } catch (error) {
    const path = configPathOf(flags);
    const { stateRoot = defaultStateRoot() } =
      readStateFile<{ stateRoot?: string }>(pointerPath(path)) ?? {};
    const table = readCopy(path, stateRoot);
    if (!table) throw error;
    return { ...configFrom(path, table, flags), stateRoot };
  }
}

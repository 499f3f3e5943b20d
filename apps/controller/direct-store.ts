import { sql } from 'kysely';
import { type Db, openDatabase } from '#store/database';
import { BULK_TIMEOUT_MS } from '#store/migrate';
import { DataFile, readDataFile } from './data-dir.ts';
import { startPrivateStores } from './private-stores.ts';
import type { Settings } from './settings.ts';

export interface DirectStore {
  db: Db;
  /** `DROVER_SECRET_KEY`, then the old key if there is one. */
  secretKeys: [string, ...string[]];
}

interface Reached {
  databaseUrl: string;
  secretKey: string;
  oldSecretKey?: string;
  stop?: () => Promise<unknown>;
}

async function answers(url: string): Promise<boolean> {
  const db = openDatabase(url);
  try {
    await sql`select 1`.execute(db);
    return true;
  } catch {
    return false;
  } finally {
    await db.destroy();
  }
}

/** Joins a server's private Postgres, or starts it if no server is running. */
async function reach({ stores, dataDir }: Settings, say: (line: string) => void): Promise<Reached> {
  if (stores.databaseUrl !== undefined) return stores;
  const databaseUrl = await readDataFile(dataDir, DataFile.databaseUrl);
  const secretKey = stores.secretKey ?? (await readDataFile(dataDir, DataFile.secretKey));
  if (!databaseUrl || !secretKey || !(await answers(databaseUrl))) {
    return startPrivateStores(dataDir, stores, say);
  }
  const oldSecretKey = stores.oldSecretKey ?? (await readDataFile(dataDir, DataFile.oldSecretKey));
  return { databaseUrl, secretKey, oldSecretKey };
}

/** For commands that work on the database itself, with a replica's settings. It migrates nothing. */
export async function withDirectStore<Result>(
  settings: Settings,
  say: (line: string) => void,
  work: (store: DirectStore) => Promise<Result>,
  { onlyReads = false } = {},
): Promise<Result> {
  const { databaseUrl, secretKey, oldSecretKey, stop } = await reach(settings, say);
  const db = openDatabase(databaseUrl, { queryTimeoutMs: BULK_TIMEOUT_MS, onlyReads });
  try {
    return await work({ db, secretKeys: oldSecretKey ? [secretKey, oldSecretKey] : [secretKey] });
  } finally {
    await db.destroy();
    await stop?.();
  }
}

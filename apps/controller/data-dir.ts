import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export const DataFile = {
  secretKey: 'secret-key',
  oldSecretKey: 'old-secret-key',
  adminToken: 'admin-token',
  url: 'url',
  databaseUrl: 'database-url',
} as const;

export function dataDirOf(env: NodeJS.ProcessEnv): string {
  const shared = env.XDG_DATA_HOME?.trim() || join(homedir(), '.local', 'share');
  return resolve(env.DROVER_DATA_DIR?.trim() || join(shared, 'drover'));
}

export async function readDataFile(dataDir: string, name: string): Promise<string | undefined> {
  try {
    return (await readFile(join(dataDir, name), 'utf8')).trim() || undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** How to reach the server that keeps its stores in this user's data directory. */
export async function localServer(
  env: NodeJS.ProcessEnv,
): Promise<{ url?: string; token?: string }> {
  const dataDir = dataDirOf(env);
  return {
    url: await readDataFile(dataDir, DataFile.url),
    token: await readDataFile(dataDir, DataFile.adminToken),
  };
}

import { randomBytes } from 'node:crypto';
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { makePrivateDir } from '#embedded/ownership';
import { startPostgres } from '#embedded/postgres';
import { ensurePrograms } from '#embedded/programs';
import { startRedis } from '#embedded/redis';
import { DataFile, readDataFile } from './data-dir.ts';
import type { Stores } from './settings.ts';

export async function writeDataFile(dataDir: string, name: string, text: string): Promise<void> {
  const path = join(dataDir, name);
  await writeFile(`${path}.new`, `${text}\n`, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
}

/** The file's content, which `create` supplies the first time. */
export async function keptSecret(
  dataDir: string,
  name: string,
  create: () => string,
): Promise<string> {
  const kept = await readDataFile(dataDir, name);
  const secret = kept ?? create();
  if (!kept) await writeDataFile(dataDir, name, secret);
  return secret;
}

/** Runs Postgres and Redis in the data directory. A key given in the settings is not written there. */
export async function startPrivateStores(
  dataDir: string,
  given: Partial<Pick<Stores, 'secretKey' | 'oldSecretKey'>>,
  say: (line: string) => void,
): Promise<Stores & { stop(): Promise<unknown> }> {
  await ensurePrograms(['postgres', 'redis'], say);
  await makePrivateDir(dataDir);
  // Postgres starts first, because it refuses a second server before that one writes anything.
  const postgres = await startPostgres(join(dataDir, 'postgres'));
  try {
    const newKey = (): string => randomBytes(32).toString('base64');
    const secretKey = given.secretKey ?? (await keptSecret(dataDir, DataFile.secretKey, newKey));
    const oldSecretKey = given.oldSecretKey ?? (await readDataFile(dataDir, DataFile.oldSecretKey));
    const redis = await startRedis(join(dataDir, 'redis'));
    const stop = (): Promise<unknown> => Promise.all([redis.stop(), postgres.stop()]);
    return { databaseUrl: postgres.url, redisUrl: redis.url, secretKey, oldSecretKey, stop };
  } catch (error) {
    await postgres.stop();
    throw error;
  }
}

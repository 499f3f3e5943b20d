import { createHash } from 'node:crypto';
import { DroverError, invalidRequest } from '#api/error';
import { MAX_RELEASE_BYTES } from '#api/releases';
import type { Db } from '#store/database';
import { DAY_MS, fromNow } from '#store/values';

const CHUNK_BYTES = 256 * 1024;
const MAX_RECENT_CHUNKS = 128;
const ARCHIVE_MAGIC = /^(1f8b|504b0304|fd377a58|28b52ffd)/;

export interface StoredFile {
  fileId: string;
  digest: string;
  size: number;
}

export function releaseTooLarge(): DroverError {
  const message = `A release may be at most ${MAX_RELEASE_BYTES / 2 ** 20} MiB.`;
  return new DroverError('too_large', message, "Upload the hub's executable alone.");
}

async function* inChunks(source: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncIterable<Buffer> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  for await (const piece of source) {
    held.push(piece);
    heldBytes += piece.length;
    if (heldBytes < CHUNK_BYTES) continue;
    yield Buffer.concat(held);
    held = [];
    heldBytes = 0;
  }
  if (heldBytes > 0) yield Buffer.concat(held);
}

/** Streams a file into Postgres. Until a release names it, it is swept after a day. */
export async function storeFile(
  db: Db,
  source: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<StoredFile> {
  const { id } = await db
    .insertInto('release_files')
    .defaultValues()
    .returning('id')
    .executeTakeFirstOrThrow();
  const hash = createHash('sha256');
  let size = 0;
  let position = 0;
  try {
    for await (const bytes of inChunks(source)) {
      if (size === 0 && ARCHIVE_MAGIC.test(bytes.toString('hex', 0, 4))) {
        throw invalidRequest(
          'This file is an archive.',
          'Upload the executable inside; `drover release add` unpacks a file named .tar.gz for you.',
        );
      }
      size += bytes.length;
      if (size > MAX_RELEASE_BYTES) throw releaseTooLarge();
      hash.update(bytes);
      await db
        .insertInto('release_chunks')
        .values({ file_id: id, position: position++, bytes })
        .execute();
    }
    if (size === 0) throw invalidRequest('The file is empty.', "Upload the hub's executable.");
  } catch (error) {
    await discardFile(db, id);
    throw error;
  }
  return { fileId: id, digest: hash.digest('hex'), size };
}

function deleteUnnamedFiles(db: Db) {
  return db
    .deleteFrom('release_files')
    .where('id', 'not in', db.selectFrom('releases').select('file_id'));
}

/** Best effort: the sweep takes whatever this misses. */
export async function discardFile(db: Db, fileId: string): Promise<void> {
  await deleteUnnamedFiles(db)
    .where('id', '=', fileId)
    .execute()
    .catch(() => {});
}

export async function pruneFiles(db: Db): Promise<void> {
  await deleteUnnamedFiles(db).where('created_at', '<', fromNow(-DAY_MS)).execute();
}

/** Caches the latest chunks while anyone is reading, because a rollout sends one file to many hosts. */
const recentChunks = new Map<string, Promise<Buffer | undefined>>();
let readers = 0;

function readChunk(db: Db, fileId: string, position: number): Promise<Buffer | undefined> {
  const key = `${fileId} ${position}`;
  const recent = recentChunks.get(key);
  if (recent) return recent;
  const reading = db
    .selectFrom('release_chunks')
    .select('bytes')
    .where('file_id', '=', fileId)
    .where('position', '=', position)
    .executeTakeFirst()
    .then((chunk) => chunk?.bytes);
  reading.catch(() => recentChunks.delete(key));
  recentChunks.set(key, reading);
  if (recentChunks.size > MAX_RECENT_CHUNKS) recentChunks.delete([...recentChunks.keys()][0]!);
  return reading;
}

export async function* readFile(db: Db, fileId: string): AsyncIterable<Buffer> {
  readers += 1;
  try {
    for (let position = 0; ; position++) {
      const bytes = await readChunk(db, fileId, position);
      if (!bytes) return;
      yield bytes;
    }
  } finally {
    readers -= 1;
    if (readers === 0) recentChunks.clear();
  }
}

/** The file's `#!` line, if it has one. */
export async function readShebang(db: Db, fileId: string): Promise<string | undefined> {
  for await (const chunk of readFile(db, fileId))
    return /^#![^\n\0]*/.exec(chunk.toString('utf8', 0, 256))?.[0];
  return undefined;
}

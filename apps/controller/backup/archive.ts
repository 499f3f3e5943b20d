// A backup is gzipped JSON lines: a header, batches of rows, and an end mark, which shows that its
// writer did not stop early. The whole is encrypted, except in the backups of Drover 0.1.0.
import { createReadStream } from 'node:fs';
import { pipeline, Readable, type Writable } from 'node:stream';
import { pipeline as piped } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { type Static, Type } from 'typebox';
import { Value } from 'typebox/value';
import { DroverError, invalidRequest } from '#api/error';
import { splitLines } from '#appwire/lines';
import { isObject } from '#appwire/protocol';
import { decrypt, encrypt, type Lock, readAgeHeader, unwrapFileKey } from './encryption.ts';

export const FORMAT = 1;
const MAX_LINE_BYTES = 256 * 1024 * 1024;
/** Decryption cannot tell the two apart. */
const NOT_WHOLE = 'is cut short or damaged';

const Header = Type.Object({
  droverBackup: Type.Literal(FORMAT),
  version: Type.String(),
  takenAt: Type.String({ format: 'date-time' }),
  installation: Type.String(),
  migrations: Type.Array(Type.String()),
  /** The secret keys that its values are sealed with. */
  secretKeyIds: Type.Array(Type.String()),
  /** Those keys, encrypted again under the passphrase, so that a decrypted copy does not show them. */
  lockedKeys: Type.Optional(Type.Object({ salt: Type.String(), sealed: Type.String() })),
});

const Batch = Type.Object({
  table: Type.String(),
  columns: Type.Array(Type.String()),
  /** Each is a list of values in Postgres's text form, or nulls. */
  rows: Type.Array(Type.Unknown()),
});

const End = Type.Object({
  totalRows: Type.Integer(),
  sequences: Type.Record(Type.String(), Type.Integer()),
});

export type Header = Static<typeof Header>;
export type Batch = Static<typeof Batch>;
export type End = Static<typeof End>;
export type Summary = Header & End;

export interface Archive {
  path: string;
  /** Absent if the file is not encrypted. */
  fileKey?: Uint8Array;
}

export async function writeArchive(
  entries: AsyncIterable<Header | Batch | End>,
  lock: Lock,
  destination: Writable,
): Promise<void> {
  async function* lines(): AsyncIterable<string> {
    for await (const entry of entries) yield `${JSON.stringify(entry)}\n`;
  }
  const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 });
  const source = Readable.from(lines(), { highWaterMark: 1 });
  await piped(source, gzip, (zipped) => encrypt(zipped, lock), destination);
}

function unusable(problem: string): DroverError {
  return invalidRequest(
    `The backup ${problem}. Nothing was written.`,
    'Copy it again, or use another that `drover backup` made.',
  );
}

/** Tries `secrets` in order, and stops at the first that opens the file. Undefined if none does. */
export async function openArchive(
  path: string,
  secrets: AsyncIterable<string> | Iterable<string>,
): Promise<Archive | undefined> {
  const header = await readAgeHeader(path).catch(({ code }: NodeJS.ErrnoException) => {
    throw unusable(`cannot be read (${code})`);
  });
  if (!header) return { path };
  for await (const secret of secrets) {
    const fileKey = await unwrapFileKey(header, secret).catch(() => {
      throw unusable(NOT_WHOLE);
    });
    if (fileKey) return { path, fileKey };
  }
  return undefined;
}

async function* zippedBytesOf({ path, fileKey }: Archive): AsyncIterable<Uint8Array> {
  const file = createReadStream(path);
  try {
    yield* fileKey ? decrypt(file, fileKey) : file;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    throw unusable(syscall ? `cannot be read (${code})` : NOT_WHOLE);
  } finally {
    file.destroy();
  }
}

async function* entriesOf(archive: Archive): AsyncIterable<unknown> {
  const lines: string[] = [];
  const feed = splitLines((line) => lines.push(line), MAX_LINE_BYTES);
  const unzipped = createGunzip({ chunkSize: 256 * 1024 });
  let hasBegun = false;
  try {
    // An error reaches the loop through the last stream.
    const zipped = Readable.from(zippedBytesOf(archive), { objectMode: false });
    for await (const chunk of pipeline(zipped, unzipped, () => {})) {
      feed(chunk as Buffer);
      for (const line of lines.splice(0)) {
        yield JSON.parse(line);
        hasBegun = true;
      }
    }
  } catch (error) {
    if (error instanceof DroverError) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw unusable('is cut short');
    if (hasBegun || (code === 'Z_DATA_ERROR' && !message.includes('header'))) {
      throw unusable('is damaged');
    }
    throw unusable("is not Drover's");
  }
}

function checkHeader(entry: unknown): Header {
  if (Value.Check(Header, entry)) return entry;
  const format = isObject(entry) ? entry.droverBackup : undefined;
  if (typeof format !== 'number' || format <= FORMAT) throw unusable("is not Drover's");
  throw invalidRequest('The backup is in a newer format.', 'Restore it with a newer release.');
}

/** Reads to the end, and throws unless the backup is whole. */
export async function readArchive(
  archive: Archive,
  onBatch?: (batch: Batch) => Promise<void>,
): Promise<Summary> {
  let header: Header | undefined;
  let end: End | undefined;
  let rows = 0;
  for await (const entry of entriesOf(archive)) {
    if (!header) header = checkHeader(entry);
    else if (!end && Value.Check(End, entry)) end = entry;
    else if (end || !Value.Check(Batch, entry)) throw unusable('is damaged');
    else {
      rows += entry.rows.length;
      await onBatch?.(entry);
    }
  }
  if (!header || !end) throw unusable('is cut short');
  if (rows !== end.totalRows) throw unusable('is damaged');
  return { ...header, ...end };
}

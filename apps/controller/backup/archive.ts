// A backup is gzipped JSON lines: a header, batches of rows, and an end mark. Gzip's checksum
// finds damage, and the end mark a writer that stopped early.
import { createReadStream } from 'node:fs';
import { pipeline, Readable, type Writable } from 'node:stream';
import { pipeline as piped } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { type Static, Type } from 'typebox';
import { Value } from 'typebox/value';
import { DroverError, invalidRequest } from '#api/error';
import { splitLines } from '#appwire/lines';
import { isObject } from '#appwire/protocol';

export const FORMAT = 1;
const MAX_LINE_BYTES = 256 * 1024 * 1024;

const Header = Type.Object({
  droverBackup: Type.Literal(FORMAT),
  version: Type.String(),
  takenAt: Type.String({ format: 'date-time' }),
  installation: Type.String(),
  migrations: Type.Array(Type.String()),
  /** The secret keys that its values are sealed with. */
  secretKeyIds: Type.Array(Type.String()),
  /** Those keys, under a passphrase. */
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

export async function writeArchive(
  entries: AsyncIterable<Header | Batch | End>,
  destination: Writable,
): Promise<void> {
  async function* lines(): AsyncIterable<string> {
    for await (const entry of entries) yield `${JSON.stringify(entry)}\n`;
  }
  const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 });
  await piped(Readable.from(lines(), { highWaterMark: 1 }), gzip, destination);
}

function unusable(problem: string): DroverError {
  return invalidRequest(
    `The backup ${problem}. Nothing was written.`,
    'Copy it again, or use another that `drover backup` made.',
  );
}

async function* entriesOf(path: string): AsyncIterable<unknown> {
  const lines: string[] = [];
  const feed = splitLines((line) => lines.push(line), MAX_LINE_BYTES);
  const unzipped = createGunzip({ chunkSize: 256 * 1024 });
  let hasBegun = false;
  try {
    // An error reaches the loop through the last stream.
    for await (const chunk of pipeline(createReadStream(path), unzipped, () => {})) {
      feed(chunk as Buffer);
      for (const line of lines.splice(0)) {
        yield JSON.parse(line);
        hasBegun = true;
      }
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw unusable('is cut short');
    if (hasBegun || (code === 'Z_DATA_ERROR' && !message.includes('header'))) {
      throw unusable('is damaged');
    }
    throw unusable(code && !code.startsWith('Z_') ? `cannot be read (${code})` : "is not Drover's");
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
  path: string,
  onBatch?: (batch: Batch) => Promise<void>,
): Promise<Summary> {
  let header: Header | undefined;
  let end: End | undefined;
  let rows = 0;
  for await (const entry of entriesOf(path)) {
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

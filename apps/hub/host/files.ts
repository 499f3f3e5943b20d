import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isObject } from '#appwire/protocol';

const FILE_FORMAT = 1;
const MAX_SMALL_FILE_BYTES = 1024 * 1024;

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

/** Undefined means that the file does not exist. */
export function readSmallFile(path: string): string | undefined {
  try {
    if (statSync(path).size > MAX_SMALL_FILE_BYTES) throw new Error(`${path} is over 1 MiB`);
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Readers see the old content or the new, even after a crash. */
export function writePrivateFile(path: string, content: string | Buffer): void {
  const partial = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(partial, content, { mode: 0o600, flush: true });
    renameSync(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
}

export function writeStateFile(path: string, content: object): void {
  writePrivateFile(path, `${JSON.stringify({ format: FILE_FORMAT, ...content })}\n`);
}

export function readStateFile<Content>(path: string): Content | undefined {
  const text = readSmallFile(path);
  if (text === undefined) return undefined;
  const content = parseJson(text);
  if (isObject(content) && content.format === FILE_FORMAT) return content as Content;
  throw new Error(`${path} is damaged or not in format ${FILE_FORMAT}. Restore it or delete it.`);
}

/** Drops the parser's message, which quotes the text and so may quote a key. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

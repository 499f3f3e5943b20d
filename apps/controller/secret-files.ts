import { closeSync, openSync, readSync } from 'node:fs';
import { type DroverError, invalidRequest } from '#api/error';

const MAX_SECRET_BYTES = 16 * 1024;

/** Takes a pipe too, and stops one byte past the limit. */
function readStart(path: string): Buffer {
  const buffer = Buffer.alloc(MAX_SECRET_BYTES + 1);
  const file = openSync(path, 'r');
  try {
    let length = 0;
    for (;;) {
      const read = readSync(file, buffer, length, buffer.length - length, null);
      if (read === 0) return buffer.subarray(0, length);
      length += read;
    }
  } finally {
    closeSync(file);
  }
}

/** The value of the variable `name`, or the content of the file that `name_FILE` names. */
export function secretSetting(env: NodeJS.ProcessEnv, name: string): string | undefined {
  const value = env[name]?.trim() || undefined;
  const path = env[`${name}_FILE`]?.trim();
  if (!path) return value;
  // The path is never quoted, in case the secret was put there by mistake.
  const refusal = (
    problem: string,
    next = `Name a readable file that holds only the value of ${name}.`,
  ): DroverError => invalidRequest(`${name}_FILE ${problem}.`, next);
  if (value !== undefined) throw refusal(`and ${name} are both set`, 'Unset one of them.');

  let bytes: Buffer;
  try {
    bytes = readStart(path);
  } catch (error) {
    throw refusal(`cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
  if (bytes.length > MAX_SECRET_BYTES) {
    throw refusal(`names a file of more than ${MAX_SECRET_BYTES / 1024} KiB`);
  }
  // Windows PowerShell redirects output as UTF-16.
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes).trim();
  if (text === '') throw refusal('names an empty file');
  if (/[\p{Cc}\uFFFD]/u.test(text)) throw refusal('names a file that is not one line of text');
  return text;
}

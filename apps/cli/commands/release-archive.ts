import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { explain, invalidRequest } from '#api/error';
import { readTextFile, unreadable } from '#cli/terminal/input';
import { note } from '#cli/terminal/output';
import { inTemporaryDirectory } from '#cli/terminal/temporary';

const MAX_HUB_BYTES = 2 ** 30;
const MAX_CHECKSUMS_KIB = 1024;
const PLATFORM_IN_NAME = /(linux|darwin)[_-](amd64|arm64)/i;

export function isArchive(file: string): boolean {
  return /\.(tar\.gz|tgz|tar)$/i.test(file);
}

/** Checks the file against the named list, or else a `checksums.txt` beside an archive. */
export async function checkChecksum(file: string, given: string | undefined): Promise<void> {
  const beside = join(dirname(file), 'checksums.txt');
  const list = given ?? (isArchive(file) && existsSync(beside) ? beside : undefined);
  if (list === undefined) return;
  const lines = (await readTextFile(list, MAX_CHECKSUMS_KIB)).matchAll(
    /^\s*([\da-f]{64})\s+\*?(.+?)\s*$/gim,
  );
  // Older lists put a directory before each name.
  const listed = [...lines].filter(([, , name = '']) => posix.basename(name) === basename(file));
  const expected = new Set(listed.map(([, digest = '']) => digest.toLowerCase()));
  if (expected.size !== 1) {
    const problem = expected.size === 0 ? 'has no SHA-256' : 'has different SHA-256s';
    throw invalidRequest(
      `${list} ${problem} for ${basename(file)}.`,
      'Give the list that came with it, with --checksums.',
    );
  }
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash).catch((error: unknown) =>
    Promise.reject(unreadable(file, error)),
  );
  if (!expected.has(hash.digest('hex'))) {
    throw invalidRequest(`${file} does not match its SHA-256 in ${list}.`, 'Download both again.');
  }
  note(`${basename(file)} matches ${list}.`);
}

/** Unpacks the one regular file named `evener` for as long as `use` runs. */
export async function withHubFrom<Result>(
  archive: string,
  use: (file: string, platform: string | undefined) => Promise<Result>,
): Promise<Result> {
  const { extract } = await import('tar');
  return inTemporaryDirectory('release', async (directory) => {
    const found: string[] = [];
    await extract({
      file: archive,
      cwd: directory,
      strict: true,
      preserveOwner: false,
      filter: (name, entry) => {
        const isHub =
          posix.basename(name) === 'evener' && 'type' in entry && entry.type.endsWith('File');
        return isHub && entry.size <= MAX_HUB_BYTES && found.push(name) === 1;
      },
    }).catch((error: unknown) => {
      throw invalidRequest(
        `${archive} cannot be unpacked: ${explain(error)}.`,
        'Check its path, or download it again.',
      );
    });
    const [name, another] = found;
    if (name === undefined || another !== undefined) {
      const count = name === undefined ? 'no file' : 'several files';
      throw invalidRequest(
        `${archive} has ${count} named "evener" of up to 1 GiB.`,
        "Unpack it, and add the hub's executable.",
      );
    }
    const named = PLATFORM_IN_NAME.exec(name) ?? PLATFORM_IN_NAME.exec(basename(archive));
    return use(join(directory, name), named?.slice(1).join('/').toLowerCase());
  });
}

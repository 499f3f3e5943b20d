import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { invalidRequest } from '#api/error';
import type { ReleaseView, UploadReleaseQuery } from '#api/releases';
import { unreadable } from '#cli/terminal/input';
import type { Rest } from './rest.ts';

const UPLOAD_TIMEOUT_MS = 60 * 60_000;

export async function uploadRelease(
  rest: Rest,
  file: string,
  query: UploadReleaseQuery,
): Promise<ReleaseView> {
  const stats = await access(file, constants.R_OK)
    .then(() => stat(file))
    .catch((error: unknown) => Promise.reject(unreadable(file, error)));
  if (!stats.isFile() || stats.size === 0) {
    throw invalidRequest(`${file} is empty, or not a file.`, "Give the hub's executable.");
  }
  const upload = { open: () => createReadStream(file, { end: stats.size - 1 }), size: stats.size };
  return rest.request('POST /v1/releases', { query, upload, timeoutMs: UPLOAD_TIMEOUT_MS });
}

export function addBundledRelease(rest: Rest, version: string | undefined): Promise<ReleaseView> {
  return rest.request('POST /v1/releases/bundled', { body: { version } });
}

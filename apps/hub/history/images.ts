import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { InputImage } from '#appwire/threads';
import { writePrivateFile } from '#hub/host/files';
import { invalidParams } from '#hub/refusals';

const MIB = 1024 * 1024;
export const MAX_IMAGE_BYTES = 8 * MIB;
const MAX_STORED_MIB = 256;

/** How each type's first bytes read in hex. */
const SIGNATURES = {
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
};

/** An image in the session's directory, where its digest is its name. */
export interface StoredImage {
  sha: string;
  mediaType: string;
  name?: string;
}

export interface TurnInput {
  text: string;
  images?: StoredImage[];
}

export const imagesPath = (directory: string): string => join(directory, 'images');

export function sha256(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('hex');
}

export function mediaTypeOf(bytes: Buffer): string | undefined {
  const head = bytes.toString('hex', 0, 12);
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(head))?.[0];
}

/** `files` holds each image's bytes by its digest. */
export function storeImages(directory: string, files: ReadonlyMap<string, Buffer>): void {
  const folder = imagesPath(directory);
  const fresh = [...files].filter(([sha]) => !existsSync(join(folder, sha)));
  if (fresh.length === 0) return;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const sizes = [
    ...readdirSync(folder).map((name) => statSync(join(folder, name)).size),
    ...fresh.map(([, bytes]) => bytes.length),
  ];
  if (sizes.reduce((sum, size) => sum + size) > MAX_STORED_MIB * MIB) {
    throw invalidParams(`a session holds ${MAX_STORED_MIB} MiB of images; start another`);
  }
  for (const [sha, bytes] of fresh) writePrivateFile(join(folder, sha), bytes);
}

export function imageInHistory(directory: string, image: StoredImage): InputImage {
  const { sha, mediaType, name } = image;
  return { type: 'image', mediaType, name, url: `/s/${basename(directory)}/images/${sha}` };
}

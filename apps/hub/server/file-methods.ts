import { createHash } from 'node:crypto';
import * as Type from 'typebox';
import { readInside } from '#hub/host/confined-file';
import { invalidParams, notFound } from '#hub/refusals';
import type { SessionRegistry } from '#hub/sessions/registry';
import { method, type Methods, Name, OptionalName, Path } from './method.ts';

const MIB = 1024 * 1024;
const MAX_IMAGE_BYTES = 8 * MIB;
const MAX_DOCUMENT_BYTES = MIB / 2;
const MAX_HASHED_BYTES = 16 * MIB;

/** How each type's first bytes read in hex. */
const IMAGE_SIGNATURES = {
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
};

const ImageParams = Type.Object({ sessionId: Name, sha: OptionalName, path: Type.Optional(Path) });
const DocumentParams = Type.Object({ sessionId: Name, path: Path });

export function fileMethods(sessions: SessionRegistry): Methods {
  return {
    'evener/session/image': method(ImageParams, async ({ sessionId, sha, path }) => {
      if (Boolean(sha) === Boolean(path)) throw invalidParams('give exactly one of sha and path');
      const { cwd } = sessions.get(sessionId).record;
      if (!path) throw notFound("a shell session's history holds no images; ask by path");
      const { bytes, size } = await readInside(cwd, path, () => MAX_IMAGE_BYTES);
      if (size > MAX_IMAGE_BYTES) throw invalidParams('the image is over 8 MiB; shrink it');
      const head = bytes.toString('hex', 0, 12);
      const [mediaType] =
        Object.entries(IMAGE_SIGNATURES).find(([, sign]) => sign.test(head)) ?? [];
      if (!mediaType) throw invalidParams('the file is not a PNG, JPEG, GIF or WebP image');
      return { mediaType, size, sha: sha256(bytes), data: bytes.toString('base64') };
    }),

    'evener/session/document': method(DocumentParams, async ({ sessionId, path }) => {
      const { cwd } = sessions.get(sessionId).record;
      const { bytes, size, modifiedAt } = await readInside(cwd, path, (fileSize) =>
        fileSize > MAX_HASHED_BYTES ? MAX_DOCUMENT_BYTES : MAX_HASHED_BYTES,
      );
      return {
        data: bytes.toString('base64', 0, MAX_DOCUMENT_BYTES),
        totalSize: size,
        revision: bytes.length === size ? sha256(bytes) : undefined,
        modifiedAt,
      };
    }),
  };
}

function sha256(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('hex');
}

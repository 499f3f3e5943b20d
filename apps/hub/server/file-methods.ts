import * as Type from 'typebox';
import { isOutputId, MAX_OUTPUT_PAGE_BYTES, type OutputPage, READ_OUTPUT } from '#appwire/output';
import { imagesPath, MAX_IMAGE_BYTES, mediaTypeOf, sha256 } from '#hub/history/images';
import { outputPath, readBytes, sizeOf } from '#hub/history/output';
import { readInside } from '#hub/host/confined-file';
import type { KeyMasks } from '#hub/keys/masks';
import { invalidParams } from '#hub/refusals';
import type { SessionRegistry } from '#hub/sessions/registry';
import { method, type Methods, Name, OptionalName, Path } from './method.ts';
import { idToRead, TargetFields } from './targets.ts';

const MIB = 1024 * 1024;
const MAX_DOCUMENT_BYTES = MIB / 2;
const MAX_HASHED_BYTES = 16 * MIB;

const ImageParams = Type.Object({ sessionId: Name, sha: OptionalName, path: Type.Optional(Path) });
const DocumentParams = Type.Object({ sessionId: Name, path: Path });
const OutputParams = Type.Object({
  ...TargetFields,
  outputId: Name,
  offset: Type.Optional(Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER })),
  maxBytes: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_OUTPUT_PAGE_BYTES })),
});

export function fileMethods(sessions: SessionRegistry, masks: KeyMasks): Methods {
  return {
    // It reads the file itself, so a session without a process answers too.
    [READ_OUTPUT]: method(OutputParams, (params): OutputPage => {
      const { outputId, offset = 0, maxBytes = MAX_OUTPUT_PAGE_BYTES } = params;
      if (!isOutputId(outputId)) throw invalidParams("outputId must be an item's drover.output.id");
      const path = outputPath(sessions.get(idToRead(params)).directory, outputId);
      const totalBytes = sizeOf(path);
      const bytes = readBytes(path, offset, Math.min(maxBytes, totalBytes - offset));
      return { data: bytes.toString('base64'), totalBytes };
    }),

    'evener/session/image': method(ImageParams, async ({ sessionId, sha, path }) => {
      if (Boolean(sha) === Boolean(path)) throw invalidParams('give exactly one of sha and path');
      const { directory, record } = sessions.get(sessionId);
      const [root, name] = sha ? [imagesPath(directory), sha] : [record.cwd, path ?? ''];
      const { bytes, size } = await readInside(root, name, () => MAX_IMAGE_BYTES);
      if (size > MAX_IMAGE_BYTES) throw invalidParams('the image is over 8 MiB; shrink it');
      const mediaType = mediaTypeOf(bytes);
      if (!mediaType) throw invalidParams('the file is not a PNG, JPEG, GIF or WebP image');
      return { mediaType, size, sha: sha256(bytes), data: bytes.toString('base64') };
    }),

    'evener/session/document': method(DocumentParams, async ({ sessionId, path }) => {
      const { cwd } = sessions.get(sessionId).record;
      const masker = masks.current;
      // A key may cross the end of what is sent.
      const { size, modifiedAt, ...file } = await readInside(cwd, path, (fileSize) =>
        fileSize > MAX_HASHED_BYTES ? MAX_DOCUMENT_BYTES + masker.longestBytes : MAX_HASHED_BYTES,
      );
      const bytes = masker.bytes(file.bytes);
      return {
        data: bytes.toString('base64', 0, MAX_DOCUMENT_BYTES),
        totalSize: size,
        revision: bytes.length === size ? sha256(bytes) : undefined,
        modifiedAt,
      };
    }),
  };
}

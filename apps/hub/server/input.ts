import * as Type from 'typebox';
import { MAX_IMAGE_BYTES, mediaTypeOf, sha256, type TurnInput } from '#hub/history/images';
import { SHELL } from '#hub/history/session-files';
import { invalidParams } from '#hub/refusals';
import { Name, OptionalName } from './method.ts';

/** Half of what Linux allows one argument, which is how a shell receives its command. */
const MAX_INPUT_BYTES = 64 * 1024;
const MAX_IMAGES = 8;

const Text = Type.Optional(Type.String());
export const Input = Type.Array(
  Type.Object({ type: Name, text: Text, data: Text, name: OptionalName }),
  { maxItems: 64 },
);

export interface ParsedInput {
  input: TurnInput;
  /** The bytes of its images, by digest. */
  files: Map<string, Buffer>;
}

export function parseInput(items: Type.Static<typeof Input>, harness: string): ParsedInput {
  const types = harness === SHELL ? ['text'] : ['text', 'image'];
  const other = items.find(({ type }) => !types.includes(type));
  if (other) {
    throw invalidParams(`${harness} takes ${types.join(' and ')} input only, not "${other.type}"`);
  }
  const pictures = items.filter(({ type }) => type === 'image');
  const text = items.flatMap((item) => (item.type === 'text' ? (item.text ?? '') : [])).join('\n');
  if (text.trim() === '' && pictures.length === 0) throw invalidParams('input must have some text');
  if (text.includes('\0')) throw invalidParams('input must not contain a NUL character');
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    throw invalidParams(`input is over ${MAX_INPUT_BYTES / 1024} KiB; put it in a file instead`);
  }
  if (pictures.length > MAX_IMAGES) throw invalidParams(`input may have ${MAX_IMAGES} images`);

  const files = new Map<string, Buffer>();
  const images = pictures.map(({ data = '', name }) => {
    if (Buffer.byteLength(data, 'base64') > MAX_IMAGE_BYTES) {
      throw invalidParams('an image is over 8 MiB; shrink it');
    }
    const bytes = Buffer.from(data, 'base64');
    const mediaType = mediaTypeOf(bytes);
    if (!mediaType) throw invalidParams("an image's data must be PNG, JPEG, GIF or WebP in base64");
    const sha = sha256(bytes);
    files.set(sha, bytes);
    return { sha, mediaType, name };
  });
  return { input: { text, images: images.length > 0 ? images : undefined }, files };
}

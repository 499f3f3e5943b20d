import * as Type from 'typebox';
import { invalidParams } from '#hub/refusals';
import { Name } from './method.ts';

/** Half of what Linux allows one argument, which is how a shell receives its command. */
const MAX_INPUT_BYTES = 64 * 1024;

export const Input = Type.Array(Type.Object({ type: Name, text: Type.Optional(Type.String()) }), {
  maxItems: 64,
});

export function textOf(input: Type.Static<typeof Input>): string {
  const other = input.find(({ type }) => type !== 'text');
  if (other) throw invalidParams(`this hub takes text input only, not "${other.type}"`);
  const text = input.map((item) => item.text ?? '').join('\n');
  if (text.trim() === '') throw invalidParams('input must have some text');
  if (text.includes('\0')) throw invalidParams('input must not contain a NUL character');
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    throw invalidParams(`input is over ${MAX_INPUT_BYTES / 1024} KiB; put it in a file instead`);
  }
  return text;
}

// A tool call in an export, with the whole of an output that its item does not carry.
import type { StoredOutput } from '#appwire/output';
import type { ThreadItem } from '#appwire/threads';
import { markdownCode, markdownItem } from './export-markdown.ts';
import { bytesOf } from './output-reader.ts';
import type { OutputEvent } from './transcript.ts';

/** A longer line is written in parts. */
const MAX_HELD_CHARACTERS = 4096;

export interface WholeOutput extends StoredOutput {
  /** Each call starts at the first byte. */
  read(): AsyncIterable<{ event: OutputEvent }>;
}

export async function* jsonWithOutput(
  { output: _carried, ...item }: ThreadItem,
  whole: WholeOutput,
): AsyncGenerator<string> {
  yield JSON.stringify({ ...item, output: '' }).slice(0, -'"}'.length);
  let isText = true;
  for await (const { event } of whole.read()) {
    isText &&= event.base64 === undefined;
    yield JSON.stringify(event.text).slice(1, -1);
  }
  if (!isText) {
    yield '","outputBase64":"';
    yield* inBase64(whole.read());
  }
  yield '"}';
}

/** Pieces of base64 join up only if each but the last stands for a multiple of three bytes. */
async function* inBase64(pieces: AsyncIterable<{ event: OutputEvent }>): AsyncGenerator<string> {
  let held = Buffer.alloc(0);
  for await (const { event } of pieces) {
    if (event.missingBytes) break;
    const bytes = Buffer.concat([held, bytesOf(event)]);
    const length = bytes.length - (bytes.length % 3);
    held = bytes.subarray(length);
    yield bytes.toString('base64', 0, length);
  }
  yield held.toString('base64');
}

export async function* markdownWithOutput(
  item: ThreadItem,
  whole: WholeOutput,
): AsyncGenerator<string> {
  if (!whole.omittedBytes) return yield markdownItem(item);
  yield `${markdownItem({ ...item, output: undefined })}${markdownCode('\n')}`;
  let held = '';
  for await (const { event } of whole.read()) {
    // Whole lines keep a CRLF or a terminal's escape in one piece.
    const text = held + event.text;
    const lastLine = text.slice(text.lastIndexOf('\n') + 1);
    held = lastLine.length > MAX_HELD_CHARACTERS ? '' : lastLine;
    yield markdownCode(text.slice(0, text.length - held.length));
  }
  yield `${markdownCode(held)}\n\n`;
}

// A tool's whole output, which the bundled hub keeps in a file and serves by byte offset.
import type { AppWireClient } from './client.ts';
import { WireCode, WireError } from './errors.ts';
import { isObject } from './protocol.ts';

export const READ_OUTPUT = 'drover/output/read';
export const MAX_OUTPUT_PAGE_BYTES = 1024 * 1024;
export const CUT_NOTICE = '[earlier output not shown]\n';

/** Where the rest of an output is. It comes as `drover.output` in an item or an overlay's delta. */
export interface StoredOutput {
  id: string;
  /** Above 0 once an agent has replaced what it first reported. */
  start: number;
  end: number;
  /** Whether the text that this came with is exactly the bytes before `end`. */
  isExact: boolean;
  /** How many bytes from `start` the item's text leaves out. */
  omittedBytes?: number;
  /** How many bytes from `start` repeat the output that was replaced. */
  repeatedBytes?: number;
}

export interface OutputPage {
  /** Base64. */
  data: string;
  totalBytes: number;
}

/** The page that starts at `offset`, and stops before `end`. It is empty if the hub cannot serve it. */
export async function readOutputPage(
  client: AppWireClient,
  ref: string,
  outputId: string,
  offset: number,
  end: number,
): Promise<OutputPage> {
  const maxBytes = Math.min(MAX_OUTPUT_PAGE_BYTES, end - offset);
  try {
    return await client.request<OutputPage>(READ_OUTPUT, { ref, outputId, offset, maxBytes });
  } catch (error) {
    if (!(error instanceof WireError && error.code === WireCode.methodNotFound)) throw error;
    return { data: '', totalBytes: 0 };
  }
}

/** Undefined for a hub that stores no output, or one that describes it wrongly. */
export function storedOutputOf({ drover }: { drover?: unknown }): StoredOutput | undefined {
  const output = isObject(drover) ? drover.output : undefined;
  if (!isObject(output) || typeof output.id !== 'string') return undefined;
  const { id, start, end, omittedBytes = 0, repeatedBytes = 0 } = output;
  const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
  const isValid = isOutputId(id) && [start, end, omittedBytes, repeatedBytes].every(isCount);
  return isValid ? (output as unknown as StoredOutput) : undefined;
}

export function isOutputId(text: string): boolean {
  return /^[\w-]{1,36}$/.test(text);
}

/** The length of the bytes without an incomplete UTF-8 character at their end. */
export function wholeCharacterLength(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (isContinuation(byte)) continue;
    // The leading ones of a character's first byte count its bytes.
    const size = Math.clz32(~byte << 24);
    return size > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

/** How many of the first bytes belong to a UTF-8 character that began before them. */
export function cutCharacterLength(bytes: Uint8Array): number {
  let length = 0;
  while (length < 3 && isContinuation(bytes[length] ?? 0)) length++;
  return length;
}

function isContinuation(byte: number): boolean {
  return (byte & 0xc0) === 0x80;
}

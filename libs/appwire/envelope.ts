import { WireCode, wireError } from './errors.ts';
import { invalidFrame } from './frames.ts';
import { QUOTE } from './json-tokens.ts';
import { isRawObject, pick, shapeOf, small } from './splice.ts';
import type { Work } from './work.ts';

const MAX_NAME_BYTES = 1024;

const MEMBERS = shapeOf({
  method: 'method',
  params: 'params',
  id: 'id',
  result: 'result',
  error: 'error',
  jsonrpc: 'jsonrpc',
});

/** A frame whose id and payload are still text, so that they can pass on exactly as they came. */
export type Envelope =
  | { kind: 'request'; id: Buffer; method: string; params: Buffer | undefined }
  | { kind: 'notification'; method: string; params: Buffer | undefined }
  | { kind: 'result'; id: Buffer; result: Buffer }
  | { kind: 'error'; id: Buffer | undefined; error: Buffer };

function unlessNull(value: Buffer | undefined): Buffer | undefined {
  return value?.[0] === 0x6e ? undefined : value;
}

/** `parseFrame` for frames of any size. Throws a WireError for all but one AppWire message. */
export function* readEnvelope(frame: Buffer, maxDepth?: number): Work<Envelope> {
  let found;
  try {
    found = yield* pick(frame, MEMBERS, maxDepth);
  } catch (error) {
    throw wireError(WireCode.parse, 'invalidParams', `invalid frame: ${(error as Error).message}`);
  }
  if (found.jsonrpc) throw invalidFrame('AppWire has no "jsonrpc" member; leave it out');

  const id = unlessNull(found.id);
  if (id && (id.length > MAX_NAME_BYTES || !/["\d-]/.test(String.fromCharCode(id[0]!)))) {
    throw invalidFrame(`"id" must be a number or a string of at most ${MAX_NAME_BYTES} bytes`);
  }
  if (found.method?.[0] === QUOTE) {
    if (found.method.length > MAX_NAME_BYTES) {
      throw invalidFrame(`"method" is longer than ${MAX_NAME_BYTES} bytes`);
    }
    const method = small(found.method) as string;
    const params = unlessNull(found.params);
    return id ? { kind: 'request', id, method, params } : { kind: 'notification', method, params };
  }
  if (isRawObject(found.error)) return { kind: 'error', id, error: found.error };
  if (id && found.result) return { kind: 'result', id, result: found.result };
  throw invalidFrame('it is not an object with "method", "result" or "error"');
}

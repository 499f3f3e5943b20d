import { WireCode, WireError, wireError } from './errors.ts';
import { isObject } from './protocol.ts';

export type RequestId = number | string;

export type Frame =
  | { kind: 'request'; id: RequestId; method: string; params: unknown }
  | { kind: 'notification'; method: string; params: unknown }
  | { kind: 'result'; id: RequestId; result: unknown }
  | { kind: 'error'; id: RequestId | null; error: WireError };

export function invalidFrame(why: string): WireError {
  return wireError(WireCode.invalidRequest, 'invalidParams', `invalid frame: ${why}`);
}

/** Throws a WireError for anything that is not one AppWire message. */
export function parseFrame(text: string): Frame {
  let message: unknown;
  try {
    message = JSON.parse(text);
  } catch {
    throw wireError(WireCode.parse, 'invalidParams', 'invalid frame: not JSON');
  }
  if (!isObject(message)) throw invalidFrame('not an object');
  if ('jsonrpc' in message) throw invalidFrame('AppWire has no "jsonrpc" member; leave it out');

  const { id = null, method, params, error } = message;
  if (id !== null && typeof id !== 'number' && typeof id !== 'string') {
    throw invalidFrame('"id" must be a number or a string');
  }
  if (typeof method === 'string') {
    return id === null
      ? { kind: 'notification', method, params }
      : { kind: 'request', id, method, params };
  }
  if (isObject(error) && typeof error.code === 'number') {
    const text = typeof error.message === 'string' ? error.message : '';
    const data = isObject(error.data) ? error.data : undefined;
    return { kind: 'error', id, error: new WireError({ code: error.code, message: text, data }) };
  }
  if (id !== null && 'result' in message) return { kind: 'result', id, result: message.result };
  throw invalidFrame('it has no "method", "result" or "error"');
}

import { type Parts, sizeOf } from './splice.ts';

export const SLAB_BYTES = 64 * 1024;
const MAX_PACKED_BYTES = SLAB_BYTES / 4;
const MAX_LOOPED_BYTES = 128;
const FINAL_TEXT_FRAME = 0x81;

/**
 * A server's WebSocket message, framed once however many clients get it. Small ones are stored back to back in a shared
 * slab, so several can go to a client in one write.
 */
export interface Packet {
  readonly slab: Buffer;
  readonly start: number;
  readonly end: number;
  /** A big message's payload, which follows the header in the slab and is never copied. */
  readonly rest: Parts | undefined;
}

let slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
let used = 0;

/** Begins a packet with room for `bytes` of its payload, and returns where it starts. */
function writeHeader(size: number, bytes: number): number {
  if (used + 10 + bytes > SLAB_BYTES) {
    slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
    used = 0;
  }
  const start = used;
  slab[used++] = FINAL_TEXT_FRAME;
  if (size < 126) {
    slab[used++] = size;
  } else if (size < 65_536) {
    slab[used++] = 126;
    used = slab.writeUInt16BE(size, used);
  } else {
    slab[used++] = 127;
    used = slab.writeBigUInt64BE(BigInt(size), used);
  }
  return start;
}

export function pack(message: Parts): Packet {
  const size = sizeOf(message);
  const isSmall = size <= MAX_PACKED_BYTES;
  const start = writeHeader(size, isSmall ? size : 0);
  if (!isSmall) return { slab, start, end: used, rest: message };
  for (const part of message) {
    slab.set(part, used);
    used += part.length;
  }
  return { slab, start, end: used, rest: undefined };
}

/** `pack` for a head and a short range of `bytes`, which is cheaper to copy byte by byte than to make a view of. */
export function packRange(head: Buffer, bytes: Buffer, from: number, to: number): Packet {
  if (to - from > MAX_LOOPED_BYTES) return pack([head, bytes.subarray(from, to)]);
  const size = head.length + to - from;
  const start = writeHeader(size, size);
  const into = slab;
  into.set(head, used);
  let end = used + head.length;
  for (let at = from; at < to; at++) into[end++] = bytes[at]!;
  used = end;
  return { slab, start, end, rest: undefined };
}

export function payloadOf(packet: Packet): Parts {
  const headerBytes = packet.slab[packet.start + 1] === 126 ? 4 : 2;
  return packet.rest ?? [packet.slab.subarray(packet.start + headerBytes, packet.end)];
}

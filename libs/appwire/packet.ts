import { type Parts, sizeOf } from './splice.ts';

export const SLAB_BYTES = 64 * 1024;
const MAX_PACKED_BYTES = SLAB_BYTES / 4;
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

function writeHeader(size: number): void {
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
}

export function pack(message: Parts): Packet {
  const size = sizeOf(message);
  const isSmall = size <= MAX_PACKED_BYTES;
  if (used + 10 + (isSmall ? size : 0) > SLAB_BYTES) {
    slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
    used = 0;
  }
  const start = used;
  writeHeader(size);
  if (!isSmall) return { slab, start, end: used, rest: message };
  for (const part of message) {
    slab.set(part, used);
    used += part.length;
  }
  return { slab, start, end: used, rest: undefined };
}

export function payloadOf(packet: Packet): Parts {
  const headerBytes = packet.slab[packet.start + 1] === 126 ? 4 : 2;
  return packet.rest ?? [packet.slab.subarray(packet.start + headerBytes, packet.end)];
}

export const TEXT = 0x1;
export const CLOSE = 0x8;
export const PING = 0x9;
export const PONG = 0xa;

export const STREAM_KEY = 'stream:r1/1:agentMessage';

/** The text of a burst's nth delta. All have one length, so all their frames do. */
export const deltaText = (index: number): string =>
  `token ${String(index).padStart(6, '0')} of a streamed reply `;

/** One WebSocket frame of under 64 KiB. A client's gets the mask 0, which changes no byte. */
export function encodeFrame(opcode: number, payload: string | Buffer, fromClient = false): Buffer {
  const body = Buffer.from(payload);
  const mask = fromClient ? 0x80 : 0;
  const length =
    body.length < 126 ? [mask | body.length] : [mask | 126, body.length >> 8, body.length & 0xff];
  const header = [0x80 | opcode, ...length, ...(fromClient ? [0, 0, 0, 0] : [])];
  return Buffer.concat([Buffer.from(header), body]);
}

/** The frames of a whole burst, given the message that starts it. */
export function encodeBurst(first: string, count: number): Buffer {
  const [head, tail] = first.split(deltaText(0));
  return Buffer.concat(
    Array.from({ length: count }, (_, i) => encodeFrame(TEXT, `${head}${deltaText(i)}${tail}`)),
  );
}

/** The server's frame at `start`, or undefined until all of it has arrived. */
export function decodeFrame(
  bytes: Buffer,
  start: number,
): { opcode: number; payload: Buffer; end: number } | undefined {
  if (bytes.length < start + 2) return undefined;
  const short = bytes.readUInt8(start + 1);
  if (short > 126) throw new Error('got a masked frame, or one of 64 KiB or more');
  const body = start + (short === 126 ? 4 : 2);
  if (bytes.length < body) return undefined;
  const end = body + (short === 126 ? bytes.readUInt16BE(start + 2) : short);
  if (bytes.length < end) return undefined;
  return { opcode: bytes.readUInt8(start) & 0xf, payload: bytes.subarray(body, end), end };
}

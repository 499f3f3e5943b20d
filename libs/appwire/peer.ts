import type { WebSocket } from 'ws';
import { MAX_FRAME_BYTES } from './protocol.ts';

export interface PeerLimits {
  pingIntervalMs: number;
  pongTimeoutMs: number;
  writeTimeoutMs: number;
  /** A peer with this much unsent when another frame is due is dropped. */
  maxBufferedBytes: number;
}

export const PEER_LIMITS: PeerLimits = {
  pingIntervalMs: 15_000,
  pongTimeoutMs: 10_000,
  writeTimeoutMs: 30_000,
  maxBufferedBytes: MAX_FRAME_BYTES,
};

/** WebSocket close code 1013: the peer may reconnect. */
const TRY_AGAIN_LATER = 1013;

/**
 * Gives an accepted socket AppWire's keepalive and write timeout, and returns the function that
 * sends a frame on it. Timers end when the socket closes.
 */
export function superviseSocket(
  socket: WebSocket,
  limits: PeerLimits = PEER_LIMITS,
): (frame: string) => void {
  let pongTimer: NodeJS.Timeout | undefined;
  let writeTimer: NodeJS.Timeout | undefined;
  let unwritten = 0;

  const pinger = setInterval(() => {
    // A ping waits behind queued frames; while there are any, the write timeout is the judge.
    if (unwritten > 0) return;
    pongTimer ??= setTimeout(() => socket.terminate(), limits.pongTimeoutMs);
    socket.ping();
  }, limits.pingIntervalMs);
  const heardFromPeer = (): void => {
    clearTimeout(pongTimer);
    pongTimer = undefined;
  };
  socket.on('pong', heardFromPeer);
  socket.on('message', heardFromPeer);
  // Without a listener, one malformed frame would end the process. ws closes the socket itself.
  socket.on('error', () => {});
  socket.on('close', () => {
    clearInterval(pinger);
    clearTimeout(pongTimer);
    clearTimeout(writeTimer);
  });

  const written = (): void => {
    unwritten -= 1;
    if (unwritten > 0) writeTimer?.refresh();
    else clearTimeout(writeTimer);
  };
  return (frame) => {
    if (socket.readyState !== socket.OPEN) return;
    if (socket.bufferedAmount > limits.maxBufferedBytes) {
      socket.close(TRY_AGAIN_LATER, 'reading too slowly');
      return;
    }
    if (unwritten++ === 0) writeTimer = setTimeout(() => socket.terminate(), limits.writeTimeoutMs);
    socket.send(frame, written);
  };
}

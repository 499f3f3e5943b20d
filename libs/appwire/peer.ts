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
export const TRY_AGAIN_LATER = 1013;

/**
 * Drops a peer that answers no ping. A ping or pong waits behind other frames, so silence is ignored while `isBusy`,
 * and other deadlines apply instead. Timers end when the socket closes.
 */
export function keepAlive(
  socket: WebSocket,
  isBusy: () => boolean,
  limits: PeerLimits = PEER_LIMITS,
): void {
  let pongTimer: NodeJS.Timeout | undefined;
  const stopWaiting = (): void => {
    clearTimeout(pongTimer);
    pongTimer = undefined;
  };
  const pinger = setInterval(() => {
    if (isBusy()) return;
    pongTimer ??= setTimeout(
      () => (isBusy() ? stopWaiting() : socket.terminate()),
      limits.pongTimeoutMs,
    );
    socket.ping();
  }, limits.pingIntervalMs);
  socket.on('pong', stopWaiting);
  socket.on('message', stopWaiting);
  // Without a listener, one malformed frame would end the process. ws closes the socket itself.
  socket.on('error', () => {});
  socket.on('close', () => {
    clearInterval(pinger);
    stopWaiting();
  });
}

/** Gives an accepted socket AppWire's keepalive and write timeout, and returns its sender. */
export function superviseSocket(
  socket: WebSocket,
  limits: PeerLimits = PEER_LIMITS,
): (frame: string) => void {
  let writeTimer: NodeJS.Timeout | undefined;
  let unwritten = 0;
  keepAlive(socket, () => unwritten > 0, limits);
  socket.on('close', () => clearTimeout(writeTimer));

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

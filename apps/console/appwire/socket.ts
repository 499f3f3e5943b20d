import { Connection } from './connection.ts';

/** A connection to this replica's `/rpc`: by the cookie, or else by a share link's secret. */
export function connectionFor(secret?: string): Connection {
  return new Connection(({ onOpen, onFrame, onClose }) => {
    const url = `${location.origin.replace(/^http/, 'ws')}/rpc`;
    const socket = new WebSocket(url, secret ? ['drover-share', secret] : []);
    socket.addEventListener('open', onOpen);
    socket.addEventListener('message', ({ data }) => onFrame(String(data)));
    socket.addEventListener('close', onClose);
    return socket;
  });
}

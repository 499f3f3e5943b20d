import { createHash, timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, STATUS_CODES } from 'node:http';
import { type WebSocket, WebSocketServer } from 'ws';
import { isSameOrigin } from '#appwire/handshake';
import { BRIDGE_HEADER, MAX_FRAME_BYTES } from '#appwire/protocol';

const MAX_CONNECTIONS = 4096;

export interface HttpRoutes {
  token: string;
  health(): object;
  accept(socket: WebSocket, isBridge: boolean): void;
}

export function createHttpServer(routes: HttpRoutes): Server {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  const isAuthorized = ({ headers }: IncomingMessage): boolean =>
    timingSafeEqual(digest(headers.authorization ?? ''), digest(`Bearer ${routes.token}`));
  const pathOf = ({ url = '' }: IncomingMessage): string | undefined => url.split('?')[0];

  const server = createServer((request, response) => {
    if (request.method === 'GET' && pathOf(request) === '/api/health') {
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify(routes.health()));
    } else {
      response.writeHead(isAuthorized(request) ? 404 : 401).end();
    }
  });
  server.maxConnections = MAX_CONNECTIONS;

  const refusalOf = (request: IncomingMessage): number | undefined => {
    if (!isAuthorized(request)) return 401;
    if (pathOf(request) !== '/rpc') return 404;
    return isSameOrigin(request.headers.origin, request.headers.host) ? undefined : 403;
  };
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_FRAME_BYTES });
  server.on('upgrade', (request, stream, head) => {
    const refusal = refusalOf(request);
    if (refusal === undefined) {
      const isBridge = request.headers[BRIDGE_HEADER] === '1';
      sockets.handleUpgrade(request, stream, head, (socket) => routes.accept(socket, isBridge));
      return;
    }
    stream.on('error', () => stream.destroy());
    const response = `HTTP/1.1 ${refusal} ${STATUS_CODES[refusal]}\r\nConnection: close\r\n\r\n`;
    stream.end(response, () => stream.destroy());
  });
  return server;
}

import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { DIALECTS, type Reply } from './dialects.ts';

export interface ModelRequest {
  /** The whole body, as JSON. */
  body: string;
  tools: string;
  headers: string;
}

/** In place of a reply: an HTTP error, a safety filter's block, or no answer ever. */
export type Trouble =
  | { trouble: 'error'; status: number; message: string }
  | { trouble: 'blocked' }
  | { trouble: 'silence' };

/** A model endpoint on loopback. `log` has a line for each request. */
export async function startModel(replyTo: (request: ModelRequest) => Reply | Trouble) {
  const log: string[] = [];

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    const { pathname } = new URL(request.url ?? '', 'http://model');
    const dialect = DIALECTS.find(({ path }) => request.method === 'POST' && path.test(pathname));
    const tools = dialect ? JSON.stringify(JSON.parse(body).tools ?? []) : '';
    const reply = dialect && replyTo({ body, tools, headers: request.rawHeaders.join('\n') });
    log.push(`${request.method} ${pathname}: ${JSON.stringify(reply ?? 404)}`);
    if (!dialect || reply === undefined) return void response.writeHead(404).end('{}');
    const id = `r${log.length}`;
    if (!isTrouble(reply)) return stream(response, dialect.events(reply, id));
    if (reply.trouble === 'blocked') return stream(response, dialect.blocked(id));
    if (reply.trouble === 'silence') return;
    const error = { type: 'invalid_request_error', code: reply.status, message: reply.message };
    response.writeHead(reply.status, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ type: 'error', error }));
  }

  function stream(response: ServerResponse, events: object[]): void {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of events) {
      const name = 'type' in event ? `event: ${String(event.type)}\n` : '';
      response.write(`${name}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }

  const server = createServer((request, response) => {
    answer(request, response).catch((error: Error) => {
      log.push(`${request.method} ${request.url}: ${error.message}`);
      response.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, log };
}

function isTrouble(reply: Reply | Trouble): reply is Trouble {
  return typeof reply !== 'string' && 'trouble' in reply;
}

import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import { Readable } from 'node:stream';
import type { Transport } from '#client/transport';

/** Uses node:http because fetch is slow to load, and gives up on an answer that takes five minutes. */
export const nodeTransport: Transport = async ({ method, url, headers, body, signal, onSent }) => {
  const open = url.startsWith('https:') ? (await import('node:https')).request : httpRequest;
  const request = open(url, { method, headers, signal, agent: false });
  request.on('finish', onSent);
  // A proxy that refuses an upload may hang up after its answer. That answer is more useful than EPIPE.
  request.on('error', () => {});
  if (typeof body === 'object') {
    request.setHeader('content-length', body.size);
    // A server that hung up on a refused upload could reset the socket before its answer is read.
    request.setHeader('connection', 'keep-alive');
    const content = Readable.from(body.open());
    request.on('close', () => content.destroy());
    content.on('error', (error) => request.destroy(error)).pipe(request);
  } else {
    request.end(body);
  }
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return {
    status: response.statusCode ?? 0,
    header: (name) => response.headers[name]?.toString(),
    body: response,
  };
};

import type { Method } from '#api/routes/route';

/** A body that is too large to hold. `open` is called for each attempt. */
export interface Upload {
  open: () => AsyncIterable<Uint8Array>;
  size: number;
}

export interface HttpRequest {
  method: Method;
  url: string;
  headers: Record<string, string>;
  body?: string | Upload;
  signal: AbortSignal;
  /** To be called as soon as the server may have the whole request. */
  onSent: () => void;
}

export interface HttpResponse {
  status: number;
  header: (name: string) => string | undefined;
  body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** Makes one HTTP request, and frees its connection when `signal` aborts. */
export type Transport = (request: HttpRequest) => Promise<HttpResponse>;

/** Safari's streams are not async iterables. */
async function* chunksOf(stream: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = stream.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
}

export const fetchTransport: Transport = async ({ url, body, onSent, ...request }) => {
  if (typeof body === 'object') throw new TypeError('fetch cannot stream an upload');
  // fetch does not report how much it sent, so a failed request may always have arrived.
  onSent();
  const response = await fetch(url, { ...request, body });
  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    body: response.body ? chunksOf(response.body) : [],
  };
};

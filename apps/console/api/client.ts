import { Client, HOST_WORK } from '#client/client';
import type { Input, ListField, ReadRoute, Reply, Route } from '#client/routes';

const READ = { timeoutMs: 60_000 };

interface CallOptions {
  signal?: AbortSignal;
  /** Sent in place of the cookie. */
  bearer?: string;
}

/** Without a `token`, it calls as whoever is signed in. */
export function clientFor(token?: string): Client {
  return new Client({ url: location.origin, token });
}

/** Calls a route, as in `api('GET /v1/hosts/{name}', { params: { name } })`. */
export function api<Of extends Route>(
  route: Of,
  input: Input<Of>,
  { signal, bearer }: CallOptions = {},
): Promise<Reply<Of>> {
  const limit = route.startsWith('GET ') ? READ : HOST_WORK;
  return clientFor(bearer).request(route, { ...input, ...limit, signal });
}

/** Every item of a list. */
export function apiList<Of extends ReadRoute, Field extends ListField<Of>>(
  route: Of,
  field: Field,
  input: Input<Of>,
  { signal }: CallOptions = {},
): Promise<Reply<Of>[Field]> {
  return clientFor().list(route, field, { ...input, ...READ, signal });
}

/** Downloads a whole file. Unlike a link, this can send a share link's secret, and never saves an error as the file. */
export async function readFile(
  path: string,
  { bearer, ...options }: CallOptions & { timeoutMs: number },
): Promise<Blob> {
  const { body, header } = await clientFor(bearer).send('GET', path, options);
  const chunks: BlobPart[] = [];
  for await (const chunk of body) chunks.push(chunk as Uint8Array<ArrayBuffer>);
  return new Blob(chunks, { type: header('content-type') });
}

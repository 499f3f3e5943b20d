import type { JsonObject } from '#appwire/protocol';
import { api } from '#console/api/client.ts';

/** One AppWire request over REST, whose idempotency key makes it safe to send again. */
export async function call<Result>(
  method: string,
  params: JsonObject,
  signal?: AbortSignal,
): Promise<Result> {
  return (await api('POST /v1/rpc', { body: { method, params } }, { signal })) as Result;
}

/** One of a host's own lists, such as its harnesses. */
export async function listOnHost<Item>(
  host: string,
  method: string,
  params: JsonObject,
  signal: AbortSignal,
): Promise<Item[]> {
  const request = { host, method, params };
  const { data } = await call<{ data: unknown }>('evener/host/request', request, signal);
  return Array.isArray(data) ? (data as Item[]) : [];
}

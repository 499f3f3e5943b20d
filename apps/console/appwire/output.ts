import { readOutputPage, type StoredOutput } from '#appwire/output';
import type { Rpc } from '#client/rpc';

/** Every byte of an output so far. Each page is a blob, which a browser can move out of memory. */
export async function readOutput(
  rpc: Rpc,
  ref: string,
  { id, start, end }: StoredOutput,
): Promise<Blob> {
  const pages: Blob[] = [];
  for (let offset = start; offset < end;) {
    const { data } = await rpc.withRetries((client) =>
      readOutputPage(client, ref, id, offset, end),
    );
    if (data === '') throw new Error('The host no longer has this output.');
    const page = new Blob([Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))]);
    pages.push(page);
    offset += page.size;
  }
  return new Blob(pages);
}

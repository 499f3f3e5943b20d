import { DroverError } from '#api/error';
import { Client } from '#client/client';
import type { Input } from '#client/routes';
import type { Transport } from '#client/transport';

/** How long an upload may send nothing, or wait for its answer. */
const STALL_MS = 2 * 60_000;
const UPLOAD_TIMEOUT_MS = 60 * 60_000;

interface Upload {
  file: File;
  query: Input<'POST /v1/releases'>['query'];
  signal: AbortSignal;
  onProgress: (sentBytes: number) => void;
}

/** Sends the file by XMLHttpRequest, because `fetch` does not say how much it has sent. */
function fileTransport({ file, onProgress }: Upload): Transport {
  return async ({ method, url, headers, signal, onSent }) => {
    const request = new XMLHttpRequest();
    let watchdog: number | undefined;
    await new Promise((resolve, reject) => {
      const watch = (): void => {
        clearTimeout(watchdog);
        const stalled = new DroverError('timed_out', 'The upload has stalled.', 'Try again.');
        watchdog = window.setTimeout(() => reject(stalled), STALL_MS);
      };
      request.open(method, url);
      request.responseType = 'arraybuffer';
      request.setRequestHeader('content-type', 'application/octet-stream');
      for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
      request.upload.onprogress = ({ loaded }) => {
        watch();
        onProgress(loaded);
      };
      request.upload.onload = onSent;
      request.onload = resolve;
      request.onerror = request.onabort = () => reject(new Error('the connection failed'));
      signal.addEventListener('abort', () => request.abort());
      watch();
      request.send(file);
    }).finally(() => clearTimeout(watchdog));
    return {
      status: request.status,
      header: (name) => request.getResponseHeader(name) ?? undefined,
      body: [new Uint8Array(request.response as ArrayBuffer)],
    };
  };
}

export async function uploadRelease(upload: Upload): Promise<void> {
  const { query, signal } = upload;
  const client = new Client({ url: location.origin, transport: fileTransport(upload) });
  await client.request('POST /v1/releases', { query, signal, timeoutMs: UPLOAD_TIMEOUT_MS });
}

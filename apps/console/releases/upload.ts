import { DroverError } from '#api/error';
import { type Input, refusalOf, Unreachable, urlOf } from '#console/api/client.ts';

/** Without a byte sent, or an answer once all have been. */
const STALL_MS = 2 * 60_000;

interface Upload {
  file: File;
  query: Input<'POST /v1/releases'>['query'];
  signal: AbortSignal;
  onProgress: (sentBytes: number) => void;
}

/** By XMLHttpRequest, because `fetch` does not say how much it has sent. */
export function uploadRelease({ file, query, signal, onProgress }: Upload): Promise<void> {
  const request = new XMLHttpRequest();
  let watchdog: number | undefined;
  return new Promise<void>((resolve, reject) => {
    const watch = (): void => {
      clearTimeout(watchdog);
      watchdog = window.setTimeout(() => {
        reject(new DroverError('timed_out', 'The upload has stalled.', 'Try again.'));
        request.abort();
      }, STALL_MS);
    };
    request.open('POST', urlOf('POST /v1/releases', { query }));
    request.setRequestHeader('content-type', 'application/octet-stream');
    request.upload.onprogress = ({ loaded }) => {
      watch();
      onProgress(loaded);
    };
    request.onload = () =>
      request.status < 300 ? resolve() : reject(refusalOf(request.status, request.responseText));
    request.onerror = () => reject(new Unreachable());
    request.onabort = () => reject(new DroverError('cancelled', 'The upload was cancelled.', ''));
    signal.addEventListener('abort', () => request.abort(), { once: true });
    watch();
    request.send(file);
  }).finally(() => clearTimeout(watchdog));
}

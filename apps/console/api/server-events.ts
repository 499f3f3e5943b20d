import { ServerUnreachable } from '#client/errors';
import type { Input, ReadRoute } from '#client/routes';
import type { ServerEvent } from '#client/server-events';
import { clientFor } from './client.ts';

/** Drover sends a heartbeat every 15 s, which `EventSource` would hide. */
const SILENCE_MS = 35_000;
const LONGEST_STREAM_MS = 24 * 60 * 60_000;

interface Listener {
  signal: AbortSignal;
  onOpen: () => void;
  onMessage: (message: ServerEvent & { data: string }) => void;
}

/** Reads server-sent events to their end. Throws if the stream fails, is cut or falls silent. */
export async function readServerEvents<Of extends ReadRoute>(
  route: Of,
  input: Input<Of>,
  listener: Listener,
): Promise<void> {
  const client = clientFor();
  const silence = new AbortController();
  const watch = (): number => window.setTimeout(() => silence.abort(), SILENCE_MS);
  const signal = AbortSignal.any([listener.signal, silence.signal]);
  let watchdog = watch();
  let isOpen = false;
  try {
    const events = client.events(route, { ...input, signal, timeoutMs: LONGEST_STREAM_MS });
    for await (const { data, ...rest } of events) {
      clearTimeout(watchdog);
      watchdog = watch();
      if (!isOpen) listener.onOpen();
      isOpen = true;
      if (data) listener.onMessage({ ...rest, data });
    }
  } catch (error) {
    throw silence.signal.aborted ? new ServerUnreachable(client.options, 'it fell silent') : error;
  } finally {
    clearTimeout(watchdog);
  }
}

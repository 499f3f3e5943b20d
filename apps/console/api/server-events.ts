import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { DroverError, type ErrorRecord } from '#api/error';
import { send, Unreachable } from './client.ts';

/** Drover sends a heartbeat every 15 s, which `EventSource` would hide. */
const SILENCE_MS = 35_000;

interface Listener {
  signal: AbortSignal;
  onOpen?: () => void;
  onMessage: (message: EventSourceMessage) => void;
}

/** Reads server-sent events to their end. Throws if the stream fails, is cut or falls silent. */
export async function readServerEvents(url: string, listener: Listener): Promise<void> {
  const over = new AbortController();
  const watch = (): number => window.setTimeout(() => over.abort(), SILENCE_MS);
  let watchdog = watch();
  const parser = createParser({
    onEvent: (message) => {
      if (message.event === 'error')
        throw DroverError.from(JSON.parse(message.data) as ErrorRecord);
      listener.onMessage(message);
    },
  });
  try {
    const { body } = await send(url, {
      headers: { accept: 'text/event-stream' },
      cache: 'no-store',
      signal: AbortSignal.any([listener.signal, over.signal]),
    });
    if (!body) throw new Unreachable();
    listener.onOpen?.();
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (;;) {
      const { value } = await reader.read().catch(() => Promise.reject(new Unreachable()));
      if (value === undefined) return;
      clearTimeout(watchdog);
      watchdog = watch();
      parser.feed(value);
    }
  } finally {
    clearTimeout(watchdog);
    over.abort();
  }
}

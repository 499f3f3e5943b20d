import { hasCode } from '#api/error';
import type { EventFilter, EventView } from '#api/events';
import { note } from '#cli/terminal/output';
import { pause, retry } from '#client/retry';
import type { Rest } from './rest.ts';

/** The stream is reopened this often, which also detects a dead connection. */
const STREAM_MS = 45_000;
const REOPEN_MS = 200;

const isOutage = (error: unknown): boolean => hasCode(error, 'store_unavailable');

/** Gives each event after `from` once, across lost connections. It ends only by throwing. */
export async function followEvents(
  rest: Rest,
  filter: EventFilter,
  from: string,
  onEvent: (event: EventView) => void,
): Promise<never> {
  let cursor = from;
  const stream = async (): Promise<void> => {
    const input = { query: { ...filter, cursor, follow: true }, timeoutMs: STREAM_MS };
    let hasBegun = false;
    try {
      for await (const { id, data } of rest.events('GET /v1/events', input)) {
        hasBegun ||= id !== undefined;
        if (data) onEvent(JSON.parse(data) as EventView);
        cursor = id ?? cursor;
      }
    } catch (error) {
      // A stream that had started means that the server was up, so the time allowed for an outage restarts.
      if (!hasBegun || !isOutage(error)) throw error;
    }
  };
  for (;;) {
    await retry(stream, isOutage, { onDelay: note });
    await pause(REOPEN_MS);
  }
}

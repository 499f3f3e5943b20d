import { hasCode } from '#api/error';
import type { EventFilter, EventView } from '#api/events';
import { note } from '#cli/terminal/output';
import { pause, retry } from '#client/retry';
import type { Rest } from './rest.ts';

/** A stream is opened anew this often, which is also how a dead connection is noticed. */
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
      // A stream that had begun was no outage, so the time allowed for one starts afresh.
      if (!hasBegun || !isOutage(error)) throw error;
    }
  };
  for (;;) {
    await retry(stream, isOutage, { onDelay: note });
    await pause(REOPEN_MS);
  }
}

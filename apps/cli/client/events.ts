import { setTimeout as sleep } from 'node:timers/promises';
import { DroverError, type ErrorRecord, hasCode } from '#api/error';
import type { EventFilter, EventView } from '#api/events';
import type { Rest } from './rest.ts';
import { rideOut } from './ride-out.ts';
import { ServerAway } from './target.ts';

/** A stream is opened anew this often, which is also how a dead connection is noticed. */
const STREAM_MS = 45_000;
const REOPEN_MS = 200;

function isPassing(error: unknown): boolean {
  return error instanceof ServerAway || hasCode(error, 'store_unavailable');
}

/** Gives each event after `from` once, across lost connections. It ends only by throwing. */
export async function followEvents(
  rest: Rest,
  filter: EventFilter,
  from: string,
  onEvent: (event: EventView) => void,
): Promise<never> {
  let cursor = from;
  const stream = async (): Promise<void> => {
    // An id counts only once its frame is whole, or a cut would skip the event that it names.
    let announced: string | undefined;
    let isError = false;
    const onLine = (line: string): void => {
      const [, field, value = ''] = /^(\w*): ?(.*)$/s.exec(line) ?? [];
      if (line === '') cursor = announced ?? cursor;
      if (field === 'id') announced = value;
      if (field === 'event') isError = value === 'error';
      if (field !== 'data') return;
      if (isError) throw DroverError.from(JSON.parse(value) as ErrorRecord);
      onEvent(JSON.parse(value) as EventView);
      cursor = announced ?? cursor;
    };
    const query = { ...filter, cursor, follow: true };
    await rest
      .request('GET /v1/events', { query, onLine, timeoutMs: STREAM_MS })
      .catch((error: unknown) => {
        // A stream that had begun was no outage, so the patience starts afresh.
        if (announced === undefined || !isPassing(error)) throw error;
      });
  };
  for (;;) {
    await rideOut(stream, isPassing);
    await sleep(REOPEN_MS);
  }
}

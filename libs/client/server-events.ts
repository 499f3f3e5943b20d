import { DroverError, type ErrorRecord } from '#api/error';

const MAX_FRAME_LENGTH = 64 * 1024 * 1024;

/** A frame with only an id advances the reader's position, and an empty one is a heartbeat. */
export interface ServerEvent {
  id?: string;
  event?: string;
  data?: string;
}

function eventOf(frame: string): ServerEvent {
  const event: ServerEvent = {};
  for (const [, field, value] of frame.matchAll(/(?<=^|\n)(id|event|data): ([^\n]*)/g))
    event[field as keyof ServerEvent] = value;
  if (event.event === 'error') throw DroverError.from(JSON.parse(event.data ?? '') as ErrorRecord);
  return event;
}

/**
 * Reads Drover's server-sent events, whose data is one line of JSON, and throws the error that a
 * stream ends with. The parsers that run on Node 20 hide the frames that have no data.
 */
export async function* serverEvents(texts: AsyncIterable<string>): AsyncGenerator<ServerEvent> {
  let unfinished = '';
  for await (const text of texts) {
    const frames = (unfinished + text).split('\n\n');
    unfinished = frames.pop() ?? '';
    if (unfinished.length > MAX_FRAME_LENGTH) throw new RangeError('an event is too large');
    for (const frame of frames) yield eventOf(frame);
  }
}

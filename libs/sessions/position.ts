import { invalidRequest } from '#api/error';
import type { SessionEvent } from './transcript.ts';

const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;
const FORM = /^([\w-]{1,1024})\.(\d{1,15})\.([\da-f]{1,8})$/;

/** An event without text counts as one character, so that a position can lie before or after it. */
function textOf(event: SessionEvent): string {
  return 'text' in event ? event.text : '\0';
}

/**
 * How much of a turn a reader has. Hosts number nothing and cut text into other pieces each time,
 * so it is a count of characters, with a hash that shows whether the host still has the same ones.
 */
export class Position {
  #length = 0;
  #hash = FNV_OFFSET;

  constructor(readonly turnId: string) {}

  static parse(text: string): Position {
    const [, turnId, length, hash] = FORM.exec(text) ?? [];
    if (!turnId || !length || !hash) {
      throw invalidRequest('Last-Event-ID is not one that this stream gave.', 'Leave it out.');
    }
    const position = new Position(Buffer.from(turnId, 'base64url').toString());
    position.#length = Number(length);
    position.#hash = Number.parseInt(hash, 16);
    return position;
  }

  toString(): string {
    const turn = Buffer.from(this.turnId).toString('base64url');
    return `${turn}.${this.#length}.${this.#hash.toString(16)}`;
  }

  pass(event: SessionEvent): void {
    this.#add(textOf(event));
  }

  /** What `events` hold past this position. Undefined if the turn no longer begins as it did. */
  remainderOf(events: readonly SessionEvent[]): SessionEvent[] | undefined {
    const replay = new Position(this.turnId);
    const remainder = events.flatMap((event): SessionEvent[] => {
      const missing = this.#length - replay.#length;
      if (event.turnId !== this.turnId || missing === 0) return [event];
      const text = textOf(event);
      replay.#add(text.slice(0, missing));
      return 'text' in event && text.length > missing
        ? [{ ...event, text: text.slice(missing) }]
        : [];
    });
    return replay.toString() === this.toString() ? remainder : undefined;
  }

  #add(text: string): void {
    let hash = this.#hash;
    for (let index = 0; index < text.length; index++)
      hash = Math.imul(hash ^ text.charCodeAt(index), FNV_PRIME);
    this.#hash = hash >>> 0;
    this.#length += text.length;
  }
}

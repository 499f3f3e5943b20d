import { invalidRequest } from '#api/error';
import { Joiner } from './joiner.ts';
import type { TranscriptEvent } from './transcript.ts';

const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;
/** As many tool calls as the bundled hub runs at once. */
const MAX_OPEN_OUTPUTS = 128;
const FORM = new RegExp(
  String.raw`^([\w-]{1,1024})\.(\d{1,15})\.([\da-f]{1,8})((?:\.[\w-]{1,36}~\d{1,15}){0,${MAX_OPEN_OUTPUTS}})(?:\.([\da-f]{0,8}-[\da-f]{0,8}))?$`,
);

/** An event without text counts as one character, so that a position can lie before or after it. */
function textOf(event: TranscriptEvent): string {
  if (event.type === 'span') return event.output.id;
  return 'text' in event ? event.text : '\0';
}

/**
 * How much of a turn a reader has. Hosts do not number messages, and split them differently each time. So this is a
 * count of characters, with a hash that shows whether the host still has the same text. A stored output counts as its
 * id, and has its own offset until the reader has all of it.
 */
export class Position {
  readonly offsets = new Map<string, number>();
  joiner = new Joiner();
  #length = 0;
  #hash = FNV_OFFSET;

  constructor(readonly turnId: string) {}

  static parse(text: string): Position {
    const [, turnId, length, hash, outputs = '', openLines] = FORM.exec(text) ?? [];
    if (!turnId || !length || !hash) {
      throw invalidRequest('Last-Event-ID is not one that this stream gave.', 'Leave it out.');
    }
    const position = new Position(Buffer.from(turnId, 'base64url').toString());
    position.joiner = new Joiner(openLines);
    position.#length = Number(length);
    position.#hash = Number.parseInt(hash, 16);
    for (const [, id = '', offset] of outputs.matchAll(/\.([\w-]+)~(\d+)/g))
      position.offsets.set(id, Number(offset));
    return position;
  }

  toString(): string {
    const turn = Buffer.from(this.turnId).toString('base64url');
    const outputs = [...this.offsets].map(([id, offset]) => `.${id}~${offset}`);
    const place = `${turn}.${this.#length}.${this.#hash.toString(16)}${outputs.join('')}`;
    return [place, this.joiner.toString()].filter(Boolean).join('.');
  }

  pass(event: TranscriptEvent): void {
    if (event.type !== 'span') return this.#add(textOf(event));
    if (this.offsets.has(event.output.id)) return;
    if (this.offsets.size === MAX_OPEN_OUTPUTS)
      throw new RangeError(`a turn has over ${MAX_OPEN_OUTPUTS} tool calls running`);
    this.offsets.set(event.output.id, 0);
    this.#add(textOf(event));
  }

  /** What `events` hold past this position. Undefined if the turn no longer begins as it did. */
  remainderOf(events: readonly TranscriptEvent[]): TranscriptEvent[] | undefined {
    const replay = new Position(this.turnId);
    const begun = new Set<string>();
    const remainder = events.flatMap((event): TranscriptEvent[] => {
      if (event.turnId !== this.turnId) return [event];
      const missing = this.#length - replay.#length;
      if (event.type === 'span') {
        const { id } = event.output;
        if (missing > 0 && !begun.has(id)) {
          replay.#add(id);
          begun.add(id);
        }
        return begun.has(id) && !this.offsets.has(id) ? [] : [event];
      }
      if (missing <= 0) return [event];
      const text = textOf(event);
      replay.#add(text.slice(0, missing));
      return 'text' in event && text.length > missing
        ? [{ ...event, text: text.slice(missing) }]
        : [];
    });
    return replay.#length === this.#length && replay.#hash === this.#hash ? remainder : undefined;
  }

  #add(text: string): void {
    let hash = this.#hash;
    for (let index = 0; index < text.length; index++)
      hash = Math.imul(hash ^ text.charCodeAt(index), FNV_PRIME);
    this.#hash = hash >>> 0;
    this.#length += text.length;
  }
}

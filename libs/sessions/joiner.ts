import { createHash } from 'node:crypto';
import { bytesOf } from './output-reader.ts';
import type { SessionEvent } from './transcript.ts';

/**
 * Keeps one turn's tool outputs and replies apart, for a reader who appends each event's text. One
 * that would continue another's last line gets a line break first.
 */
export class Joiner {
  /** Each names the source that left a line open, or is empty. */
  #output: string;
  #message: string;
  #hashed: [source: string | undefined, hash: string] = [undefined, ''];

  /** `saved` is from `toString`. */
  constructor(saved = '') {
    [this.#output = '', this.#message = ''] = saved.split('-');
  }

  toString(): string {
    return this.#output || this.#message ? `${this.#output}-${this.#message}` : '';
  }

  /** The event as a reader gets it, without its source. */
  join(given: SessionEvent): SessionEvent {
    if (!('text' in given)) return given;
    const { source, ...event } = given;
    if (event.type === 'input' || event.text === '') return event;
    const own = this.#hashOf(source);
    const open = event.type === 'output' ? this.#output : this.#message;
    const left = event.text.endsWith('\n') ? '' : own;
    // An output between two replies already separates them.
    if (event.type === 'output') [this.#output, this.#message] = [left, ''];
    else this.#message = left;
    if (open === '' || open === own) return event;
    const text = `\n${event.text}`;
    if (event.type !== 'output' || event.base64 === undefined) return { ...event, text };
    const bytes = Buffer.concat([Buffer.from('\n'), bytesOf(event)]);
    return { ...event, text, base64: bytes.toString('base64') };
  }

  #hashOf(source = ''): string {
    if (this.#hashed[0] !== source)
      this.#hashed = [source, createHash('sha256').update(source).digest('hex').slice(0, 8)];
    return this.#hashed[1];
  }
}

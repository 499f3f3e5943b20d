import { expect, onTestFinished } from 'vitest';
import type { Rest } from './clients.ts';

/** Reads `GET /v1/events` as a stream. */
export class EventStream {
  /** What a reader would send as `Last-Event-ID`. */
  lastId: string | undefined;
  error: any;
  hasEnded = false;
  ended: Promise<unknown> = Promise.resolve();
  readonly #closing = new AbortController();

  readonly close = () => this.#closing.abort();

  constructor(readonly events: any[] = []) {}

  /** Until the test ends. */
  static async open(api: Rest, query = '', headers: Record<string, string> = {}) {
    const stream = new EventStream();
    onTestFinished(stream.close);
    await stream.connect(api, query, headers);
    await expect.poll(() => stream.lastId).toBeDefined();
    return stream;
  }

  async connect({ url, token }: Rest, query: string, headers: Record<string, string>) {
    const response = await fetch(`${url}/v1/events?${query}`, {
      headers: { authorization: `Bearer ${token}`, accept: 'text/event-stream', ...headers },
      signal: this.#closing.signal,
    });
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    this.ended = this.#read(response)
      .catch(() => {})
      .finally(() => (this.hasEnded = true));
  }

  async #read(response: Response) {
    let rest = '';
    for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
      const frames = (rest + text).split('\n\n');
      rest = frames.pop()!;
      for (const frame of frames) {
        const field = (name: string) => new RegExp(`^${name}: (.*)$`, 'm').exec(frame)?.[1];
        this.lastId = field('id') ?? this.lastId;
        if (field('event') === 'error') this.error = JSON.parse(field('data')!);
        else if (field('data')) this.events.push(JSON.parse(field('data')!));
      }
    }
  }
}

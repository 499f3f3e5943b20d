import { expect, onTestFinished } from 'vitest';
import type { Rest } from './clients.ts';

/** Reads `GET /v1/events` as a stream, until the test ends. */
export class EventStream {
  readonly events: any[] = [];
  /** What a reader would send as `Last-Event-ID`. */
  lastId: string | undefined;
  error: any;
  hasEnded = false;
  readonly #closing = new AbortController();

  static async open({ url, token }: Rest, query = '', headers: Record<string, string> = {}) {
    const stream = new EventStream();
    onTestFinished(() => stream.close());
    const response = await fetch(`${url}/v1/events?${query}`, {
      headers: { authorization: `Bearer ${token}`, accept: 'text/event-stream', ...headers },
      signal: stream.#closing.signal,
    });
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    void stream
      .#read(response)
      .catch(() => {})
      .finally(() => (stream.hasEnded = true));
    await expect.poll(() => stream.lastId).toBeDefined();
    return stream;
  }

  close() {
    this.#closing.abort();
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

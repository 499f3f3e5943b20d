import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { type Redis, ReplyError } from 'ioredis';
import { connectRedis, isReadOnly, redial, REDIS_TIMEOUT_MS, tryWrite } from './redis.ts';

const POLL_MS = 500;

interface Message {
  sender: string;
  topic: string;
  payload?: unknown;
}

/** Best-effort messages between replicas. Whoever depends on one also polls Postgres. */
export class Wakeups {
  readonly #id = randomUUID();
  readonly #listeners = new EventEmitter().setMaxListeners(0);
  readonly #channel: string;
  readonly #publisher: Redis;
  readonly #subscriber: Redis;
  readonly #heartbeat: NodeJS.Timeout;

  constructor(url: string, namespace: string) {
    this.#channel = `${namespace}:wakeups`;
    this.#publisher = connectRedis(url);
    this.#subscriber = connectRedis(url, { autoResubscribe: false });
    this.#subscriber.on('ready', () => {
      this.#subscriber.subscribe(this.#channel).catch(() => redial(this.#subscriber));
    });
    this.#subscriber.on('message', (_channel, text) => {
      const { sender, topic, payload } = JSON.parse(text) as Message;
      if (sender !== this.#id) this.#listeners.emit(topic, payload);
    });
    // A connection whose far end has vanished looks idle, not broken.
    this.#heartbeat = setInterval(() => {
      const [publisher, subscriber] = [this.#publisher, this.#subscriber];
      if (subscriber.status === 'ready') subscriber.ping().catch(() => redial(subscriber));
      if (publisher.status !== 'ready') return;
      // A demoted primary still takes messages, and passes them to nobody on the new one.
      tryWrite(publisher, namespace).catch((error: Error) => {
        if (isReadOnly(error) && subscriber.status === 'ready') redial(subscriber);
        if (!(error instanceof ReplyError)) redial(publisher);
      });
    }, REDIS_TIMEOUT_MS);
  }

  publish(topic: string, payload?: unknown): void {
    this.#listeners.emit(topic, payload);
    const message: Message = { sender: this.#id, topic, payload };
    this.#publisher.publish(this.#channel, JSON.stringify(message)).catch(() => {});
  }

  /** Returns the function that stops listening. */
  on(topic: string, listener: (payload: unknown) => void): () => void {
    this.#listeners.on(topic, listener);
    return () => this.#listeners.off(topic, listener);
  }

  /** Runs `probe` at each wake-up and poll until it finds something; undefined at the deadline. */
  async until<Found>(
    topic: string,
    timeoutMs: number,
    probe: () => Promise<Found | undefined>,
  ): Promise<Found | undefined> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      let wake!: () => void;
      const woken = new Promise<void>((resolve) => (wake = resolve));
      const stopListening = this.on(topic, wake);
      const timer = setTimeout(wake, Math.min(POLL_MS, Math.max(1, deadline - performance.now())));
      try {
        const found = await probe();
        if (found !== undefined || performance.now() >= deadline) return found;
        await woken;
      } finally {
        stopListening();
        clearTimeout(timer);
      }
    }
  }

  close(): void {
    clearInterval(this.#heartbeat);
    this.#publisher.disconnect();
    this.#subscriber.disconnect();
  }
}

import { isRetryable } from '#api/error';
import { NoReply, WireCode, type WireError } from '#appwire/errors';
import type { Thread } from '#appwire/threads';
import { randomId } from '#client/random-id';
import { retry } from '#client/retry';
import { mutationOn } from '#client/session-calls';
import { type Connection, PAGE_RETRIES } from './connection.ts';
import { Store } from './store.ts';

/** After this long a prompt is not resent automatically, because a late one would be a surprise. */
const PATIENCE_MS = 2 * 60_000;
export const MAX_UNSENT = 32;

export interface Prompt {
  text: string;
  /** `data` is base64. */
  images: { name: string; mediaType: string; data: string }[];
}

export interface Mutation {
  /** Its `clientMutationId`. */
  id: string;
  method: string;
  /** Every attempt sends exactly these, because a host accepts a retry only if they are the same. */
  params: object;
  prompt?: Prompt;
  /** `refused` did not run. `unknown` may have, and sending it again cannot run it twice. */
  state: 'sending' | 'refused' | 'unknown';
  message?: string;
  mayHaveRun: boolean;
  deadline: number;
}

function mayHaveRun(error: WireError | NoReply): boolean {
  if (error instanceof NoReply) return error.sent;
  const outcome = error.data?.mutationOutcome;
  return outcome ? outcome === 'unknown' : error.code === WireCode.internal;
}

/** One session's changes, sent in order, and again under the same id when an answer is lost. */
export class Outbox extends Store<readonly Mutation[]> {
  readonly #connection: Connection;
  #isBusy = false;

  constructor(connection: Connection) {
    super([]);
    this.#connection = connection;
  }

  /** Starts a turn, or queues one behind whatever is running or still being sent. */
  prompt(thread: Thread, prompt: Prompt): void {
    const isFirst = !this.get().some((each) => each.prompt && each.state !== 'refused');
    const { send, queue } = thread.evener.capabilities;
    const input = [
      ...(prompt.text ? [{ type: 'text', text: prompt.text }] : []),
      ...prompt.images.map((image) => ({ type: 'image', ...image })),
    ];
    const method = (send && isFirst) || !queue ? 'turn/start' : 'turn/queue';
    this.#update([...this.get(), this.#create(thread, method, { input }, prompt)]);
  }

  /** Sent ahead of waiting prompts, which are meant to run after the interrupt. */
  interrupt(thread: Thread): void {
    const earlier = this.get().find(({ method }) => method === 'turn/interrupt');
    if (earlier?.state === 'sending') return;
    const others = this.get().filter((each) => each !== earlier);
    const fields = { expectedTurnId: thread.evener.activeTurnId };
    this.#update([this.#create(thread, 'turn/interrupt', fields), ...others]);
  }

  cancelQueued(thread: Thread, index: number): void {
    const fields = { index, expectedEntryId: thread.evener.queue.ids?.[index] };
    this.#update([this.#create(thread, 'turn/cancelQueued', fields), ...this.get()]);
  }

  retry(id: string): void {
    this.#change(id, { state: 'sending', message: undefined, deadline: Date.now() + PATIENCE_MS });
  }

  dismiss(id: string): void {
    this.#update(this.get().filter((each) => each.id !== id));
  }

  #create(thread: Thread, method: string, fields: object, prompt?: Prompt): Mutation {
    const id = randomId();
    const params = { ...mutationOn(thread, id), ...fields };
    const deadline = Date.now() + PATIENCE_MS;
    return { id, method, params, prompt, state: 'sending', mayHaveRun: false, deadline };
  }

  #change(id: string, fields: Partial<Mutation>): void {
    this.#update(this.get().map((each) => (each.id === id ? { ...each, ...fields } : each)));
  }

  #update(mutations: readonly Mutation[]): void {
    this.set(mutations);
    void this.#drain();
  }

  /** Nothing overtakes a prompt that may still have to be sent again. */
  #next(): Mutation | undefined {
    const first = this.get().find(
      ({ state, prompt }) => state === 'sending' || (state === 'unknown' && prompt),
    );
    return first?.state === 'sending' ? first : undefined;
  }

  async #drain(): Promise<void> {
    if (this.#isBusy || !this.#next()) return;
    this.#isBusy = true;
    await this.#connection.during(async () => {
      while (this.#next()) await retry(() => this.#sendNext(), isRetryable, PAGE_RETRIES);
      this.#isBusy = false;
    });
  }

  /** Throws if it is to be tried again. By then another change may be first in line. */
  async #sendNext(): Promise<void> {
    const mutation = this.#next();
    if (!mutation) return;
    const { id, method, params, deadline } = mutation;
    try {
      await this.#connection.call(method, params);
      this.dismiss(id);
    } catch (cause) {
      const error = cause as WireError | NoReply;
      const isInDoubt = mutation.mayHaveRun || mayHaveRun(error);
      const goesOn = isRetryable(error) && Date.now() + PAGE_RETRIES.longestPauseMs < deadline;
      const state = goesOn ? 'sending' : isInDoubt ? 'unknown' : 'refused';
      this.#change(id, { state, message: error.message, mayHaveRun: isInDoubt });
      if (goesOn) throw error;
    }
  }
}

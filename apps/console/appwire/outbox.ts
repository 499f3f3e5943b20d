import { NoReply, WireCode, type WireError } from '#appwire/errors';
import type { Thread } from '#appwire/threads';
import { randomId } from '#client/random-id';
import { type Connection, retryDelay } from './connection.ts';
import { CALL_TIMEOUT_MS, isRetryable } from './follower.ts';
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
  #failures = 0;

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

  #create({ evener }: Thread, method: string, fields: object, prompt?: Prompt): Mutation {
    const id = randomId();
    const ids = { ref: evener.ref, expectedInstanceId: evener.instanceId, clientMutationId: id };
    const params = { ...ids, ...fields };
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
    const release = this.#connection.hold();
    for (let next = this.#next(); next; next = this.#next()) await this.#attempt(next);
    release();
    this.#isBusy = false;
  }

  async #attempt(mutation: Mutation): Promise<void> {
    const { id, method, params, deadline } = mutation;
    const { client } = this.#connection.get();
    try {
      if (!client) throw new NoReply('closed', false, 'Drover could not be reached');
      await client.request(method, params, CALL_TIMEOUT_MS);
      this.#failures = 0;
      this.dismiss(id);
    } catch (cause) {
      const error = cause as WireError | NoReply;
      const facts = {
        message: error.message,
        mayHaveRun: mutation.mayHaveRun || mayHaveRun(error),
      };
      const delay = retryDelay(this.#failures++);
      const goesOn = isRetryable(error) && Date.now() + delay < deadline;
      const end = facts.mayHaveRun ? 'unknown' : 'refused';
      this.#change(id, { ...facts, state: goesOn ? 'sending' : end });
      if (goesOn) await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
}

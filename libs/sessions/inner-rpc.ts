import type { Actor } from '#api/actor';
import { AppWireClient, type Outcome } from '#appwire/client';
import type { WireError } from '#appwire/errors';
import { Members } from '#appwire/members';
import { type Packet, payloadOf } from '#appwire/packet';
import type { JsonObject } from '#appwire/protocol';
import { parseBounded, type Parts, sizeOf } from '#appwire/splice';
import { finish } from '#appwire/work';
import { Rpc } from '#client/rpc';
import { inPlainTerms } from '#relay/refusals';
import type { Relay } from '#relay/relay';
import { ROUTES } from '#relay/routes';
import type { Subscriptions } from '#relay/subscriptions';

const MAX_NOTIFICATION_BYTES = 2 * 1024 * 1024;

/** A notification is parsed once, however many streams it reaches. */
const PARSED = new WeakMap<Packet, unknown>();

function parsed(parts: Parts): unknown {
  return finish(parseBounded(Buffer.concat(parts)));
}

/** A client of the relay inside the replica, as if it had a socket. */
class InnerClient extends AppWireClient {
  readonly #relay: Relay;
  readonly #actor: Actor;
  readonly #subscriptions: Subscriptions | undefined;
  #calls = 0;
  #followed: unknown;

  constructor(relay: Relay, actor: Actor, follows: boolean) {
    super({ send: () => {}, close: () => this.#subscriptions?.close() });
    this.#relay = relay;
    this.#actor = actor;
    this.#subscriptions = follows ? relay.subscriptionsFor(this) : undefined;
  }

  override call(method: string, params: unknown, settle: (outcome: Outcome) => void): void {
    // The relay has deadlines of its own, so this one only has to outlast them.
    const id = this.expectAnswer(method, settle, 60 * 60_000);
    if (id === undefined) return;
    this.#followed = (params as JsonObject).ref;
    const fail = (error: unknown): void => this.answer(id, { error: error as WireError });
    const reply = (result: Parts): void => {
      try {
        this.answer(id, { result: parsed(result) });
      } catch (error) {
        fail(error);
      }
    };
    const call = {
      actor: this.#actor,
      method,
      params: Members.from(params as JsonObject),
      sequence: ++this.#calls,
      subscriptions: this.#subscriptions,
      reply,
    };
    this.#relay.forward(ROUTES.get(method)!, call).catch(fail);
  }

  notify(method: string, packet: Packet): void {
    if (!PARSED.has(packet)) PARSED.set(packet, paramsIn(payloadOf(packet)));
    const params = PARSED.get(packet);
    if (params) this.announce(method, params);
    // What is too big to parse as it passes is read from history instead.
    else this.announce('evener/thread/resync', { ref: this.#followed });
  }
}

function paramsIn(notification: Parts): unknown {
  if (sizeOf(notification) > MAX_NOTIFICATION_BYTES) return undefined;
  try {
    return (parsed(notification) as JsonObject).params;
  } catch {
    return undefined;
  }
}

/** The relay's methods as one actor may call them, with failures in REST's terms. */
export class InnerRpc extends Rpc {
  readonly #client: InnerClient;

  /** With a signal it can subscribe, until that aborts. */
  constructor(relay: Relay, actor: Actor, signal?: AbortSignal) {
    super({ forMs: 0, signal, translate: inPlainTerms });
    signal?.throwIfAborted();
    this.#client = new InnerClient(relay, actor, signal !== undefined);
    signal?.addEventListener('abort', () => this.#client.close(), { once: true });
  }

  protected async open(): Promise<AppWireClient> {
    return this.#client;
  }
}

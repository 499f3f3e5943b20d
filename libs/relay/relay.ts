import { type Actor, requireScope } from '#api/actor';
import { DroverError, explain, hasCode } from '#api/error';
import { NoReply } from '#appwire/errors';
import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { excludedContent } from '#appwire/selection';
import { listSessions, type SessionQuery } from '#directory/session-list';
import { localIdOf, saveSession } from '#directory/session-table';
import { SessionTopic } from '#directory/session-watch';
import type { Fleet } from '#fleet/context';
import type { Links } from '#fleet/links';
import type { Roster, RosterHost } from '#fleet/roster';
import type { Bridge } from '#host/bridge';
import { type Addressed, addressSession, addressStart } from './address.ts';
import type { Subscriber } from './feed.ts';
import { Feeds } from './feeds.ts';
import { ForeignRef, rewriteFromHost, rewriteThread } from './rewrite.ts';
import type { Route } from './routes.ts';
import { Subscriptions } from './subscriptions.ts';

const CALL_TIMEOUT_MS = 60_000;

/** One client's call. `reply` sends the result at once, ahead of any later notification. */
export interface Call {
  actor: Actor;
  method: string;
  params: JsonObject;
  subscriptions: Subscriptions;
  reply(result: unknown): void;
}

/** What the client is told when a host could not be asked, or did not answer. */
function translate(error: unknown, host: string, route: Route, params: JsonObject): unknown {
  if (error instanceof ForeignRef) {
    return new DroverError('internal', `${error.message}.`, "Check that host's hub.");
  }
  if (error instanceof NoReply && error.sent && route.retrySafe) {
    return new DroverError(
      'outcome_unknown',
      `${host} did not answer: ${error.message}.`,
      'Send it again with the same clientMutationId; it will apply once.',
      {
        clientMutationId: params.clientMutationId,
        mutationOutcome: 'unknown',
        retryDisposition: 'automatic',
      },
    );
  }
  if (error instanceof NoReply) {
    const next = error.sent && route.scope !== 'read' ? 'The call may have run.' : 'Try again.';
    return new DroverError('hub_unavailable', `${host} did not answer: ${error.message}.`, next);
  }
  if (error instanceof DroverError && !hasCode(error, 'too_many_requests', 'host_not_found')) {
    return new DroverError('hub_unavailable', error.message, error.next);
  }
  return error;
}

/** Carries session calls to hosts and their answers back. It keeps nothing that must survive it. */
export class Relay {
  readonly #fleet: Fleet;
  readonly #roster: Roster;
  readonly #links: Links;
  readonly #feeds: Feeds;

  constructor(fleet: Fleet, roster: Roster, links: Links) {
    this.#fleet = fleet;
    this.#roster = roster;
    this.#links = links;
    this.#feeds = new Feeds(roster, links);
    fleet.wakeups.on(SessionTopic.live, (ref) => this.#feeds.revive(String(ref)));
  }

  /** The caller closes them when the client leaves. */
  subscriptionsFor(subscriber: Subscriber): Subscriptions {
    return new Subscriptions(this.#feeds, subscriber);
  }

  async forward(route: Route, call: Call): Promise<void> {
    requireScope(call.actor, route.scope);
    const address = call.method === 'thread/start' ? addressStart : addressSession;
    const to = await address(this.#roster, call.actor, call.params);
    try {
      if (call.method === 'thread/read' && to.params.subscribe === true)
        await this.#subscribe(call, to);
      else await this.#send(route, call, to);
    } catch (error) {
      throw translate(error, to.host.name, route, call.params);
    }
  }

  async unsubscribe({ actor, params, subscriptions }: Call): Promise<void> {
    // No host is asked, so this works for one that is offline or gone.
    const ref = parseRef(params.ref);
    if (ref && ref.source !== LOCAL_SOURCE)
      return subscriptions.leave(formatRef(ref.source, ref.id));
    const { host, id = '' } = await addressSession(this.#roster, actor, params);
    subscriptions.leave(formatRef(host.name, id));
  }

  async list(actor: Actor, query: SessionQuery): Promise<{ data: unknown[]; nextCursor?: string }> {
    const sourceIds = await Promise.all(
      (query.sourceIds ?? []).map(async (source) =>
        source === LOCAL_SOURCE ? (await this.#roster.requireDefault(actor)).name : source,
      ),
    );
    const { sessions, nextCursor } = await listSessions(this.#fleet.db, actor, {
      ...query,
      sourceIds,
    });
    const data = sessions.flatMap(({ host, thread, features, staleSince }) => {
      try {
        rewriteThread(thread, { name: host, features });
      } catch (error) {
        if (error instanceof ForeignRef) return [];
        throw error;
      }
      const stale = staleSince && { drover: { reachable: false, lastSeenAt: staleSince } };
      return [{ ...(thread as JsonObject), ...stale }];
    });
    return { data, nextCursor };
  }

  #subscribe(call: Call, { host, id = '', params: given }: Addressed): Promise<void> {
    const { replaceSubscription, ...params } = given;
    return call.subscriptions.join({
      host: host.name,
      id,
      excluded: excludedContent(params),
      params,
      replace: replaceSubscription === true,
      onRead: (result, { handshake }) => {
        rewriteFromHost(result, { name: host.name, features: handshake.features });
        call.reply(result);
      },
    });
  }

  async #send(route: Route, call: Call, { host, id: knownId, params }: Addressed): Promise<void> {
    const { subscriptions } = call;
    const follow = async (id: string): Promise<void> => {
      if (subscriptions.has(formatRef(host.name, id))) return;
      await subscriptions.join({ host: host.name, id, excluded: 0 });
    };
    // Before the call, so that the client misses nothing of it. If this fails, so will the call.
    if (route.subscribes && knownId) await follow(knownId).catch(() => {});

    const bridge = await (await this.#links.toAttached(host)).bridge(route.lane);
    const result = await bridge.client.request(
      call.method,
      params,
      route.timeoutMs ?? CALL_TIMEOUT_MS,
    );
    const thread = isObject(result) ? result.thread : undefined;
    const id = localIdOf(thread) ?? knownId ?? '';
    const ref = formatRef(host.name, id);

    if (route.changesRow) await this.#recordSession(host, bridge, id, thread);
    if (route.changesRow || route.subscribes || call.method === 'thread/read') {
      // The hub has subscribed this bridge, but events reach clients only through feeds.
      bridge.client.call('thread/unsubscribe', { ref: formatRef(LOCAL_SOURCE, id) }, () => {});
    }
    const joinsLate = route.subscribes && !subscriptions.has(ref);
    if (route.subscribes) {
      this.#feeds.revive(ref);
      await follow(id).catch(() => {});
    }
    rewriteFromHost(result, { name: host.name, features: bridge.handshake.features });
    call.reply(result);
    if (joinsLate) subscriptions.resync(ref);
  }

  /** So that a list which follows the answer shows the change. The watcher makes up for a failure. */
  async #recordSession(
    host: RosterHost,
    { client }: Bridge,
    id: string,
    given: unknown,
  ): Promise<void> {
    const { db, wakeups, log } = this.#fleet;
    try {
      const params = { ref: formatRef(LOCAL_SOURCE, id), includeTurns: false };
      const thread = given ?? (await client.request<JsonObject>('thread/read', params)).thread;
      await saveSession(db, host, thread);
    } catch (error) {
      log.warn({ host: host.name, cause: explain(error) }, 'the session table is behind');
    }
    wakeups.publish(SessionTopic.touched(host.name), id);
  }
}

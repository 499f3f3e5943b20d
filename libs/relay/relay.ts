import { type Actor, hasScope, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import { READ_OUTPUT } from '#appwire/output';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { RelayedError } from '#appwire/raw-client';
import { formatRef } from '#appwire/refs';
import { type Parts, splice } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import { admitSession } from '#connections/admission';
import { callHub, forwardRequest, hubCallOf } from '#connections/forward';
import type { HostCache, CachedHost } from '#connections/host-cache';
import type { Links } from '#connections/links';
import type { SessionQuery } from '#directory/session-list';
import { SessionTopic } from '#directory/session-watch';
import { address, type Addressed, sessionOf, sourceHost } from './address.ts';
import { createdIdIn } from './audit-events.ts';
import { AuditLog } from './audit-log.ts';
import { AuditedCarrier } from './audited-carrier.ts';
import { auditHubCall } from './audited-hub-call.ts';
import type { Call } from './call.ts';
import { type Answer, Carrier } from './carrier.ts';
import type { RelayContext } from './context.ts';
import { listThreads, recordChange, recordDeletion } from './directory.ts';
import { ERASES_HISTORY, Erasure } from './erasure.ts';
import { explainFailure } from './failures.ts';
import { FanOut } from './fan-out.ts';
import type { Subscriber } from './feed.ts';
import { Feeds } from './feeds.ts';
import { SessionFiles } from './files.ts';
import { aimInterrupt } from './interrupts.ts';
import { maskedPageRead } from './output-masks.ts';
import { OverlayMasks } from './overlay-masks.ts';
import { errorFromHost, fromHost, toHost } from './rewrite.ts';
import type { Route, SessionRoute } from './routes.ts';
import { paramsShape, resultShape } from './shapes.ts';
import { subscribe, threadIdIn } from './subscribe.ts';
import { Subscriptions } from './subscriptions.ts';
import { UNKNOWN_ROUTE } from './unlisted-methods.ts';

/** Sessions were stopped by force or deleted, which a hub need not tell their subscribers. */
const ENDED_TOPIC = 'sessions ended';

const MAKES_SESSION = new Set(['thread/start', 'thread/fork']);

interface Ended {
  host: string;
  ids: string[];
  /** The hub now refuses these sessions to every connection that is already open. */
  barred: boolean;
}

/** Starts timing a call. The returned function ends that. */
export type StartTimer = (lane: string) => () => void;

export interface RelayOptions {
  startTimer: StartTimer;
  /** How long usage is kept. */
  usageDays: number;
}

/** Carries calls to hosts and their answers back. It records each call that changes something. */
export class Relay {
  readonly files: SessionFiles;
  readonly #context: RelayContext;
  readonly #hostCache: HostCache;
  readonly #links: Links;
  readonly #feeds: Feeds;
  readonly #carrier: Carrier;
  readonly #audit: AuditLog;
  readonly #audited: AuditedCarrier;
  readonly #erasure: Erasure;
  readonly #fanOut: FanOut;
  readonly #startTimer: StartTimer;

  constructor(
    context: RelayContext,
    hostCache: HostCache,
    links: Links,
    { startTimer, usageDays }: RelayOptions,
  ) {
    this.#startTimer = startTimer;
    this.#context = context;
    this.#hostCache = hostCache;
    this.#links = links;
    this.#feeds = new Feeds(hostCache, links, () => context.masker.current);
    this.#carrier = new Carrier(links);
    this.#audit = new AuditLog(context);
    this.#audited = new AuditedCarrier(this.#carrier, this.#audit);
    this.#erasure = new Erasure(context, links, this.#carrier, usageDays);
    this.#fanOut = new FanOut(hostCache, links);
    this.files = new SessionFiles(hostCache, this.#audited);
    context.wakeups.on(SessionTopic.live, (ref) => {
      for (const feed of this.#feeds.of(String(ref))) feed.refresh();
    });
    context.wakeups.on(ENDED_TOPIC, (payload) => {
      const { host, ids, barred } = payload as Ended;
      if (barred) links.current(host)?.retireCallBridges();
      for (const id of ids)
        for (const feed of this.#feeds.of(formatRef(host, id))) feed.interrupted();
    });
  }

  /** The caller closes them when the client leaves. */
  subscriptionsFor(subscriber: Subscriber): Subscriptions {
    return new Subscriptions(this.#feeds, subscriber);
  }

  /** Answers through `call.reply`, or throws. */
  async forward(route: Route, call: Call): Promise<void> {
    requireScope(call.actor, route.scope);
    const endTiming = route.lane && this.#startTimer(route.lane);
    try {
      await this.#route(route, call);
    } finally {
      endTiming?.();
    }
  }

  /** `evener/host/request`: a call about the hub of a named host. */
  forwardToHost(
    actor: Actor,
    request: { host: string; method: string; params: Parts },
  ): Promise<Buffer> {
    const { host, method } = request;
    const audited = { actor, host: host.trim(), method, call: hubCallOf(method) };
    return auditHubCall(this.#audit, audited, () =>
      forwardRequest({ hostCache: this.#hostCache, links: this.#links }, actor, request),
    );
  }

  /** Writes the events that still wait. The caller has stopped taking calls. */
  close(): Promise<void> {
    return this.#audit.close();
  }

  async #route(route: Route, call: Call): Promise<void> {
    const { actor, method, params } = call;
    if (route.to === 'all') return call.reply(await this.#fanOut.run(call, route.lane));
    if (route.to === 'default') {
      const host = await this.#hostCache.requireDefault(actor);
      const send = (): Promise<Buffer> =>
        callHub(this.#links, call, host, route, method, params.parts());
      const audited = { actor, host: host.name, method, call: route };
      return call.reply([await auditHubCall(this.#audit, audited, send)]);
    }
    if (route.to !== 'ref') {
      const next = "Call it on a host's own hub.";
      throw new DroverError('action_unavailable', `Drover does not answer ${method}.`, next);
    }

    const to = await address(this.#hostCache, actor, method, params);
    const carry = (): Promise<void> => this.#carry(route, call, to);
    return MAKES_SESSION.has(method) ? admitSession(this.#context, actor, to.host, carry) : carry();
  }

  async #carry(route: SessionRoute, call: Call, to: Addressed): Promise<void> {
    const { method, params } = call;
    try {
      if (method === 'thread/read') {
        const isSubscribing = params.get('subscribe') === true;
        if (isSubscribing && (await subscribe(this.#carrier, call, to))) return;
        if (isSubscribing) to.params = to.params.with({ subscribe: undefined });
        if (params.raw('replaceSubscription'))
          to.params = to.params.with({ replaceSubscription: undefined });
      }
      if (method === 'turn/interrupt') to.params = await aimInterrupt(this.#carrier, call, to);
      if (ERASES_HISTORY.has(method) && to.id)
        await this.#erasure.countUnread(call, to.host, to.id);
      await this.#send(route, call, to);
    } catch (error) {
      const { name } = to.host;
      if (!(error instanceof RelayedError)) throw explainFailure(error, name, route, params);
      const createdId = createdIdIn(error);
      if (createdId) this.#context.wakeups.publish(SessionTopic.touched(name), createdId);
      throw await inSlices(errorFromHost(error, name)).catch((cause: unknown) =>
        explainFailure(cause, name, route, params),
      );
    }
  }

  async unsubscribe({ actor, params, subscriptions }: Call): Promise<void> {
    const { source, id } = sessionOf(params);
    // No host is asked, so this works for one that is offline or gone.
    const host =
      source === LOCAL_SOURCE ? (await sourceHost(this.#hostCache, actor, source)).name : source;
    const byThread = params.get('ref') ? undefined : subscriptions?.refOfThread(host, id);
    subscriptions?.leave(byThread ?? formatRef(host, id));
  }

  list(actor: Actor, query: SessionQuery): Promise<Parts> {
    return listThreads(this.#context.db, this.#hostCache, actor, query);
  }

  async #send(
    route: SessionRoute,
    call: Call,
    { host, id: askedId, params: given }: Addressed,
  ): Promise<void> {
    const { actor, method, subscriptions } = call;
    const page = method === READ_OUTPUT && maskedPageRead(this.#context.masker.current, given);
    const asked = page ? page.params : given;
    const params = await inSlices(asked.splice(paramsShape(method), toHost(host.name)));
    const askedRef = formatRef(host.name, askedId ?? '');
    // Before a turn, so that the client misses nothing of it.
    const followsFirst =
      route.subscribes && route.wakes && (await this.#follow(call, host, askedId));
    const isAwake = this.#feeds.of(askedRef).some((feed) => feed.isLive);
    const lane = route.wakes && !isAwake ? 'slow' : route.lane;

    const answer = await this.#audited
      .send({ caller: call, host, id: askedId, lane, method, params }, { route, params: given })
      .catch((error: unknown) => {
        if (followsFirst) subscriptions?.leave(askedRef);
        throw error;
      });
    const origin = { name: host.name, features: answer.bridge.handshake.features };
    let masked = answer.result;
    if (page) masked = await inSlices(page.mask(masked));
    if (method === 'thread/read' || route === UNKNOWN_ROUTE) {
      masked = await inSlices(OverlayMasks.inRead(this.#context.masker.current, masked));
    }
    const result = await inSlices(splice(masked, resultShape(method), fromHost(origin)));
    const id = (route.rows === 'changes' && (await threadIdIn(answer.result))) || askedId;
    if (method === 'thread/clear' && id)
      await this.#erasure.revokeShares(actor, host.name, id, answer);
    await this.#afterwards(route, method, host, id, answer);

    const follows = followsFirst || (route.subscribes && (await this.#follow(call, host, id)));
    call.reply(result);
    // The client may have missed events: its feed was already running, or began after the session did.
    if (follows) subscriptions?.resync(formatRef(host.name, id ?? ''));
  }

  /** Subscribes a caller that did not ask for it, as a hub does. True if it was not following. */
  async #follow(caller: Call, host: CachedHost, id: string | undefined): Promise<boolean> {
    const { actor, subscriptions, sequence } = caller;
    if (id === undefined || !subscriptions || !hasScope(actor, 'read')) return false;
    if (subscriptions.feedOf(formatRef(host.name, id))) return false;
    // A failure to subscribe does not fail the call itself.
    return subscriptions.join({ caller, host: host.name, id, excluded: 0, sequence }).then(
      () => true,
      () => false,
    );
  }

  async #afterwards(
    route: SessionRoute,
    method: string,
    host: CachedHost,
    id: string | undefined,
    answer: Answer,
  ): Promise<void> {
    const { wakeups } = this.#context;
    const announceEnd = (ids: string[], barred: boolean): void =>
      wakeups.publish(ENDED_TOPIC, { host: host.name, ids, barred } satisfies Ended);
    if (route.rows === 'deletes')
      announceEnd(await recordDeletion(this.#context, host, id, answer), false);
    if (id === undefined) return;

    if (route.rows === 'changes') await recordChange(this.#context, host, id, answer);
    const isUnknown = route === UNKNOWN_ROUTE;
    if (route.rows === 'changes' || route.subscribes || method === 'thread/read' || isUnknown) {
      this.#carrier.unsubscribeSoon(answer.bridge, id);
    }
    if (method === 'evener/thread/forceStop') announceEnd([id], true);
    const ref = this.#feeds.realRef(formatRef(host.name, id));
    const wasAsleep = route.wakes && !this.#feeds.of(ref).some((feed) => feed.isLive);
    // The watcher hears nothing of a session that had exited, until its next list.
    if (wasAsleep || isUnknown) wakeups.publish(SessionTopic.touched(host.name), id);
    if (wasAsleep || method === 'thread/resume') wakeups.publish(SessionTopic.live, ref);
  }
}

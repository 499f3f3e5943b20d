import type { Actor } from '#api/actor';
import { NoReply } from '#appwire/errors';

/** A token or socket with more unanswered calls than this is a heavy user. */
const HEAVY_CALLS = 16;
/** A hub works on all that it is sent, so only a short line there keeps the others' calls quick. */
const HEAVY_AT_ONCE = 1;
/** How long a heavy user is held back after someone else has called. */
const SHARED_MS = 5_000;
const MAX_CALLS_PER_TOKEN = 1024;
const MAX_WAITING = 8192;

export interface Caller {
  readonly actor: Actor;
  /** Stands for the caller's socket. A token's calls without one count as one socket. */
  readonly subscriptions?: object;
  isExpelled?(): boolean;
}

/** Whose call it is, and how long it may wait in the queue. */
export interface Claim {
  readonly caller: Caller;
  readonly sessionId?: string;
  readonly waitMs: number;
}

export interface QueueLimits {
  /** Calls that may run, the overdue ones included. One token gets seven eighths of them. */
  readonly total: number;
  /** Calls that may run and not be overdue. */
  readonly atOnce: number;
  /** A session that answers nothing can take up no more places than this. */
  readonly perSession: number;
  readonly overdueMs: number;
}

/** One call's place. */
export interface Place {
  /** The call is going to the hub now, and is overdue if no answer comes soon. */
  sent(): void;
  release(): void;
}

/** The calls of the whole queue, of a token in it, of a socket of that token, or of a session. */
class Group {
  readonly members = new Map<unknown, Group>();
  calls = 0;
  running = 0;
  /** Running, and not overdue. */
  prompt = 0;
  #lastKey: unknown;
  #sharedUntil = 0;

  /** The group with the lowest `ticket` is served first. */
  constructor(
    public ticket = 0,
    readonly parent?: Group,
    readonly key?: unknown,
  ) {}

  join(key: unknown, ticket: number): Group {
    if (this.members.size > 0 && key !== this.#lastKey)
      this.#sharedUntil = performance.now() + SHARED_MS;
    this.#lastKey = key;
    const member = this.members.get(key) ?? new Group(ticket, this, key);
    this.members.set(key, member);
    member.calls += 1;
    return member;
  }

  leave(): void {
    if (--this.calls === 0) this.parent?.members.delete(this.key);
  }

  isHeldBack(now: number): boolean {
    const isHeavy = this.calls > HEAVY_CALLS && this.prompt >= HEAVY_AT_ONCE;
    return isHeavy && now < this.parent!.#sharedUntil;
  }
}

interface Waiter {
  readonly token: Group;
  readonly socket: Group;
  readonly session: Group;
  readonly admit: (place: Place) => void;
  readonly refuse: (error: NoReply) => void;
  deadline?: NodeJS.Timeout;
}

/**
 * Holds calls back until a hub has room for them, because a hub serves a connection first come,
 * first served and cannot tell Drover's callers apart. Tokens are served in rotation, as are a token's sockets.
 */
export class FairQueue {
  readonly #limits: QueueLimits;
  readonly #all = new Group();
  readonly #sessions = new Group();
  readonly #waiting = new Set<Waiter>();
  #tickets = 0;

  constructor(limits: QueueLimits) {
    this.#limits = limits;
  }

  /** Rejects with `NoReply` if there is no room to wait, or no place within `waitMs`. */
  enter({ caller: { actor, subscriptions }, sessionId, waitMs }: Claim): Promise<Place> {
    return new Promise((admit, refuse) => {
      const ticket = ++this.#tickets;
      const token = this.#all.join(actor.share?.id ?? actor.token?.rateKey ?? actor.name, ticket);
      const socket = token.join(subscriptions ?? actor.token?.id, ticket);
      const session = this.#sessions.join(sessionId ?? ticket, ticket);
      const waiter: Waiter = { token, socket, session, admit, refuse };
      const giveUp = (why: string): void =>
        this.#refuse(waiter, new NoReply('saturated', false, why));
      // Those who wait are held by limits of their own, so this call need not wait behind them.
      if (this.#mayRun(waiter, performance.now())) return this.#run(waiter);
      if (token.calls > MAX_CALLS_PER_TOKEN || this.#waiting.size >= MAX_WAITING)
        return giveUp(`${token.calls - 1} of this token's calls are waiting for it`);
      this.#waiting.add(waiter);
      waiter.deadline = setTimeout(giveUp, waitMs, `the call found no place in ${waitMs / 1000} s`);
    });
  }

  /** Fails the calls that wait. None of them has been sent. */
  clear(reason: string): void {
    for (const waiter of this.#waiting) this.#refuse(waiter, new NoReply('closed', false, reason));
  }

  #refuse(waiter: Waiter, error: NoReply): void {
    this.#waiting.delete(waiter);
    clearTimeout(waiter.deadline);
    for (const group of [waiter.token, waiter.socket, waiter.session]) group.leave();
    waiter.refuse(error);
  }

  #hasRoom(): boolean {
    return this.#all.running < this.#limits.total && this.#all.prompt < this.#limits.atOnce;
  }

  #mayRun({ token, socket, session }: Waiter, now: number): boolean {
    const { total, perSession } = this.#limits;
    if (!this.#hasRoom() || session.running >= perSession) return false;
    return token.running < (total * 7) / 8 && !token.isHeldBack(now) && !socket.isHeldBack(now);
  }

  #advance(): void {
    while (this.#waiting.size > 0 && this.#hasRoom()) {
      const now = performance.now();
      let next: Waiter | undefined;
      for (const waiter of this.#waiting) {
        if ((!next || isBefore(waiter, next)) && this.#mayRun(waiter, now)) next = waiter;
      }
      if (!next) return;
      this.#waiting.delete(next);
      clearTimeout(next.deadline);
      this.#run(next);
    }
  }

  #run({ token, socket, session, admit }: Waiter): void {
    const groups = [this.#all, token, socket, session];
    const count = (running: number, prompt: number): void => {
      token.ticket = socket.ticket = ++this.#tickets;
      for (const group of groups) {
        group.running += running;
        group.prompt += prompt;
      }
    };
    let isOverdue = false;
    let timer: NodeJS.Timeout | undefined;
    const markOverdue = (): void => {
      isOverdue = true;
      count(0, -1);
      this.#advance();
    };
    count(1, 1);
    admit({
      sent: () => void (timer = setTimeout(markOverdue, this.#limits.overdueMs)),
      release: () => {
        clearTimeout(timer);
        count(-1, isOverdue ? 0 : -1);
        for (const group of [token, socket, session]) group.leave();
        this.#advance();
      },
    });
  }
}

function isBefore(a: Waiter, b: Waiter): boolean {
  return a.token === b.token ? a.socket.ticket < b.socket.ticket : a.token.ticket < b.token.ticket;
}

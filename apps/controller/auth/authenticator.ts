import type { IncomingMessage } from 'node:http';
import { authenticateShare, beyondShare } from '#access/share-secrets';
import {
  authenticateSignIn,
  endSignIns,
  findSignIns,
  signedOut,
  startSignIn,
} from '#access/sign-ins';
import { authenticate } from '#access/tokens';
import { type Actor, limitKeyOf } from '#api/actor';
import { SHARE_PREFIX } from '#api/constants';
import { DroverError, hasCode } from '#api/error';
import { SHARE_PROTOCOL } from '#api/shares';
import type { Settings } from '#controller/settings';
import type { Db } from '#store/database';
import type { RateCounter } from '#store/rate-counter';
import type { CallLimiter } from './call-limiter.ts';
import { type Cookie, cookieName, droppedCookie, keptCookie, ownCookies } from './cookie.ts';
import { type Peer, peerReader } from './peer.ts';

export interface Admitted {
  actor: Actor;
  /** `Set-Cookie` values for the answer. */
  cookies: string[];
}

function tooMany(message: string, retryAfterSec: number): DroverError {
  const next = `Try again in ${retryAfterSec} s.`;
  return new DroverError('too_many_requests', message, next, { retryAfterSec });
}

function otherOrigin(): DroverError {
  return new DroverError(
    'forbidden',
    "The request does not come from Drover's own origin.",
    'Send a bearer token from outside a browser. Behind a proxy, set DROVER_PUBLIC_URL.',
  );
}

function bearerOf({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

function shareSecretOf(request: IncomingMessage): string | undefined {
  const [protocol, offered] = request.headers['sec-websocket-protocol']?.split(/ *, */) ?? [];
  if (protocol === SHARE_PROTOCOL) return offered ?? '';
  const bearer = bearerOf(request);
  return bearer?.startsWith(SHARE_PREFIX) ? bearer : undefined;
}

/** Whether a browser is opening a page. */
export function isVisit({ headers }: IncomingMessage): boolean {
  return headers.accept?.includes('text/html') ?? false;
}

function secretsOf(cookies: Cookie[]): string[] {
  return cookies.map(({ secret }) => secret);
}

/** Finds out who is calling, for `/v1`, `/rpc` and the file routes alike. */
export class Authenticator {
  readonly #db: Db;
  readonly #counter: RateCounter;
  readonly #calls: CallLimiter;
  readonly #limits: Settings['limits'];
  readonly #publicUrl: string | undefined;
  readonly #peerOf: (request: IncomingMessage) => Peer;

  constructor(db: Db, counter: RateCounter, calls: CallLimiter, settings: Settings) {
    this.#db = db;
    this.#counter = counter;
    this.#calls = calls;
    this.#limits = settings.limits;
    this.#publicUrl = settings.publicUrl?.replace(/\/+$/, '');
    this.#peerOf = peerReader(settings);
  }

  /** By the bearer token, or without that header by the cookie. */
  async admit(request: IncomingMessage): Promise<Admitted> {
    const peer = this.#peerOf(request);
    const bearer = bearerOf(request);
    if (bearer?.startsWith(SHARE_PREFIX)) throw beyondShare();
    if (bearer) return this.#logIn(peer, () => this.#bySecret(bearer));

    const held = ownCookies(request.headers.cookie);
    if (held.length === 0) {
      const next = 'Send "Authorization: Bearer <token>"; `drover token bootstrap` makes one.';
      throw new DroverError('unauthenticated', 'The request has no bearer token.', next);
    }
    if (request.method !== 'GET' && request.method !== 'HEAD') this.requireOwnOrigin(request);
    const secrets = secretsOf(held).join(' ');
    return this.#logIn(peer, () => this.#calls.run(secrets, () => this.#byCookie(held, peer)));
  }

  /**
   * Like `admit`, for the few routes that accept share links. A link's secret takes precedence over any cookie, and
   * never becomes one.
   */
  async admitShareToo(request: IncomingMessage): Promise<Admitted> {
    const secret = shareSecretOf(request);
    if (secret === undefined) return this.admit(request);
    return this.#logIn(this.#peerOf(request), () => this.#bySecret(secret, authenticateShare));
  }

  /** The start of a link for others: the public URL, or else the address that the caller used. */
  baseUrlFor(request: IncomingMessage): string {
    const { isSecure, host } = this.#peerOf(request);
    return this.#publicUrl ?? `${isSecure ? 'https' : 'http'}://${host}`;
  }

  async admitSocket(request: IncomingMessage): Promise<Actor> {
    if (!this.#peerOf(request).isSameOrigin) throw otherOrigin();
    return (await this.admitShareToo(request)).actor;
  }

  /** For a token in a URL. Its cookie takes the place of any that the browser had from Drover. */
  async signIn(request: IncomingMessage, token: string): Promise<string[]> {
    const peer = this.#peerOf(request);
    await this.#logIn(peer, () => this.#bySecret(token));
    const held = ownCookies(request.headers.cookie);
    const secret = await startSignIn(this.#db, token, secretsOf(held));
    const fresh = { name: cookieName(token), secret };
    const others = held.filter(({ name }) => name !== fresh.name);
    const dropped = others.map((other) => droppedCookie(other, peer.isSecure));
    return [keptCookie(fresh, peer.isSecure), ...dropped];
  }

  /** `Set-Cookie` values that renew Drover's cookies, for a page that checks no token. */
  renew(request: IncomingMessage): string[] {
    const { isSecure } = this.#peerOf(request);
    return ownCookies(request.headers.cookie).map((held) => keptCookie(held, isSecure));
  }

  /** Ends the browser's sign-ins, and returns `Set-Cookie` values that drop their cookies. */
  async signOut(request: IncomingMessage): Promise<string[]> {
    const { isSecure } = this.#peerOf(request);
    const held = ownCookies(request.headers.cookie);
    await endSignIns(this.#db, secretsOf(held));
    return held.map((cookie) => droppedCookie(cookie, isSecure));
  }

  requireOwnOrigin(request: IncomingMessage): void {
    if (!request.headers.origin || !this.#peerOf(request).isSameOrigin) throw otherOrigin();
  }

  /** Counts one request against the actor's rate limit. */
  async charge(actor: Actor): Promise<void> {
    const limit = this.#limits.requestsPerMinute;
    const waitSec = await this.#counter.waitFor(limitKeyOf(actor), limit);
    const who = actor.share ? 'This share link' : `Token "${actor.name}"`;
    if (waitSec) throw tooMany(`${who} is past ${limit} requests a minute.`, waitSec);
  }

  async #bySecret(secret: string, identify = authenticate): Promise<Admitted> {
    return { actor: await this.#calls.run(secret, () => identify(this.#db, secret)), cookies: [] };
  }

  async #byCookie(held: Cookie[], { isSecure }: Peer): Promise<Admitted> {
    let refusal: DroverError | undefined;
    for (const signIn of await findSignIns(this.#db, secretsOf(held))) {
      try {
        const actor = await authenticateSignIn(this.#db, signIn);
        const used = held.filter(({ secret }) => secret === signIn.secret);
        return { actor, cookies: used.map((cookie) => keptCookie(cookie, isSecure)) };
      } catch (error) {
        if (!hasCode(error, 'unauthenticated')) throw error;
        refusal ??= error;
      }
    }
    throw refusal ?? signedOut();
  }

  /** A valid token always passes, so that one bad client cannot lock out others at its address. */
  async #logIn(peer: Peer, identify: () => Promise<Admitted>): Promise<Admitted> {
    try {
      const admitted = await identify();
      await this.charge(admitted.actor);
      return admitted;
    } catch (error) {
      if (!hasCode(error, 'unauthenticated')) throw error;
      const limit = this.#limits.failedLoginsPerMinute;
      const waitSec = await this.#counter.waitFor(`login ${peer.network}`, limit);
      if (!waitSec) throw error;
      throw tooMany(`This address is past ${limit} failed logins a minute.`, waitSec);
    }
  }
}

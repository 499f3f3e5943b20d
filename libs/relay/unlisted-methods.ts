// Methods whose types the catalog lacks, because they are newer than it is.
import type { Members } from '#appwire/members';
import { isObject, LOCAL_SOURCE } from '#appwire/protocol';
import { isRefPart, parseRef, type Ref } from '#appwire/refs';
import { isHandleSource } from './rewrite.ts';
import { ROUTES, type Route, type SessionRoute } from './routes.ts';
import { hasKnownShape } from './shapes.ts';

const MAX_METHOD_CHARS = 200;
const METHOD_NAME = /^[\w.-]+(\/[\w.-]+)+$/;

/**
 * These act on a hub, and need other scopes or the host's gate. A hub ignores params that it does
 * not know, so a `ref` in such a call would not keep it to that session.
 */
const HUB_FAMILIES = new Set(
  `host hub update upgrade auth instance launch marketplace plugin settings mobile devicepairing
  navigation`.split(/\s+/),
);

/** Nothing is known of it, so it counts as a slow change that must not be sent twice. */
export const UNKNOWN_ROUTE: SessionRoute = {
  to: 'ref',
  scope: 'sessions:write',
  lane: 'slow',
  retrySafe: false,
};

/** Whether a method without a route goes to the host of the session that it names. */
export function mayPassOn(method: string): boolean {
  if (method.length > MAX_METHOD_CHARS || !METHOD_NAME.test(method)) return false;
  // A known method that has no route is a daemon's own, or for Drover alone to call.
  if (hasKnownShape(method)) return false;
  const family = method
    .toLowerCase()
    .replace(/^evener\//, '')
    .split('/')[0]!;
  return !HUB_FAMILIES.has(family);
}

/** By a ref at the top of the params, else by one in a member such as `job`, else by an id. */
export function guessSession(params: Members): Ref | undefined {
  const top = parseRef(params.get('ref')) ?? parseRef(params.get('sessionRef'));
  if (top) return top;
  for (const name of params.names()) {
    const member = params.get(name);
    const inner = isObject(member) ? parseRef(member.ref) : undefined;
    if (inner && !isHandleSource(inner.source)) return inner;
  }
  const id = params.get('threadId') || params.get('sessionId');
  return typeof id === 'string' && isRefPart(id) ? { source: LOCAL_SOURCE, id } : parseRef(id);
}

/** Undefined for a call that Drover does not serve. */
export function routeOf(method: string, params: Members): Route | undefined {
  const route = ROUTES.get(method);
  return route ?? (mayPassOn(method) && guessSession(params) ? UNKNOWN_ROUTE : undefined);
}

import { type Actor, canSee } from '#api/actor';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import type { Members } from '#appwire/members';
import { isObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, isRefPart, parseRef, type Ref } from '#appwire/refs';
import { notAttached, type HostCache, type CachedHost } from '#connections/host-cache';
import { MAX_ID_CHARS } from '#directory/session-table';
import { hasKnownShape } from './shapes.ts';
import { guessSession } from './unlisted-methods.ts';

export interface Addressed {
  host: CachedHost;
  /** The session's id on its host. A start, a project or a search of a directory has none. */
  id?: string;
  /** Without the members that only chose the host. */
  params: Members;
}

export function sourceHost(
  hostCache: HostCache,
  actor: Actor,
  source: string,
): Promise<CachedHost> {
  return source === LOCAL_SOURCE
    ? hostCache.requireDefault(actor)
    : hostCache.require(actor, source);
}

export function requireRef(text: unknown): Ref {
  const ref = parseRef(text);
  if (ref && ref.id.length <= MAX_ID_CHARS) return ref;
  throw invalidRequest(
    `A ref must look like <host>:<session id>, with an id of at most ${MAX_ID_CHARS} characters.`,
  );
}

/** The session that params name. A bare id, like the source `local`, means the default host. */
export function sessionOf(params: Members): Ref {
  const identity = params.get('identity');
  const ref = params.get('ref') || (isObject(identity) && identity.ref);
  if (ref) return requireRef(ref);
  const id = params.get('threadId') || params.get('sessionId');
  if (typeof id !== 'string') throw invalidRequest('This call needs a ref or a threadId.');
  return requireRef(isRefPart(id) ? `${LOCAL_SOURCE}:${id}` : id);
}

async function addressSession(
  hostCache: HostCache,
  actor: Actor,
  method: string,
  given: Members,
): Promise<Addressed> {
  const guessed = hasKnownShape(method) ? undefined : guessSession(given);
  const { source, id } = guessed
    ? requireRef(formatRef(guessed.source, guessed.id))
    : sessionOf(given);
  const host = await sourceHost(hostCache, actor, source);
  // A ref may stand in for a bare id, but the host knows only the id.
  const qualified = ['threadId', 'sessionId'].filter(
    (name) => given.get(name) === `${source}:${id}`,
  );
  const bare = Object.fromEntries(qualified.map((name) => [name, id]));
  return { host, id, params: qualified.length > 0 ? given.with(bare) : given };
}

function sourceOf(params: Members): string {
  const source = params.raw('source') ? params.get('source') : null;
  if (source === null || typeof source === 'string') return source?.trim() ?? '';
  throw invalidRequest('source must be a host name.');
}

/** Finds the host by `source`, else by a `harness` that names one, which is Evener's older way. */
async function addressStart(
  hostCache: HostCache,
  actor: Actor,
  given: Members,
): Promise<Addressed> {
  let name = sourceOf(given);
  let params = given.with({ source: undefined });
  const harness = params.get('harness');
  if (typeof harness === 'string' && harness !== 'evener' && (!name || name === harness)) {
    if (!hostCache.get(harness)) await hostCache.refreshIfPossible();
    const named = hostCache.get(harness);
    // A host that the actor cannot see must not be revealed, or hide a harness of the same name.
    if (named && canSee(actor, named.labels))
      [name, params] = [harness, params.with({ harness: 'evener' })];
  }
  try {
    const host = await sourceHost(hostCache, actor, name || LOCAL_SOURCE);
    if (host.intent !== 'attached') throw notAttached(host);
    return { host, params };
  } catch (error) {
    if (!hasCode(error, 'host_not_found')) throw error;
    throw new DroverError('action_unavailable', error.message, error.next);
  }
}

export async function address(
  hostCache: HostCache,
  actor: Actor,
  method: string,
  params: Members,
): Promise<Addressed> {
  if (method === 'thread/start') return addressStart(hostCache, actor, params);
  // Without a session, it searches a directory of the default host.
  if (method === 'evener/files/search' && !params.get('ref'))
    return { host: await hostCache.requireDefault(actor), params };
  if (method !== 'evener/project/delete') return addressSession(hostCache, actor, method, params);
  const host = await sourceHost(hostCache, actor, sourceOf(params) || LOCAL_SOURCE);
  return { host, params: params.with({ source: undefined }) };
}

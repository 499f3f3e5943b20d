import type { Actor } from '#api/actor';
import { DroverError, hasCode, invalidRequest } from '#api/error';
import { type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, isRefPart, parseRef } from '#appwire/refs';
import { notAttached, type Roster, type RosterHost } from '#fleet/roster';

export interface Addressed {
  host: RosterHost;
  /** The session's id on its host. A start has none yet. */
  id?: string;
  /** As the host must see them. */
  params: JsonObject;
}

function sourceHost(roster: Roster, actor: Actor, source: string): Promise<RosterHost> {
  return source === LOCAL_SOURCE ? roster.requireDefault(actor) : roster.require(actor, source);
}

/** Finds the host by `ref`. A bare id, like the source `local`, means the default host. */
export async function addressSession(
  roster: Roster,
  actor: Actor,
  params: JsonObject,
): Promise<Addressed> {
  if (params.ref) {
    const ref = parseRef(params.ref);
    if (!ref) throw invalidRequest('ref must look like <host>:<session id>.');
    const host = await sourceHost(roster, actor, ref.source);
    return { host, id: ref.id, params: { ...params, ref: formatRef(LOCAL_SOURCE, ref.id) } };
  }
  const id = params.threadId || params.sessionId;
  if (typeof id !== 'string' || !isRefPart(id))
    throw invalidRequest('This call needs a ref or a threadId.');
  return { host: await roster.requireDefault(actor), id, params };
}

/** Finds the host by `source`, else by a `harness` that names one, which is Evener's older way. */
export async function addressStart(
  roster: Roster,
  actor: Actor,
  given: JsonObject,
): Promise<Addressed> {
  const { source = '', ...params } = given;
  if (source !== null && typeof source !== 'string')
    throw invalidRequest('source must be a host name.');
  let name = source?.trim();
  const { harness } = params;
  if (typeof harness === 'string' && harness !== 'evener' && (!name || name === harness)) {
    if (!roster.get(harness)) await roster.refresh();
    if (roster.get(harness)) [name, params.harness] = [harness, 'evener'];
  }
  try {
    const host = await sourceHost(roster, actor, name || LOCAL_SOURCE);
    if (host.intent !== 'attached') throw notAttached(host);
    return { host, params };
  } catch (error) {
    if (!hasCode(error, 'host_not_found')) throw error;
    throw new DroverError('action_unavailable', error.message, error.next);
  }
}

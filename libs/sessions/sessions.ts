import { randomUUID } from 'node:crypto';
import { type Actor, requireScope } from '#api/actor';
import { DroverError, hasCode, outcomeUnknown } from '#api/error';
import { MAX_PAGE } from '#api/pages';
import type { SessionHistory, SessionList, SessionListQuery, TurnReceipt } from '#api/sessions';
import { formatRef } from '#appwire/refs';
import type { MutationReceipt, Thread, ThreadReadResult, Turn, TurnsPage } from '#appwire/threads';
import { mutationOn, readThread, runningTurnOf } from '#client/session-calls';
import type { HostCache } from '#connections/host-cache';
import type { Links } from '#connections/links';
import { listSessions } from '#directory/session-list';
import { findOwner } from '#directory/session-owners';
import { requireRef, sourceHost } from '#relay/address';
import type { Relay } from '#relay/relay';
import type { Db } from '#store/database';
import { InnerRpc } from './inner-rpc.ts';
import { blameHost, sessionView, turnViews } from './views.ts';

export interface SessionServices {
  readonly db: Db;
  hostCache: HostCache;
  links: Links;
  relay: Relay;
}

/** Adds the `read` scope for a write's own first read, whose result the caller never sees. */
export function asReader(actor: Actor): Actor {
  return { ...actor, scopes: ['read'] };
}

/** The session that `given` names, under its host's real name. */
export async function locate(
  { hostCache }: SessionServices,
  actor: Actor,
  given: string,
): Promise<{ host: string; ref: string }> {
  const { source, id } = requireRef(given);
  const { name } = await sourceHost(hostCache, actor, source);
  return { host: name, ref: formatRef(name, id) };
}

export async function pageSessions(
  { db }: SessionServices,
  actor: Actor,
  { host, status, search, limit = MAX_PAGE, cursor }: SessionListQuery,
): Promise<SessionList> {
  const { sessions, nextCursor } = await listSessions(db, actor, {
    sourceIds: host === undefined ? [] : [host],
    statuses: status?.split(',').flatMap((word) => word.trim() || []),
    searchTerm: search,
    limit,
    cursor,
  });
  const views = sessions.map(({ host: name, id, thread, staleSince, state, owner }) => ({
    ...sessionView(thread as Thread),
    ...state,
    owner,
    ref: formatRef(name, id),
    host: name,
    lastSeenAt: staleSince,
  }));
  return { sessions: views, nextCursor };
}

/** The session and its newest page of history, or the page before `cursor`. */
export function readSession(
  { db, relay }: SessionServices,
  actor: Actor,
  ref: string,
  cursor: string | undefined,
): Promise<SessionHistory> {
  const rpc = new InnerRpc(relay, actor);
  const read = async (): Promise<SessionHistory> => {
    const params = { ref, includeTurns: !cursor };
    const { thread, overlay, olderCursor } = await rpc.call<ThreadReadResult>(
      'thread/read',
      params,
    );
    const { data, nextCursor } = cursor
      ? await rpc.call<TurnsPage>('thread/turns/list', { ref, cursor })
      : { data: thread.turns, nextCursor: olderCursor };
    const view = sessionView(thread);
    const turns = await turnViews(rpc, data ?? [], overlay ?? [], view);
    const owner = await findOwner(db, view.host, view.ref.slice(view.host.length + 1));
    return { ...view, owner, turns, nextCursor: nextCursor || undefined };
  };
  return read().catch(blameHost);
}

export interface Mutation {
  ref: string;
  /** The host applies a mutation once for each id. */
  mutationId?: string;
  /** Makes a retry use the instance and the turn that its first attempt saw. */
  pin?: (seen: string) => Promise<string>;
  /** The same by `mutationId`, for a hub that forgets those ids when a session is cleared. */
  pinById?: (ref: string, seen: string) => Promise<string>;
}

/** What a mutation is meant for. */
interface Aim {
  expectedInstanceId: string | undefined;
  expectedTurnId?: string;
}

async function aimOf(thread: Thread, { pin, pinById }: Mutation, turnId?: string): Promise<Aim> {
  const { instanceId, ref } = thread.evener;
  if (!instanceId) return { expectedInstanceId: instanceId, expectedTurnId: turnId };
  let seen = turnId === undefined ? instanceId : `${instanceId}\n${turnId}`;
  if (pinById && !thread.drover?.capabilities?.lastingMutationIds) seen = await pinById(ref, seen);
  const [expectedInstanceId, expectedTurnId = turnId] = ((await pin?.(seen)) ?? seen).split('\n');
  return { expectedInstanceId, expectedTurnId };
}

function clearedMeanwhile(ref: string): DroverError {
  return outcomeUnknown(
    `${ref} was cleared after an earlier attempt, which may have taken effect.`,
    'Check whether it did. To send it again, use a new key or mutationId.',
  );
}

async function mutate(
  { relay }: SessionServices,
  actor: Actor,
  method: string,
  mutation: Mutation & { turnId?: string },
  fields: object,
): Promise<TurnReceipt> {
  const { ref, mutationId = randomUUID() } = mutation;
  requireScope(actor, 'sessions:write');
  let wasCleared = false;
  try {
    const thread = await readThread(new InnerRpc(relay, asReader(actor)), ref);
    const turnId =
      method === 'turn/interrupt' ? (mutation.turnId ?? runningTurnOf(thread)) : undefined;
    const aim = await aimOf(thread, mutation, turnId);
    wasCleared = aim.expectedInstanceId !== thread.evener.instanceId;
    const params = { ...mutationOn(thread), ...aim, clientMutationId: mutationId, ...fields };
    const { turn, receipt } = await new InnerRpc(relay, actor).call<{
      turn?: Turn;
      receipt?: MutationReceipt;
    }>(method, params);
    return { ref: thread.evener.ref, turnId: turn?.id ?? receipt?.turnId };
  } catch (error) {
    if (wasCleared && hasCode(error, 'conflict')) throw clearedMeanwhile(ref);
    if (!hasCode(error, 'outcome_unknown')) blameHost(error);
    const next = 'Send it again with the same Idempotency-Key or mutationId; it will apply once.';
    throw new DroverError(error.code, error.message, next, { ...error.data, mutationId });
  }
}

export function sendTurn(
  services: SessionServices,
  actor: Actor,
  { text, ...mutation }: Mutation & { text: string },
): Promise<TurnReceipt> {
  return mutate(services, actor, 'turn/start', mutation, { input: [{ type: 'text', text }] });
}

export function interruptTurn(
  services: SessionServices,
  actor: Actor,
  mutation: Mutation & { turnId?: string },
): Promise<TurnReceipt> {
  return mutate(services, actor, 'turn/interrupt', mutation, {});
}

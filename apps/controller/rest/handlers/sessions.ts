import type { FastifyReply, FastifyRequest } from 'fastify';
import { DroverError } from '#api/error';
import type { SESSION_ROUTES } from '#api/routes/sessions';
import type { Api } from '#controller/rest/api';
import type { Handlers } from '#controller/rest/serve';
import { sendEvents, type ServerEvent, whileAllowed } from '#controller/rest/streams';
import type { Services } from '#controller/services';
import { countSessions, listInbox } from '#navigation/inbox';
import { answerApproval, listApprovals, readApproval } from '#sessions/approvals';
import { deleteSession } from '#sessions/delete';
import { awaitTurn, follow, type Following, type Placed } from '#sessions/follow';
import { MIN_PREFIX, resolveSession } from '#sessions/names';
import { MAX_ANSWER_OUTPUT_BYTES } from '#sessions/output-tails';
import { placeSession } from '#sessions/placement';
import {
  interruptTurn,
  locate,
  type Mutation,
  pageSessions,
  readSession,
  sendTurn,
} from '#sessions/sessions';
import { awaitIdle } from '#sessions/wait';

async function* asServerEvents(events: AsyncIterable<Placed>): AsyncGenerator<ServerEvent> {
  for await (const { event, position } of events)
    yield { id: position, event: event.type, data: JSON.stringify(event) };
}

/** Runs `use` until the client disconnects or loses its access. */
async function whileFollowing<Result>(
  services: Services,
  reply: FastifyReply,
  given: string,
  use: (following: Following) => Promise<Result>,
): Promise<Result> {
  const { actor } = reply.request;
  const { host, ref } = await locate(services, actor, given);
  const signal = whileAllowed(services, reply, host);
  return use({ relay: services.relay, actor, ref, signal }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
    const left = new DroverError('cancelled', 'The caller left.', 'Ask again.');
    throw signal.reason instanceof DroverError ? signal.reason : left;
  });
}

function stream(
  services: Services,
  reply: FastifyReply,
  ref: string,
  turnId?: string,
): Promise<void> {
  return whileFollowing(services, reply, ref, async (following) => {
    const lastId = reply.request.headers['last-event-id']?.toString();
    const events = await follow(following, turnId, lastId);
    // A browser's EventSource reconnects after every end, until it gets 204.
    if (events) await sendEvents(reply, following.signal, asServerEvents(events));
    else await reply.code(204).send();
  });
}

/** What makes a repeated request apply once: its `mutationId`, or else its `Idempotency-Key`. */
function retryOf(
  { idempotency }: Services,
  { actor, retryId, pin }: FastifyRequest,
  mutationId: string | undefined,
): Omit<Mutation, 'ref'> {
  const tokenId = actor.token?.id;
  if (mutationId === undefined || !tokenId) return { mutationId: mutationId ?? retryId, pin };
  const pinById = (ref: string, seen: string): Promise<string> =>
    idempotency.pinByName(tokenId, `${ref} ${mutationId}`, seen);
  return { mutationId, pin, pinById };
}

/** Lets every route that names a session take its name, or the start of its id. */
export function resolveSessionNames(api: Api, services: Services): void {
  api.addHook('preHandler', async ({ actor, method, params, routeOptions }) => {
    if (!routeOptions.url?.startsWith('/v1/sessions/:ref')) return;
    const named = params as { ref: string };
    const minPrefix = method === 'DELETE' ? MIN_PREFIX.toDelete : MIN_PREFIX.usual;
    named.ref = await resolveSession(services, actor, named.ref, minPrefix);
  });
}

export function sessionHandlers(services: Services): Handlers<typeof SESSION_ROUTES> {
  const { relay } = services;
  const { db } = services;
  return {
    'GET /v1/sessions': ({ actor, query }) => pageSessions(services, actor, query),
    'POST /v1/sessions': ({ actor, body, pin }) => placeSession(services, actor, body, pin),
    'GET /v1/sessions/{ref}': ({ actor, params, query }) =>
      readSession(services, actor, params.ref, query.cursor),
    'DELETE /v1/sessions/{ref}': ({ actor, params, query }) =>
      deleteSession(services, actor, params.ref, query.force ?? false),
    'GET /v1/sessions/{ref}/resolve': ({ params }) => params,
    'GET /v1/sessions/{ref}/wait': ({ params, query: { waitSec = 0 } }, reply) =>
      whileFollowing(services, reply, params.ref, (following) =>
        awaitIdle(following, waitSec * 1000),
      ),
    'POST /v1/sessions/{ref}/turns': ({ actor, params, body }, reply) => {
      const turn = { ...params, ...body, ...retryOf(services, reply.request, body.mutationId) };
      return sendTurn(services, actor, turn);
    },
    'POST /v1/sessions/{ref}/interrupt': ({ actor, params, body }, { request }) =>
      interruptTurn(services, actor, {
        ...params,
        ...body,
        ...retryOf(services, request, body.mutationId),
      }),
    'GET /v1/sessions/{ref}/turns/{turnId}': ({ params, query: { waitSec = 0 } }, reply) =>
      whileFollowing(services, reply, params.ref, (following) =>
        awaitTurn(following, params.turnId, waitSec * 1000, MAX_ANSWER_OUTPUT_BYTES),
      ),
    'GET /v1/sessions/{ref}/turns/{turnId}/events': ({ params }, reply) =>
      stream(services, reply, params.ref, params.turnId),
    'GET /v1/sessions/{ref}/events': ({ params }, reply) => stream(services, reply, params.ref),
    'GET /v1/sessions/{ref}/approvals': ({ actor, params }) =>
      listApprovals(relay, actor, params.ref),
    'GET /v1/sessions/{ref}/approvals/{escalationId}': ({ actor, params }) =>
      readApproval(relay, actor, params),
    'POST /v1/sessions/{ref}/approvals/{escalationId}': ({ actor, params, body }) =>
      answerApproval(relay, actor, { ...params, ...body }),
    'GET /v1/inbox': ({ actor, query }) => listInbox(db, actor, query),
    'GET /v1/session-counts': ({ actor }) => countSessions(db, actor),
  };
}

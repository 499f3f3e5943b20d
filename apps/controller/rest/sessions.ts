import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { DroverError } from '#api/error';
import {
  DeletedSession,
  DeleteSessionQuery,
  HistoryQuery,
  InterruptBody,
  ResolvedSession,
  SendBody,
  SessionHistory,
  SessionList,
  SessionListQuery,
  SessionParams,
  SessionWait,
  StartedSession,
  StartSessionBody,
  TurnParams,
  TurnQuery,
  TurnReceipt,
  TurnView,
} from '#api/sessions';
import type { Services } from '#controller/services';
import { deleteSession } from '#sessions/delete';
import { awaitTurn, follow, type Following, type Placed } from '#sessions/follow';
import { resolveSession } from '#sessions/names';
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
import { type Api, described, REPEATABLE } from './api.ts';
import { approvalRoutes } from './approvals.ts';
import { sendEvents, type ServerEvent, whileAllowed } from './streams.ts';

const EXAMPLE = 'event: output\ndata: {"type":"output","turnId":"turn_m1","text":"ok\\n"}\n\n';
const STREAM = {
  description: 'Server-sent events. `Last-Event-ID` resumes them, on any replica.',
  content: { 'text/event-stream': { schema: Type.String({ examples: [EXAMPLE] }) } },
};

async function* asServerEvents(events: AsyncIterable<Placed>): AsyncGenerator<ServerEvent> {
  for await (const { event, position } of events)
    yield { id: position, event: event.type, data: JSON.stringify(event) };
}

/** Runs `use` for as long as the caller stays, and may. */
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
  api.addHook('preHandler', async ({ actor, params, routeOptions }) => {
    if (!routeOptions.url?.startsWith('/v1/sessions/:ref')) return;
    const named = params as { ref: string };
    named.ref = await resolveSession(services, actor, named.ref);
  });
}

export function sessionRoutes(api: Api, services: Services): void {
  approvalRoutes(api, services);

  api.get(
    '/sessions',
    {
      schema: {
        ...described('listSessions', 'List sessions, most recently active first', 'read'),
        querystring: SessionListQuery,
        response: { 200: SessionList },
      },
    },
    ({ actor, query }) => pageSessions(services, actor, query),
  );

  api.post(
    '/sessions',
    {
      // A retry then learns which host the first attempt chose.
      config: {
        retry: { repeatable: ({ body }) => (body as StartSessionBody).selector !== undefined },
      },
      schema: {
        ...described('startSession', 'Start a session, and perhaps a turn', 'sessions:write'),
        body: StartSessionBody,
        response: { 201: StartedSession },
      },
    },
    async ({ actor, body, pin }, reply) =>
      reply.code(201).send(await placeSession(services, actor, body, pin)),
  );

  api.get(
    '/sessions/:ref',
    {
      schema: {
        ...described('getSession', 'Show a session and a page of its history', 'read'),
        params: SessionParams,
        querystring: HistoryQuery,
        response: { 200: SessionHistory },
      },
    },
    ({ actor, params, query }) => readSession(services, actor, params.ref, query.cursor),
  );

  api.delete(
    '/sessions/:ref',
    {
      schema: {
        ...described('deleteSession', 'Stop a session and delete its history', 'sessions:write'),
        params: SessionParams,
        querystring: DeleteSessionQuery,
        response: { 200: DeletedSession },
      },
    },
    ({ actor, params, query }) => deleteSession(services, actor, params.ref, query.force ?? false),
  );

  api.get(
    '/sessions/:ref/resolve',
    {
      schema: {
        ...described('resolveSession', 'Give the ref that a name or a prefix stands for', 'read'),
        params: SessionParams,
        response: { 200: ResolvedSession },
      },
    },
    ({ params }) => params,
  );

  api.get(
    '/sessions/:ref/wait',
    {
      schema: {
        ...described('waitForSession', 'Wait until a session has no turn to run', 'read'),
        params: SessionParams,
        querystring: TurnQuery,
        response: { 200: SessionWait },
      },
    },
    ({ params, query: { waitSec = 0 } }, reply) =>
      whileFollowing(services, reply, params.ref, (following) =>
        awaitIdle(following, waitSec * 1000),
      ),
  );

  api.post(
    '/sessions/:ref/turns',
    {
      config: REPEATABLE,
      schema: {
        ...described('sendTurn', 'Start a turn', 'sessions:write'),
        params: SessionParams,
        body: SendBody,
        response: { 202: TurnReceipt },
      },
    },
    async ({ actor, params, body }, reply) => {
      const turn = { ...params, ...body, ...retryOf(services, reply.request, body.mutationId) };
      return reply.code(202).send(await sendTurn(services, actor, turn));
    },
  );

  api.post(
    '/sessions/:ref/interrupt',
    {
      config: REPEATABLE,
      schema: {
        ...described('interruptTurn', 'End the running turn', 'sessions:write'),
        params: SessionParams,
        body: InterruptBody,
        response: { 200: TurnReceipt },
      },
    },
    ({ actor, params, body }, { request }) =>
      interruptTurn(services, actor, {
        ...params,
        ...body,
        ...retryOf(services, request, body.mutationId),
      }),
  );

  api.get(
    '/sessions/:ref/turns/:turnId',
    {
      schema: {
        ...described('getTurn', 'Show a turn, or wait for it to end', 'read'),
        params: TurnParams,
        querystring: TurnQuery,
        response: { 200: TurnView },
      },
    },
    ({ params, query: { waitSec = 0 } }, reply) =>
      whileFollowing(services, reply, params.ref, (following) =>
        awaitTurn(following, params.turnId, waitSec * 1000, MAX_ANSWER_OUTPUT_BYTES),
      ),
  );

  api.get(
    '/sessions/:ref/turns/:turnId/events',
    {
      exposeHeadRoute: false,
      schema: {
        ...described('streamTurn', 'Stream a turn from its start to its end', 'read'),
        params: TurnParams,
        response: { 200: STREAM, 204: Type.Null({ description: 'The reader has all of it' }) },
      },
    },
    ({ params }, reply) => stream(services, reply, params.ref, params.turnId),
  );

  api.get(
    '/sessions/:ref/events',
    {
      exposeHeadRoute: false,
      schema: {
        ...described('streamSession', "Stream a session's recent and future turns", 'read'),
        params: SessionParams,
        response: { 200: STREAM },
      },
    },
    ({ params }, reply) => stream(services, reply, params.ref),
  );
}

// Joins the route table of libs/api to its handlers.
import type { FastifyReply, FastifyRequest, RouteHandlerMethod } from 'fastify';
import { ROUTES, type Routes } from '#api/routes/index';
import type { IdempotencyRule, PartOf, RouteSpec } from '#api/routes/route';
import type { Api } from './api.ts';

type Request<Spec> = FastifyRequest<{
  Params: PartOf<Spec, 'params'>;
  Querystring: PartOf<Spec, 'query'>;
  Body: PartOf<Spec, 'body'>;
}>;

/** A handler that has a choice of statuses or media types may send its reply itself. */
type Result<Spec> =
  | PartOf<Spec, 'reply', void>
  | (Spec extends { textReplies: object } ? string | void : never)
  | (Spec extends { textReplies: object } | { otherStatuses: object } ? FastifyReply : never);

export type Handler<Spec> = (
  request: Request<Spec>,
  reply: FastifyReply,
) => Result<Spec> | Promise<Result<Spec>>;

/** For a route that reads its own body. */
interface ParsingHandler<Spec> {
  /** Is given a scope that holds only this route. */
  addParser: (scope: Api) => void;
  idempotency?: IdempotencyRule<FastifyRequest>;
  handle: (request: Request<Spec>, reply: FastifyReply) => Promise<Result<Spec> | FastifyReply>;
}

/** One handler for each route of a table. */
export type Handlers<Table> = {
  [Route in keyof Table]: Handler<Table[Route]> | ParsingHandler<Table[Route]>;
};

function addRoute(
  app: Api,
  route: keyof Routes,
  handle: RouteHandlerMethod,
  idempotency?: IdempotencyRule<FastifyRequest>,
): void {
  const spec: RouteSpec = ROUTES[route];
  const { params, query, body, status = 200 } = spec;
  const [method, path] = route.split(' ') as [string, string];
  app.route({
    method,
    url: path.replace(/\{(\w+)\}/g, ':$1'),
    bodyLimit: spec.bodyLimit,
    exposeHeadRoute: !spec.refusesHead,
    config: { access: spec, idempotency: idempotency ?? spec },
    schema: { ...(params && { params }), ...(query && { query }), ...(body && { body }) },
    handler: (request, reply) => handle.call(app, request, reply.code(status)),
  });
}

export function serveRoutes(app: Api, handlers: Partial<Handlers<Routes>>): void {
  for (const route of Object.keys(handlers) as (keyof Routes)[]) {
    const handler = handlers[route] as RouteHandlerMethod | ParsingHandler<RouteSpec>;
    if (typeof handler === 'function') {
      addRoute(app, route, handler);
      continue;
    }
    void app.register(async (scope: Api) => {
      handler.addParser(scope);
      addRoute(scope, route, handler.handle as RouteHandlerMethod, handler.idempotency);
    });
  }
}

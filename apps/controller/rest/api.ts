import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { Actor } from '#api/actor';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every `/v1` request before its body is read. */
    actor: Actor;
  }
}

export type Api = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  TypeBoxTypeProvider
>;

/** What `/openapi.json` calls a route. */
export function described(
  operationId: string,
  summary: string,
): { operationId: string; summary: string } {
  return { operationId, summary };
}

import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { Pin } from '#access/idempotency';
import type { Actor } from '#api/actor';
import type { Access, IdempotencyRule } from '#api/routes/route';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every `/v1` request before its body is read. */
    actor: Actor;
    /** A UUID that every attempt with one `Idempotency-Key` shares. Undefined without a key. */
    retryId: string | undefined;
    /** Gives every attempt with that key the value that the first one chose. */
    pin: Pin | undefined;
    /** Lets the caller's next call start. */
    releaseCall: (() => void) | undefined;
  }
  interface FastifyContextConfig {
    access?: Access;
    idempotency?: IdempotencyRule<FastifyRequest>;
  }
}

export type Api = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  TypeBoxTypeProvider
>;

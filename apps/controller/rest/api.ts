import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import type {
  FastifyBaseLogger,
  FastifyInstance,
  FastifyRequest,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { Pin } from '#access/idempotency';
import type { Actor, Scope } from '#api/actor';

/** What a write needs beyond the default to honour `Idempotency-Key`. */
export interface RetryRule {
  /**
   * Whether it may run again when the first attempt's outcome was lost. The default is yes for PUT
   * and DELETE. A route that says so passes `request.retryId` to whatever must not happen twice.
   */
  repeatable?: boolean | ((request: FastifyRequest) => boolean);
  /** The answer's fields that a replay leaves out. */
  secrets?: readonly string[] | ((request: FastifyRequest) => readonly string[]);
  /** True for a request that changes nothing, and so has no answer worth keeping. */
  isRead?: (request: FastifyRequest) => boolean;
  /** For an upload: the answer's field that holds the content's SHA-256. */
  digestField?: string;
}

export const REPEATABLE = { retry: { repeatable: true } } as const;

/** Such a route is also given actors that have a `share` and no scope. See `readerOf`. */
export const OPEN_TO_SHARES = { admitsShares: true } as const;

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every `/v1` request before its body is read. */
    actor: Actor;
    /** A UUID that every attempt with one `Idempotency-Key` shares. Undefined without a key. */
    retryId: string | undefined;
    /** Gives every attempt with that key the value that the first one chose. */
    pin: Pin | undefined;
  }
  interface FastifySchema {
    'x-scope'?: Scope | 'any';
    'x-whole-fleet'?: boolean;
  }
  interface FastifyContextConfig {
    retry?: RetryRule;
    admitsShares?: true;
  }
}

export type Api = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  TypeBoxTypeProvider
>;

interface Described {
  operationId: string;
  summary: string;
  'x-scope'?: Scope | 'any';
  'x-whole-fleet'?: boolean;
}

/**
 * What `/openapi.json` calls a route, and the least that its caller needs. Every `/v1` route has a
 * scope; `any` admits every token. `whole fleet` refuses a token that has a selector.
 */
export function described(
  operationId: string,
  summary: string,
  scope?: Scope | 'any',
  reach?: 'whole fleet',
): Described {
  return { operationId, summary, 'x-scope': scope, ...(reach && { 'x-whole-fleet': true }) };
}

import type { Static, TObject, TSchema } from 'typebox';
import type { Scope } from '#api/actor';

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

/** Who may call a route. */
export interface Access {
  /** The least that a caller needs. `any` admits every token. Without a scope, no token is needed. */
  scope?: Scope | 'any';
  /** Refuses a token that has a selector. */
  wholeFleet?: true;
  /** Also admits the holder of a share link, who has no scope. See `readerOf`. */
  admitsShares?: true;
}

/** How a write honours `Idempotency-Key`. A function decides for each request. */
export interface IdempotencyRule<Request = { body: unknown }> {
  /**
   * Whether it may run again when the first attempt's outcome was lost. The default is yes for PUT
   * and DELETE. A handler of such a route passes `retryId` to whatever must not happen twice.
   */
  repeatable?: boolean | ((request: Request) => boolean);
  /** The reply's fields that a replay leaves out. */
  secrets?: readonly string[] | ((request: Request) => readonly string[]);
  /** True for a request that changes nothing, and so has no reply worth keeping. */
  isRead?: boolean | ((request: Request) => boolean);
  /** Marks a route whose body is a file, and names the reply's field that holds its SHA-256. */
  digestField?: string;
}

/** One call of a route, as `/openapi.json` shows it. A test checks each part against its schema. */
export interface Example {
  /** A value for each parameter in the path, and for each that the query requires. */
  params?: Record<string, string>;
  body?: object;
  reply?: object;
  /** For a status whose reply differs from `reply`. */
  replyByStatus?: Record<number, object>;
}

export interface RouteSpec extends Access, IdempotencyRule {
  /** OpenAPI's operation id. Generated clients name their functions after it. */
  id: string;
  summary: string;
  description?: string;
  params?: TObject;
  query?: TObject;
  body?: TSchema;
  /** In bytes, for a JSON body that may be larger than usual. */
  bodyLimit?: number;
  /** Default: 200. */
  status?: number;
  /** Statuses that the handler may choose instead, and what each means. */
  otherStatuses?: Record<number, string>;
  reply?: TSchema;
  /** Replies that are not JSON: an example for each media type. */
  textReplies?: Record<string, string>;
  replyDescription?: string;
  /** For a stream, which a HEAD request would open for nothing. */
  refusesHead?: true;
  example: Example;
}

/** Routes by their method and path, such as `GET /v1/hosts/{name}`. */
export type RouteTable = Record<`${Method} /${string}`, RouteSpec>;

/** The value that a route's schema describes, or `Absent` if it has no such schema. */
export type PartOf<Spec, Part extends keyof RouteSpec, Absent = undefined> =
  Spec extends Record<Part, infer Schema extends TSchema> ? Static<Schema> : Absent;

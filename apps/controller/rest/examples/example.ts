/** One call of a route, as `/openapi.json` shows it. A test holds each part to its schema. */
export interface Example {
  /** A value for each parameter in the path, and for each that the query requires. */
  params?: Record<string, string>;
  body?: object;
  reply?: object;
  /** For a status whose reply differs from `reply`. */
  replyByStatus?: Record<string, object>;
  /** The reply when it is a stream or plain text. */
  text?: string;
  /** For a media type whose reply differs from `text`. */
  textByType?: Record<string, string>;
}

/** By operation id. */
export type Examples = Record<string, Example>;

export const EARLIER = '2026-03-02T09:14:58Z';
export const NOW = '2026-03-02T09:15:04Z';
export const TOKEN_ID = '6f1c2a7e-3b9d-4c55-8e0a-d41b7c9f2e63';
export const REQUEST_ID = '0b5e7c1e-5f0a-4a57-9a0e-6d2f8f1c3b42';
export const OPERATION_ID = '00000000000000000007';
export const ON_HOST = { params: { name: 'build' } };
export const DIGEST = '5d1f0c8e7a3b49d2a6e8f41c07b95d3e2c6a18f0b7d4e9352a0c6f81d3b7e594';

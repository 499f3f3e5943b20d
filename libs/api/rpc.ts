import { type Static, Type } from 'typebox';
import { CLOSED } from './common.ts';

export const RpcBody = Type.Object(
  {
    method: Type.String({ minLength: 1, maxLength: 256, description: 'An AppWire method' }),
    params: Type.Optional(Type.Unknown({ description: "The method's params, an object" })),
  },
  { ...CLOSED, examples: [{ method: 'thread/list', params: { limit: 10 } }] },
);
export type RpcBody = Static<typeof RpcBody>;

export const RpcResult = Type.Record(Type.String(), Type.Unknown(), {
  description: "The method's result, as /rpc gives it",
  examples: [{ data: [] }],
});

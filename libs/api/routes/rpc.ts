import { RpcBody, RpcResult } from '#api/rpc';
import type { RouteTable } from './route.ts';

export const RPC_ROUTES = {
  'POST /v1/rpc': {
    id: 'callAppWire',
    summary: 'Make one AppWire request, under its own scope',
    scope: 'any',
    body: RpcBody,
    reply: RpcResult,
    replyDescription: "The method's result, as /rpc gives it",
    example: { body: { method: 'thread/list', params: { limit: 10 } }, reply: { data: [] } },
  },
} satisfies RouteTable;

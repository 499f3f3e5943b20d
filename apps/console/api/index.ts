export { type Need, useCaller, useCan } from './caller.ts';
export { api, apiList, type Input, randomId, type Reply, urlOf } from './client.ts';
export { ONCE, type Read, useAction, useApi, useApiList, useApiPages } from './queries.ts';

export { type Need, useCaller, useCan } from './caller.ts';
export { randomId } from '#client/random-id';
export { type Input, pathOf, type Reply } from '#client/routes';
export { api, apiList } from './client.ts';
export { ONCE, type Read, useAction, useApi, useApiList, useApiPages } from './queries.ts';

import { SearchQuery, SearchResults } from '#api/search';
import type { RouteTable } from './route.ts';
import { NOW } from './samples.ts';

const FOUND = {
  id: '01JD8X',
  ref: 'build:01JD8X',
  title: 'Fix the flaky test',
  project: 'app',
  state: 'idle',
  age: '5m',
  host: 'build',
  updatedAt: NOW,
};
const HIT = {
  transcriptKey: 'apptranscript-item-v2:turn_m1:0:0',
  position: { entry: 1, item: 0 },
  snippet: [{ text: 'Fix the ' }, { text: 'flaky', match: true }, { text: ' test' }],
};

export const SEARCH_ROUTES = {
  'GET /v1/search': {
    id: 'searchSessions',
    summary: 'Search the sessions of every host',
    scope: 'read',
    query: SearchQuery,
    reply: SearchResults,
    example: {
      reply: {
        live: [FOUND],
        past: [],
        inSessions: [{ ...FOUND, hits: [HIT], hitCount: 1 }],
        scope: 'all',
      },
    },
  },
} satisfies RouteTable;

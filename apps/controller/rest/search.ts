import { SearchQuery, SearchResults } from '#api/search';
import type { Services } from '#controller/services';
import { type Api, described } from './api.ts';

export function searchRoute(api: Api, { search }: Pick<Services, 'search'>): void {
  api.get(
    '/search',
    {
      schema: {
        ...described('searchSessions', 'Search the sessions of every host', 'read'),
        querystring: SearchQuery,
        response: { 200: SearchResults },
      },
    },
    ({ actor, query }) => search(actor, query),
  );
}

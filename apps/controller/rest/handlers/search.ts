import type { SEARCH_ROUTES } from '#api/routes/search';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';

export function searchHandlers({ search }: Services): Handlers<typeof SEARCH_ROUTES> {
  return {
    'GET /v1/search': ({ actor, query }) => search(actor, query),
  };
}

import { Type } from 'typebox';
import { SearchScope, SearchText } from '#api/search';
import type { Services } from '#controller/services';
import { answered, type Methods } from './method.ts';

const SearchParams = Type.Object({
  query: Type.Optional(SearchText),
  scope: Type.Optional(Type.Enum([...SearchScope.enum, ''])),
});

export function searchMethods({ search, notices }: Pick<Services, 'search' | 'notices'>): Methods {
  return {
    'evener/search': answered(SearchParams, (actor, { query, scope }) =>
      search(actor, { q: query, scope: scope || undefined }),
    ),
    'evener/notices/list': answered(Type.Object({}), (actor) => notices.list(actor)),
  };
}

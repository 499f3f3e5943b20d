import {
  type InfiniteData,
  keepPreviousData,
  useInfiniteQuery,
  type UseInfiniteQueryResult,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryResult,
} from '@tanstack/react-query';
import { explain } from '#api/error';
import { pause } from '#client/retry';
import type { Input, ListField, Parts, ReadRoute, Reply } from '#client/routes';
import { toast } from '#console/ui/toast.tsx';
import { refresh } from './cache.ts';
import { api, apiList } from './client.ts';

const SETTLE_MS = 2000;

/** What `<Loaded>` needs of a query. */
export interface Read<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch: () => unknown;
}

export interface ReadOptions {
  /** The event subjects that make it stale, such as `host`. Default: all. */
  on?: readonly string[];
  /** For what changes without an event. Default: 30 s. */
  pollMs?: number | false;
  enabled?: boolean;
  /** Show the last input's answer until the new one has come, as for a search. */
  keepPrevious?: boolean;
}

/** For a read that is costly or dials a host: it runs again only when asked. */
export const ONCE: ReadOptions = { on: [], pollMs: false };

function settings({ on, pollMs, enabled = true, keepPrevious }: ReadOptions): object {
  return {
    enabled,
    meta: { on },
    ...(pollMs !== undefined && { refetchInterval: pollMs }),
    ...(keepPrevious && { placeholderData: keepPreviousData }),
  };
}

/** A read that stays current. */
export function useApi<Of extends ReadRoute>(
  route: Of,
  input: Input<Of>,
  options: ReadOptions = {},
): UseQueryResult<Reply<Of>> {
  return useQuery({
    queryKey: [route, input],
    queryFn: ({ signal }) => api(route, input, { signal }),
    ...settings(options),
  });
}

/** A whole list that stays current. */
export function useApiList<Of extends ReadRoute, Field extends ListField<Of>>(
  route: Of,
  field: Field,
  input: Input<Of>,
  options: ReadOptions = {},
): UseQueryResult<Reply<Of>[Field]> {
  return useQuery({
    queryKey: [route, input, field],
    queryFn: ({ signal }) => apiList(route, field, input, { signal }),
    ...settings(options),
  });
}

/** A long list, of which `fetchNextPage` or `<LoadMore>` reads one more page. */
export function useApiPages<Of extends ReadRoute>(
  route: Of,
  input: Input<Of>,
  options: ReadOptions = {},
): UseInfiniteQueryResult<InfiniteData<Reply<Of>>> {
  return useInfiniteQuery({
    queryKey: [route, input, 'pages'],
    initialPageParam: undefined as string | undefined,
    queryFn: ({ signal, pageParam: cursor }) =>
      api(route, { ...input, query: { ...(input as Parts).query, cursor } }, { signal }),
    getNextPageParam: (page: Reply<Of>) => (page as { nextCursor?: string }).nextCursor,
    ...settings(options),
  });
}

interface ActionOptions {
  /** A toast for success. */
  done?: string;
  /** The caller shows `error` itself, so there is no toast for it. */
  showsError?: boolean;
}

/** A write. It stays pending until what is on screen shows its effect. */
export function useAction<Result, Given = void>(
  run: (given: Given) => Promise<Result>,
  { done, showsError }: ActionOptions = {},
): UseMutationResult<Result, Error, Given> {
  return useMutation({
    mutationFn: run,
    onSuccess: () => {
      if (done) toast(done);
    },
    onError: (error) => {
      if (!showsError) toast(explain(error), 'danger');
    },
    onSettled: () => Promise.race([refresh(), pause(SETTLE_MS)]),
  });
}

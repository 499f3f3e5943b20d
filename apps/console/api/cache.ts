import { QueryCache, QueryClient } from '@tanstack/react-query';
import { hasCode } from '#api/error';

/** Catches what no event announces, such as when a host was last seen. */
const POLL_MS = 30_000;

export const CALLER_KEY = ['caller'];

declare module '@tanstack/react-query' {
  interface Register {
    /** `on` lists the event subjects that make a query stale. Absent means all. */
    queryMeta: { on?: readonly string[] };
  }
}

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError: (error) => {
      if (hasCode(error, 'unauthenticated')) recheckCaller();
    },
  }),
  defaultOptions: {
    queries: {
      // A browser that thinks it is offline can still reach a Drover on the same machine.
      networkMode: 'always',
      refetchInterval: POLL_MS,
      refetchOnWindowFocus: false,
      // The client has retried already.
      retry: false,
    },
    mutations: { networkMode: 'always' },
  },
});

/** Asks again who is signed in, which leads to the sign-in page if nobody is. */
export function recheckCaller(): void {
  void queryClient.invalidateQueries({ queryKey: CALLER_KEY }, { cancelRefetch: false });
}

/**
 * Refetches the queries on screen that depend on one of `subjects`, or all of them without a list. Returns false if one
 * may still be stale, because a first read that is under way is not restarted.
 */
export async function refresh(subjects?: ReadonlySet<string>): Promise<boolean> {
  const outdated = queryClient.getQueryCache().findAll({
    predicate: ({ meta }) => meta?.on?.some((subject) => subjects?.has(subject) ?? true) ?? true,
  });
  const isSure = outdated.every(
    ({ state }) => state.data !== undefined || state.fetchStatus === 'idle',
  );
  await queryClient.invalidateQueries({ predicate: (query) => outdated.includes(query) });
  return isSure;
}

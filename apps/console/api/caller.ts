import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { createContext, use } from 'react';
import type { Scope } from '#api/actor';
import { hasCode } from '#api/error';
import type { TokenView } from '#api/tokens';
import { CALLER_KEY } from './cache.ts';
import { api, clientFor } from './client.ts';

const RETRY_MS = 3000;
const POLL_MS = 15_000;

/** The scope that a control needs. `fleet` also requires a token without a selector. */
export type Need = Scope | `${Scope} fleet`;

export const CallerContext = createContext<TokenView | undefined>(undefined);

/** The token that is signed in, or null for none. */
export function useCallerQuery(): UseQueryResult<TokenView | null> {
  return useQuery({
    queryKey: CALLER_KEY,
    queryFn: ({ signal }) =>
      api('GET /v1/tokens/{id}', { params: { id: 'self' } }, { signal }).catch((error: unknown) => {
        if (hasCode(error, 'unauthenticated')) return null;
        throw error;
      }),
    meta: { on: ['token'] },
    refetchInterval: ({ state }) => (state.error ? RETRY_MS : state.data !== null && POLL_MS),
  });
}

/** Undefined on a page that needs no sign-in. */
export function useCaller(): TokenView | undefined {
  return use(CallerContext);
}

/** Why the caller may not do this, or undefined if it may. */
export function whyNotAllowed(
  caller: TokenView | undefined,
  need: Need | undefined,
): string | undefined {
  if (!need) return undefined;
  const [scope, reach] = need.split(' ') as [Scope, string?];
  if (!caller?.scopes.some((held) => held === scope || held === 'admin'))
    return `This needs a token with the ${scope} scope.`;
  return reach && caller.selector ? 'This needs a token without a selector.' : undefined;
}

export function useCan(need: Need): boolean {
  return !whyNotAllowed(useCaller(), need);
}

export async function signIn(token: string): Promise<void> {
  await clientFor().sendAndRead('POST', '/auth', { json: JSON.stringify({ token }) });
}

export async function signOut(): Promise<void> {
  await clientFor().sendAndRead('DELETE', '/auth');
}

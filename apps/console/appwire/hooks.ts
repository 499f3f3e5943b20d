import { useCallback, useEffect, useMemo, useSyncExternalStore } from 'react';
import type { StoredOutput } from '#appwire/output';
import type { Connection } from './connection.ts';
import { type Followed, Follower } from './follower.ts';
import { readOutput } from './output.ts';
import type { Store } from './store.ts';

export function useStore<State>(store: Store<State>): State {
  return useSyncExternalStore(store.subscribe, store.get);
}

export interface LiveSession extends Followed {
  isDisconnected: boolean;
  loadOlder: () => void;
  readAgain: () => void;
  readOutput: (output: StoredOutput) => Promise<Blob>;
}

export function useLiveSession(connection: Connection, ref: string): LiveSession {
  const follower = useMemo(() => new Follower(connection, ref), [connection, ref]);
  useEffect(() => follower.start(), [follower]);
  return {
    ...useStore(follower),
    isDisconnected: useStore(connection).isLost,
    loadOlder: follower.loadOlder,
    readAgain: follower.read,
    readOutput: useCallback((output) => readOutput(connection, ref, output), [connection, ref]),
  };
}

import { useEffect, useMemo, useSyncExternalStore } from 'react';
import type { Connection } from './connection.ts';
import { type Followed, LiveTranscript } from './live-transcript.ts';
import type { Store } from './store.ts';

export function useStore<State>(store: Store<State>): State {
  return useSyncExternalStore(store.subscribe, store.get);
}

export type LiveSession = Followed & Pick<LiveTranscript, 'loadOlder' | 'readAgain' | 'readOutput'>;

export function useLiveSession(connection: Connection, ref: string): LiveSession {
  const live = useMemo(() => new LiveTranscript(connection, ref), [connection, ref]);
  useEffect(() => live.start(), [live]);
  const { loadOlder, readAgain, readOutput } = live;
  return { ...useStore(live), loadOlder, readAgain, readOutput };
}

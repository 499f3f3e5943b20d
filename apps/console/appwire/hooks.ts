import { useCallback, useEffect, useMemo, useSyncExternalStore } from 'react';
import type { StoredOutput } from '#appwire/output';
import type { Connection } from './connection.ts';
import { type Followed, LiveTranscript } from './live-transcript.ts';
import { readOutput } from './output.ts';
import type { Store } from './store.ts';

export function useStore<State>(store: Store<State>): State {
  return useSyncExternalStore(store.subscribe, store.get);
}

export interface LiveSession extends Followed {
  loadOlder: () => void;
  readAgain: () => void;
  readOutput: (output: StoredOutput) => Promise<Blob>;
}

export function useLiveSession(connection: Connection, ref: string): LiveSession {
  const live = useMemo(() => new LiveTranscript(connection, ref), [connection, ref]);
  useEffect(() => live.start(), [live]);
  return {
    ...useStore(live),
    loadOlder: live.loadOlder,
    readAgain: live.readAgain,
    readOutput: useCallback(
      (output) => connection.during(() => readOutput(connection, ref, output)),
      [connection, ref],
    ),
  };
}

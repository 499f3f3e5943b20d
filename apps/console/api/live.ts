import { useEffect, useState, useSyncExternalStore } from 'react';
import { hasCode } from '#api/error';
import { pause } from '#client/retry';
import { recheckCaller, refresh } from './cache.ts';
import { readServerEvents } from './server-events.ts';

const REFRESH_GAP_MS = 500;
const SLOW_REFRESH_MS = 5000;
const RECONNECT_MS = [200, 1000, 2000, 4000];

/** Turns any number of events into one refresh at a time, with a gap between. */
function refresher(signal: AbortSignal): (subject: string) => void {
  let waiting = new Set<string>();
  let isRunning = false;
  const run = async (): Promise<void> => {
    isRunning = true;
    while (waiting.size > 0 && !signal.aborted) {
      const subjects = waiting;
      waiting = new Set();
      const isCurrent = await Promise.race([
        refresh(subjects.has('*') ? undefined : subjects),
        pause(SLOW_REFRESH_MS).then(() => true),
      ]);
      if (!isCurrent) for (const subject of subjects) waiting.add(subject);
      await pause(REFRESH_GAP_MS);
    }
    isRunning = false;
  };
  return (subject) => {
    waiting.add(subject);
    if (!isRunning) void run();
  };
}

async function follow(signal: AbortSignal, report: (isLost: boolean) => void): Promise<void> {
  const outdate = refresher(signal);
  let failures = 0;
  while (!signal.aborted) {
    await readServerEvents(
      'GET /v1/events',
      {},
      {
        signal,
        onOpen: () => {
          failures = 0;
          report(false);
          // Refreshes everything, since events may have been missed.
          outdate('*');
        },
        onMessage: ({ event = '' }) => outdate(event.split('.')[0] ?? ''),
      },
    ).catch((error: unknown) => {
      if (hasCode(error, 'unauthenticated', 'forbidden')) recheckCaller();
    });
    // The first failure is not shown: behind a load balancer, the next attempt finds another replica.
    if (failures > 0 && !signal.aborted) report(true);
    await pause(RECONNECT_MS[Math.min(failures++, RECONNECT_MS.length - 1)] ?? 0);
  }
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}

/** A browser has six HTTP/1.1 connections to an origin, so a hidden tab must hold no stream. */
export function useIsVisible(): boolean {
  return useSyncExternalStore(onVisibilityChange, () => !document.hidden);
}

/** Keeps every query current from the event stream. Returns whether the stream is lost. */
export function useLiveUpdates(isAllowed: boolean): boolean {
  const [isLost, setIsLost] = useState(false);
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isAllowed || !isVisible) return undefined;
    const stop = new AbortController();
    void follow(stop.signal, setIsLost);
    return () => stop.abort();
  }, [isAllowed, isVisible]);
  return isLost;
}

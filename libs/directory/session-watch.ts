import { createHash } from 'node:crypto';
import type { AppWireClient } from '#appwire/client';
import { WireError } from '#appwire/errors';
import { isObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { isLive, type ThreadReadResult } from '#appwire/threads';
import { CONTENT_FLAGS } from '#appwire/selection';
import type { Fleet } from '#fleet/context';
import { coalesce, pause, repeat } from '#fleet/repeat';
import { currentMoment } from '#store/values';
import {
  checkListing,
  type Listing,
  localIdOf,
  saveListing,
  saveSession,
  type SessionHost,
} from './session-table.ts';

/** Leaves time for the answer, so that a session started on the host shows within 30 s. */
const LIST_INTERVAL_MS = 25_000;
const RETRY_MS = 2_000;
const MAX_WATCHED = 5000;
/** Without a limit a hub lists only its newest saved sessions, so the first list asks for more. */
const FIRST_LIST_LIMIT = 2000;
export const NO_CONTENT = Object.fromEntries(CONTENT_FLAGS.map((flag) => [flag, false]));

/** Notifications after which a session's row may be out of date. */
const ROW_CHANGING = new Set([
  'thread/started',
  'thread/closed',
  'thread/status/changed',
  'evener/thread/name/changed',
  'evener/thread/resync',
  'evener/sandbox/escalation/requested',
  'evener/sandbox/escalation/resolved',
  'evener/task/updated',
  'thread/model/changed',
]);

export const SessionTopic = {
  /** Asks a host's watcher to look at one session now. The payload is its id. */
  touched: (host: string): string => `session touched ${host}`,
  /** A session has been found live. The payload is its ref. */
  live: 'session live',
  /** The session table may have changed. */
  changed: 'sessions changed',
} as const;

/**
 * Keeps one host's rows in the session table fresh until `client` closes. Hubs tell only subscribers
 * about a session, so this subscribes to each live one, and lists now and then to find others.
 * `saved` hears of the rows that it has written. The returned function has one session read again.
 */
export function watchSessions(
  { db, wakeups, log }: Pick<Fleet, 'db' | 'wakeups' | 'log'>,
  host: SessionHost,
  client: AppWireClient,
  saved: { listed(ids: string[]): void; changed(id: string): void },
): (id: string) => void {
  const subscribed = new Set<string>();
  const stale = new Set<string>();
  let listDue = true;
  let limit: number | undefined = FIRST_LIST_LIMIT;
  let last: (Listing & { digest: string }) | undefined;

  const list = async (): Promise<void> => {
    const table = last && (await checkListing(db, host, last));
    const askedAt = table?.now ?? (await currentMoment(db));
    const params = { sourceIds: [LOCAL_SOURCE], includeSubagents: true, limit };
    limit = undefined;
    const { data } = await client.request<{ data: unknown[] | null }>('thread/list', params);
    const threads = Array.isArray(data) ? data : [];
    const digest = createHash('sha256').update(JSON.stringify(threads)).digest('base64');
    // An idle host lists the same again and again, and each save would rewrite all its rows.
    if (!table?.isIntact || last?.digest !== digest) {
      last = { ...(await saveListing(db, host, threads, askedAt)), digest };
      wakeups.publish(SessionTopic.changed);
    }
    saved.listed(threads.flatMap((thread) => localIdOf(thread) ?? []));
    const live = new Set(last.liveIds);
    for (const id of subscribed) if (!live.has(id)) subscribed.delete(id);
    for (const id of live) if (!subscribed.has(id)) stale.add(id);
  };

  const read = async (id: string): Promise<void> => {
    const askedAt = await currentMoment(db);
    const ref = formatRef(LOCAL_SOURCE, id);
    const params = { ref, includeTurns: false, subscribe: true, ...NO_CONTENT };
    const { thread } = await client.request<ThreadReadResult>('thread/read', params);
    await saveSession(db, host, thread, askedAt);
    wakeups.publish(SessionTopic.changed);
    saved.changed(id);
    if (!isLive(thread.status.type)) subscribed.delete(id);
    else if (!subscribed.has(id)) {
      subscribed.add(id);
      wakeups.publish(SessionTopic.live, formatRef(host.name, id));
    }
  };

  const catchUp = coalesce(async () => {
    try {
      if (listDue) {
        listDue = false;
        await list();
      }
      for (const id of stale) {
        stale.delete(id);
        // The next list settles what became of a session that the hub will not read.
        await read(id).catch((error: unknown) => {
          if (!(error instanceof WireError)) throw error;
          subscribed.delete(id);
        });
      }
    } catch (err) {
      if (!client.isOpen) return;
      log.warn({ err, host: host.name }, 'the session table is behind');
      listDue = true;
      await pause(RETRY_MS);
      void catchUp();
    }
  });

  const touch = (id: unknown): void => {
    if (typeof id !== 'string' || stale.size >= MAX_WATCHED) return;
    stale.add(id);
    void catchUp();
  };
  client.onNotification((method, params) => {
    const ref = isObject(params) ? parseRef(params.ref) : undefined;
    if (ref?.source !== LOCAL_SOURCE || !ROW_CHANGING.has(method)) return;
    if (method === 'thread/closed') subscribed.delete(ref.id);
    touch(ref.id);
  });
  const stopListening = wakeups.on(SessionTopic.touched(host.name), touch);
  const relist = (): Promise<void> => {
    listDue = true;
    return catchUp();
  };
  const stopListing = repeat(LIST_INTERVAL_MS, relist, () => {});
  void catchUp();
  void client.closed.then(() => {
    stopListening();
    return stopListing();
  });
  return touch;
}

import { createHash } from 'node:crypto';
import type { AppWireClient } from '#appwire/client';
import { WireError } from '#appwire/errors';
import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, parseRef } from '#appwire/refs';
import { CONTENT_FLAGS } from '#appwire/selection';
import { isLive, type ThreadReadResult } from '#appwire/threads';
import { coalesce, pause, repeat } from '#async/repeat';
import { currentMoment, type Moment } from '#store/values';
import type { DirectoryContext } from './context.ts';
import { lacksProject, withListFields } from './list-fields.ts';
import {
  dropSession,
  type ListAnswer,
  type Listing,
  saveListing,
  isSessionGone,
} from './session-listing.ts';
import { localIdOf, saveSession, type SessionHost } from './session-table.ts';

/** Leaves time for the answer, so that a session started on the host shows within 30 s. */
export const LIST_INTERVAL_MS = 25_000;
const RETRY_MS = 2_000;
const MAX_WATCHED = 5000;
/** Without a limit a hub lists only its newest sessions, so the first list asks for more. */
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
 * Keeps one host's rows in the session table current until `client` closes. Hubs send a session's changes only to its
 * subscribers, so this subscribes to each live one, and lists periodically to find others. `saved` is called with the
 * rows written. The returned function re-reads one session.
 */
export function watchSessions(
  { db, wakeups, log, listings }: DirectoryContext,
  host: SessionHost,
  client: AppWireClient,
  saved: { listed(ids: string[], isSame: boolean): void; changed(id: string): void },
): (id: string) => void {
  const subscribed = new Set<string>();
  const stale = new Set<string>();
  /** Sessions that a list should have named and did not, which wait to be read. */
  const missing = new Set<string>();
  /** Missing sessions that a read has found. Later lists will keep leaving them out. */
  const foundUnlisted = new Set<string>();
  /** Sessions that a list has already covered, so listing them again would add nothing. */
  let listedIds = new Set<string>();
  let listDue = true;
  /** The table may differ from the last list. */
  let isSaveDue = true;
  let limit: number | undefined = FIRST_LIST_LIMIT;
  let last: (Listing & { digest: string; ids: string[] }) | undefined;

  const askForList = async (
    params: object,
  ): Promise<{ threads: unknown[]; hasNextPage: boolean }> => {
    const { data, nextCursor } = await client.request<JsonObject>('thread/list', {
      sourceIds: [LOCAL_SOURCE],
      includeSubagents: true,
      ...params,
    });
    return { threads: Array.isArray(data) ? data : [], hasNextPage: Boolean(nextCursor) };
  };

  const fetchList = async (): Promise<Omit<ListAnswer, 'askedAt'> & { digest: string }> => {
    // The long list may be too much for the hub or the bridge, so a retry asks for the default.
    const asked = { limit };
    limit = undefined;
    const answer = await askForList(asked);
    const digest = createHash('sha256').update(JSON.stringify(answer.threads)).digest('base64');
    return { ...asked, ...answer, digest };
  };

  const save = async (): Promise<NonNullable<typeof last>> => {
    listings.forget(last);
    const askedAt = await currentMoment(db);
    const { digest, ...answer } = await fetchList();
    const ids = answer.threads.flatMap((thread) => localIdOf(thread) ?? []);
    const listing = { ...(await saveListing(db, host, { ...answer, askedAt })), digest, ids };
    isSaveDue = false;
    if (client.isOpen) listings.watch(listing, saveAgain);
    wakeups.publish(SessionTopic.changed);
    for (const { id, live } of listing.missing) if (live || !foundUnlisted.has(id)) missing.add(id);
    return listing;
  };

  const list = async (): Promise<void> => {
    // An idle host returns the same list each time, which costs no query. A list that differs is
    // asked for again, because saving it needs the database's time from before the question.
    const same = !isSaveDue && last?.digest === (await fetchList()).digest ? last : undefined;
    last = same ?? (await save());
    listedIds = new Set(last.ids);
    for (const id of listedIds) foundUnlisted.delete(id);
    saved.listed(last.ids, same !== undefined);
    const live = new Set(last.liveIds);
    for (const id of subscribed) if (!live.has(id)) subscribed.delete(id);
    for (const id of live) if (!subscribed.has(id)) stale.add(id);
  };

  /** So that a new session does not wait for the next list to be put in its project. */
  const findProject = async (id: string, thread: JsonObject, askedAt: Moment): Promise<void> => {
    if (listedIds.has(id) || listedIds.size >= MAX_WATCHED || !lacksProject(thread)) return;
    listedIds.add(id);
    const answer = await askForList({ searchTerm: id }).catch((error: unknown) => {
      if (!(error instanceof WireError)) throw error;
    });
    const listed = answer?.threads.find((each) => localIdOf(each) === id);
    if (listed) await saveSession(db, host, withListFields(thread, listed), askedAt);
  };

  const read = async (id: string, askedAt: Moment): Promise<void> => {
    const ref = formatRef(LOCAL_SOURCE, id);
    const params = { ref, includeTurns: false, subscribe: true, ...NO_CONTENT };
    const { thread } = await client.request<ThreadReadResult>('thread/read', params);
    isSaveDue = true;
    const stored = await saveSession(db, host, thread, askedAt);
    if (stored) await findProject(id, stored, askedAt);
    wakeups.publish(SessionTopic.changed);
    saved.changed(id);
    if (!isLive(thread.status.type)) subscribed.delete(id);
    else if (!subscribed.has(id)) {
      subscribed.add(id);
      wakeups.publish(SessionTopic.live, formatRef(host.name, id));
    }
  };

  const readOrDrop = async (id: string): Promise<void> => {
    const askedAt = await currentMoment(db);
    try {
      await read(id, askedAt);
      if (missing.has(id) && foundUnlisted.size < MAX_WATCHED) foundUnlisted.add(id);
    } catch (error) {
      // If the hub refuses the read, the next list tries the session again.
      if (!(error instanceof WireError)) throw error;
      subscribed.delete(id);
      if (missing.has(id) && isSessionGone(error)) {
        await dropSession(db, host, id, askedAt);
        wakeups.publish(SessionTopic.changed);
      }
    }
    missing.delete(id);
  };

  const catchUp = coalesce(async () => {
    try {
      if (listDue) {
        listDue = false;
        await list();
      }
      for (const id of stale) {
        stale.delete(id);
        await readOrDrop(id);
      }
      // One at a time, so that updates of live sessions do not wait behind thousands of these.
      const [next] = missing;
      if (next === undefined) return;
      await readOrDrop(next);
      void catchUp();
    } catch (err) {
      if (!client.isOpen) return;
      log.warn({ err, host: host.name }, 'the session table is behind');
      listDue = isSaveDue = true;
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
  const saveAgain = (): void => {
    // The next list will be saved anyway.
    if (isSaveDue) return;
    isSaveDue = true;
    void relist();
  };
  const stopListing = repeat(LIST_INTERVAL_MS, relist, () => {});
  void catchUp();
  void client.closed.then(() => {
    stopListening();
    listings.forget(last);
    return stopListing();
  });
  return touch;
}

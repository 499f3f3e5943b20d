import type { Actor } from '#api/actor';
import { explain } from '#api/error';
import { Members } from '#appwire/members';
import { isObject, type JsonObject, LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef, isRefPart } from '#appwire/refs';
import {
  arrayOf,
  encode,
  isRawObject,
  parseBounded,
  type Parts,
  pick,
  shapeOf,
  splice,
} from '#appwire/splice';
import { inSlices, type Work } from '#appwire/work';
import type { HostCache, CachedHost } from '#connections/host-cache';
import { forgetIndexed } from '#directory/search-index';
import { type ListedSession, listSessions, type SessionQuery } from '#directory/session-list';
import { UNKNOWN } from '#directory/session-state';
import { forgetSession, saveSession } from '#directory/session-table';
import { SessionTopic } from '#directory/session-watch';
import type { Db } from '#store/database';
import type { Answer } from './carrier.ts';
import type { RelayContext } from './context.ts';
import { ForeignRef, fromHost } from './rewrite.ts';
import { typeShape } from './shapes.ts';

const MAX_DELETED = 5000;
const READ_TIMEOUT_MS = 10_000;
const RESULT = shapeOf({ thread: 'thread', deleted: 'deleted' });

/** Every one of Drover's own fields is set here, so that a host cannot name an owner. */
function droverOf({ thread, state, owner, staleSince }: ListedSession): JsonObject {
  const { drover } = thread as JsonObject;
  return {
    ...(isObject(drover) ? drover : {}),
    lastTurn: state.lastTurn,
    waitingFor: state.waitingFor,
    owner,
    reachable: staleSince === undefined ? undefined : false,
    lastSeenAt: staleSince,
  };
}

function* rowsOf(sessions: ListedSession[]): Work<Parts[]> {
  const rows: Parts[] = [];
  for (const session of sessions) {
    const { host, thread, state, features } = session;
    const row = encode({
      ...(thread as JsonObject),
      ...(state.status === UNKNOWN && { status: { type: UNKNOWN } }),
      source: host,
      drover: droverOf(session),
    });
    try {
      rows.push([
        Buffer.concat(yield* splice(row, typeShape('Thread'), fromHost({ name: host, features }))),
      ]);
    } catch (error) {
      if (!(error instanceof ForeignRef)) throw error;
    }
    yield;
  }
  return rows;
}

/** `thread/list`, from the session table. */
export async function listThreads(
  db: Db,
  hostCache: HostCache,
  actor: Actor,
  query: SessionQuery,
): Promise<Parts> {
  const sourceIds = await Promise.all(
    (query.sourceIds ?? []).map(async (source) =>
      source === LOCAL_SOURCE ? (await hostCache.requireDefault(actor)).name : source,
    ),
  );
  const { sessions, nextCursor } = await listSessions(db, actor, { ...query, sourceIds });
  const end = nextCursor ? `,"nextCursor":${JSON.stringify(nextCursor)}}` : '}';
  return [Buffer.from('{"data":'), ...arrayOf(await inSlices(rowsOf(sessions))), Buffer.from(end)];
}

function* threadIn(result: Buffer): Work<unknown> {
  const { thread } = yield* pick(result, RESULT);
  if (!isRawObject(thread)) return undefined;
  const row = (yield* Members.of(thread)).with({ turns: undefined });
  return yield* parseBounded(Buffer.concat(row.parts()));
}

function warn({ log }: RelayContext, host: CachedHost, error: unknown): void {
  log.warn({ host: host.name, cause: explain(error) }, 'the session table is behind');
}

/** Saved now, so that a list right after the answer shows the change. If this fails, the watcher saves it later. */
export async function recordChange(
  context: RelayContext,
  host: CachedHost,
  id: string,
  { result, bridge }: Answer,
): Promise<void> {
  try {
    let thread = await inSlices(threadIn(result));
    if (!thread) {
      const params = [encode({ ref: formatRef(LOCAL_SOURCE, id), includeTurns: false })];
      thread = await inSlices(
        threadIn(await bridge.client.requestRaw('thread/read', params, READ_TIMEOUT_MS)),
      );
    }
    await saveSession(context.db, host, thread);
  } catch (error) {
    warn(context, host, error);
  }
  context.wakeups.publish(SessionTopic.touched(host.name), id);
}

/** Removes the rows of the sessions that a deletion names, and returns their ids. */
export async function recordDeletion(
  context: RelayContext,
  host: CachedHost,
  asked: string | undefined,
  { result }: Answer,
): Promise<string[]> {
  let ids: string[] = [];
  try {
    const { deleted } = await inSlices(pick(result, RESULT));
    const listed = deleted && (await inSlices(parseBounded(deleted)));
    if (!Array.isArray(listed) || listed.length === 0) return [];
    // After a clear, the id that the host reports is not the one in the ref.
    const named = [asked, ...(listed as unknown[]).slice(0, MAX_DELETED)];
    ids = [...new Set(named)].filter((id): id is string => typeof id === 'string' && isRefPart(id));
    for (const id of ids) await forgetSession(context.db, host, id);
    await forgetIndexed(context.db, host.name, ids);
  } catch (error) {
    warn(context, host, error);
  }
  return ids;
}

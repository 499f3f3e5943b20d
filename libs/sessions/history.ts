// A session's whole history, from a host that pages it only backward.
import { DroverError } from '#api/error';
import type { ThreadReadResult, Turn } from '#appwire/threads';
import type { Rpc } from '#client/rpc';
import { pageBefore } from '#client/session-calls';

/** Four million items, at a hub's 40 to a page. */
const MAX_PAGES = 100_000;
const MAX_CURSOR_CHARS = 32 * 1024 * 1024;
/** Pages past this are not kept on the way back, and are read a second time on the way forward. */
const MAX_KEPT_CHARS = 4 * 1024 * 1024;

export interface Page {
  /** What asks for this page. */
  cursor: string;
  turns: Turn[];
}

export function readNewest(rpc: Rpc, ref: string): Promise<ThreadReadResult> {
  return rpc.call('thread/read', { ref, includeTurns: true });
}

/** The pages before `newest`, newest first. */
export async function* olderPages(
  rpc: Rpc,
  ref: string,
  newest: ThreadReadResult,
): AsyncGenerator<Page> {
  const seen = new Set<string>();
  let chars = 0;
  for (let cursor = newest.olderCursor; cursor;) {
    chars += cursor.length;
    if (seen.has(cursor) || seen.size >= MAX_PAGES || !(chars <= MAX_CURSOR_CHARS))
      throw new RangeError(`its history repeats, or is over ${MAX_PAGES} pages`);
    seen.add(cursor);
    const { data, nextCursor } = await pageBefore(rpc, ref, cursor);
    yield { cursor, turns: data ?? [] };
    cursor = nextCursor;
  }
}

function startOf([turn]: Turn[]): string {
  const item = turn?.items?.[0];
  return `${turn?.id} ${item?.transcriptKey ?? item?.id}`.slice(0, 256);
}

/** Every turn, oldest first. One that spans pages comes in as many parts. */
export async function* turnsInOrder(
  rpc: Rpc,
  ref: string,
  newest: ThreadReadResult,
  signal: AbortSignal,
): AsyncGenerator<Turn> {
  const pages: { cursor: string; start: string; kept?: Turn[] }[] = [];
  let chars = 0;
  for await (const { cursor, turns } of olderPages(rpc, ref, newest)) {
    signal.throwIfAborted();
    if (chars <= MAX_KEPT_CHARS) chars += JSON.stringify(turns).length;
    pages.push({ cursor, start: startOf(turns), kept: chars > MAX_KEPT_CHARS ? undefined : turns });
  }
  for (const { cursor, start, kept } of pages.toReversed()) {
    signal.throwIfAborted();
    const turns = kept ?? (await pageBefore(rpc, ref, cursor)).data ?? [];
    // An item that has grown pushes older ones off its page, and they would be left out.
    if (startOf(turns) !== start)
      throw new DroverError('conflict', `${ref} changed while it was read.`, 'Try again.');
    yield* turns;
  }
  yield* newest.thread.turns ?? [];
}

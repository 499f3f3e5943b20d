import { WireCode, wireError } from '#appwire/errors';
import type { ItemPosition, Snapshot, ThreadItem, Turn } from '#appwire/threads';
import { invalidParams } from '#hub/refusals';
import { type Excluded, FULL_CONTENT, selectItem, selectSnapshot } from './content.ts';
import type { Transcript } from './transcript.ts';

export const MAX_PAGE_ITEMS = 40;
const SOFT_PAGE_BYTES = 1024 * 1024;

export interface PageQuery {
  excluded: Excluded;
  itemLimit: number;
  cursor?: string;
  /** Outranks the cursor's position. With neither, the page is the newest. */
  before?: ItemPosition;
}

export interface Page {
  turns: Turn[];
  olderCursor?: string;
  snapshot: Snapshot;
}

export function readPage(transcript: Transcript, query: PageQuery): Page {
  const snapshot = selectSnapshot(transcript.snapshot, query.excluded);
  const cursorPosition = query.cursor ? parseCursor(query.cursor, snapshot) : undefined;
  const before = query.before ?? cursorPosition;
  const items = [...transcript.items.values()].flatMap(
    (item) => selectItem(item, query.excluded) ?? [],
  );
  const end = before ? items.findLastIndex((item) => isBefore(item, before)) + 1 : items.length;
  const page = newestThatFit(items.slice(Math.max(0, end - query.itemLimit), end));
  const [earlier, later] = [items[end - page.length - 1], items[end]];

  const turns = [...transcript.turns.values()]
    .filter((turn) => page.some((item) => item.turnId === turn.id))
    .map((turn): Turn => ({
      ...turn,
      itemsView: 'fragment',
      items: page.filter((item) => item.turnId === turn.id),
      hasEarlierItems: earlier?.turnId === turn.id || undefined,
      hasLaterItems: later?.turnId === turn.id || undefined,
    }));
  const oldest = page[0]?.position;
  const olderCursor = earlier && oldest && formatCursor(oldest, snapshot, query.excluded);
  return { turns, olderCursor, snapshot };
}

function isBefore({ position }: ThreadItem, limit: ItemPosition): boolean {
  return position !== undefined && (position.entry - limit.entry || position.item - limit.item) < 0;
}

/** The newest item always stays, or paging could not get past a large one. */
function newestThatFit(items: ThreadItem[]): ThreadItem[] {
  let bytes = 0;
  const overflowing = items.findLastIndex((item) => {
    bytes += Buffer.byteLength(JSON.stringify(item));
    return bytes > SOFT_PAGE_BYTES;
  });
  return items.slice(Math.min(overflowing + 1, items.length - 1));
}

function formatCursor(position: ItemPosition, snapshot: Snapshot, excluded: Excluded): string {
  const kind = excluded === FULL_CONTENT ? 'items1' : 'content1';
  const body = `${position.entry}/${position.item}/${snapshot.incarnation}`;
  return `${kind}.${Buffer.from(body).toString('base64url')}`;
}

function parseCursor(cursor: string, snapshot: Snapshot): ItemPosition {
  if (/^\d+$/.test(cursor)) throw invalidParams('cursor must be one that this hub returned');
  const body = Buffer.from(cursor.slice(cursor.indexOf('.') + 1), 'base64url').toString();
  const [, entry, item, incarnation] = /^(\d+)\/(\d+)\/(.+)$/.exec(body) ?? [];
  if (incarnation !== snapshot.incarnation) {
    const message = 'the cursor is not from this session and content selection; read it again';
    throw wireError(WireCode.invalidParams, 'transcriptItemCursorStale', message, {
      retryDisposition: 'automatic',
    });
  }
  return { entry: Number(entry), item: Number(item) };
}

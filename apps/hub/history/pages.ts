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
  /** Overrides the cursor's position. With neither, the newest page is returned. */
  before?: ItemPosition;
}

export interface Page {
  turns: Turn[];
  olderCursor?: string;
  snapshot: Snapshot;
}

export interface Changes {
  turns: Turn[];
  items: ThreadItem[];
}

export function readPage(transcript: Transcript, query: PageQuery): Page {
  const { items } = transcript;
  const snapshot = selectSnapshot(transcript.snapshot, query.excluded);
  const cursorPosition = query.cursor ? parseCursor(query.cursor, snapshot) : undefined;
  const before = query.before ?? cursorPosition;
  const end = before ? items.findLastIndex((item) => isBefore(item, before)) + 1 : items.length;

  const page: ThreadItem[] = [];
  let earlier: ThreadItem | undefined;
  let bytes = 0;
  for (const item of selectedFrom(items, end - 1, -1, query.excluded)) {
    bytes += Buffer.byteLength(JSON.stringify(item));
    // The newest item always stays, or paging could not get past a large one.
    if (page.length >= query.itemLimit || (page.length > 0 && bytes > SOFT_PAGE_BYTES)) {
      earlier = item;
      break;
    }
    page.unshift(item);
  }
  const [later] = selectedFrom(items, end, 1, query.excluded);

  const turns = [...new Set(page.map(({ turnId = '' }) => turnId))]
    .flatMap((id) => transcript.turns.get(id) ?? [])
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

/** What changed outside a page since `held`. Undefined if `held` is from another history, or too much has changed. */
export function changesSince(
  transcript: Transcript,
  held: Snapshot,
  page: Page,
  excluded: Excluded,
): Changes | undefined {
  const heldVersion = transcript.versionAt(held.length);
  if (held.incarnation !== page.snapshot.incarnation || heldVersion === undefined) return undefined;
  const inPage = new Set(
    page.turns.flatMap((turn) => [turn, ...(turn.items ?? [])]).map(({ id }) => id),
  );
  const isNews = ({ id, version = 0 }: Turn | ThreadItem): boolean =>
    version > heldVersion && !inPage.has(id);
  const turns = [...transcript.turns.values()].filter(isNews);
  const items = transcript.items.filter(isNews).flatMap((item) => selectItem(item, excluded) ?? []);
  const fits =
    Math.max(turns.length, items.length) <= MAX_PAGE_ITEMS &&
    Buffer.byteLength(JSON.stringify(items)) <= SOFT_PAGE_BYTES;
  return fits ? { turns, items } : undefined;
}

function* selectedFrom(
  items: ThreadItem[],
  start: number,
  step: 1 | -1,
  excluded: Excluded,
): Generator<ThreadItem, void> {
  for (let index = start; index >= 0 && index < items.length; index += step) {
    const selected = selectItem(items[index] as ThreadItem, excluded);
    if (selected) yield selected;
  }
}

function isBefore({ position }: ThreadItem, limit: ItemPosition): boolean {
  return position !== undefined && (position.entry - limit.entry || position.item - limit.item) < 0;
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

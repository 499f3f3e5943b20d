import { type Static, Type } from 'typebox';
import { CLOSED } from './common.ts';
import { invalidRequest } from './error.ts';

export const MAX_PAGE = 1000;

/** The query fields of a list. */
export const pageFields = {
  limit: Type.Optional(
    Type.Integer({ minimum: 1, maximum: MAX_PAGE, description: `Default: ${MAX_PAGE}` }),
  ),
  cursor: Type.Optional(
    Type.String({ maxLength: 1024, description: "The previous page's nextCursor" }),
  ),
};

export const NextCursor = Type.Optional(Type.String({ description: 'Absent on the last page' }));

export const PageQuery = Type.Object(pageFields, CLOSED);
export type PageQuery = Static<typeof PageQuery>;

const CURSOR_MARK = 'after ';

/**
 * One page of a list that is short enough to load whole. The cursor holds the last item's key, so changes between pages
 * never make the reader skip or repeat another item.
 */
export function pageOf<Item>(
  all: readonly Item[],
  keyOf: (item: Item) => string,
  { cursor, limit = MAX_PAGE }: PageQuery,
): { items: Item[]; nextCursor: string | undefined } {
  const position = cursor ? Buffer.from(cursor, 'base64url').toString() : CURSOR_MARK;
  if (!position.startsWith(CURSOR_MARK)) {
    throw invalidRequest('The cursor is not one that a list gave.', 'Start again without it.');
  }
  const rest = all
    .map((item) => ({ item, key: CURSOR_MARK + keyOf(item) }))
    .filter(({ key }) => key > position)
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const last = rest.length > limit ? rest[limit - 1] : undefined;
  return {
    items: rest.slice(0, limit).map(({ item }) => item),
    nextCursor: last && Buffer.from(last.key).toString('base64url'),
  };
}

/** The key that pages rows by their age. */
export function oldestFirst(row: { id: string; created_at: Date }): string {
  return row.created_at.toISOString() + row.id;
}

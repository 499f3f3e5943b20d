import type { Static, TSchema } from 'typebox';
import { parse } from '#api/common';
import { type DroverError, invalidRequest } from '#api/error';
import { json } from '#store/values';

export function encodeCursor(place: (string | number)[]): string {
  return Buffer.from(JSON.stringify(place)).toString('base64url');
}

export function foreignCursor(): DroverError {
  return invalidRequest('The cursor is not one that this list gave.', 'Start again without it.');
}

export function decodeCursor<Place extends TSchema>(schema: Place, cursor: string): Static<Place> {
  try {
    const place: unknown = JSON.parse(Buffer.from(cursor, 'base64url').toString());
    return parse(schema, 'cursor', JSON.parse(json(place)));
  } catch {
    throw foreignCursor();
  }
}

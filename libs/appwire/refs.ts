const REF_PART = /^[A-Za-z0-9._~-]+$/;
/** The bundled hub's UUIDs, and Evener's ids. */
const WHOLE_ID = /^(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\dA-Za-z]{22}|[\dA-Z]{26})$/;

export interface Ref {
  source: string;
  id: string;
}

export function isRefPart(text: string): boolean {
  return REF_PART.test(text) && !text.includes('..');
}

export function parseRef(text: unknown): Ref | undefined {
  if (typeof text !== 'string') return undefined;
  const colon = text.indexOf(':');
  const source = text.slice(0, colon);
  const id = text.slice(colon + 1);
  return colon > 0 && isRefPart(source) && isRefPart(id) ? { source, id } : undefined;
}

/** True for a ref that is plainly neither a name nor cut short, and so needs no look-up. */
export function isWholeRef(text: string): boolean {
  return WHOLE_ID.test(parseRef(text)?.id ?? '');
}

export function formatRef(source: string, id: string): string {
  return `${source}:${id}`;
}

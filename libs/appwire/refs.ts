const REF_PART = /^[A-Za-z0-9._~-]+$/;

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

export function formatRef(source: string, id: string): string {
  return `${source}:${id}`;
}

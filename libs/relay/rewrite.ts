import { invalidRequest } from '#api/error';
import { QUOTE } from '#appwire/json-tokens';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { readError, type RelayedError } from '#appwire/raw-client';
import { formatRef, isRefPart, parseRef } from '#appwire/refs';
import { type Edit, small, splice } from '#appwire/splice';
import type { Work } from '#appwire/work';
import { ERROR_SHAPE, type Rule } from './shapes.ts';

/** The host that a value came from. */
export interface Origin {
  name: string;
  features: Partial<Record<string, boolean>>;
}

/** A host named a session that is not its own. */
export class ForeignRef extends Error {}

const EMPTY = '""';
const NO_NAVIGATION = '{"generation_id":"","targets":[]}';
const ABSOLUTE_URL = /^([a-z][a-z\d+.-]*:|\/\/)/i;
const IMAGE_BY_HASH = /^\/s\/([^/]+)(\/images\/[\da-f]{64})$/;
const IMAGE_BY_PATH = '/doc/image?';

/** Null and the empty string are how Go writes a field that is not set. */
function isUnset(value: Buffer): boolean {
  return value[0] === 0x6e || (value[0] === QUOTE && value.length === 2);
}

/** The same image URL with another session in it. Undefined unless it is a hub's image route. */
function withSession(
  url: unknown,
  rename: (session: string) => string | undefined,
): string | undefined {
  if (typeof url !== 'string') return undefined;
  const [, session, rest] = IMAGE_BY_HASH.exec(url) ?? [];
  if (session !== undefined) {
    const renamed = rename(session);
    return renamed && JSON.stringify(`/s/${renamed}${rest}`);
  }
  if (!url.startsWith(IMAGE_BY_PATH)) return undefined;
  const pairs = url.slice(IMAGE_BY_PATH.length).split('&');
  const named = pairs.map((pair) => new URLSearchParams(pair).get('session'));
  const [only, ...others] = named.filter((name) => name !== null);
  const renamed = only !== undefined && others.length === 0 ? rename(only) : undefined;
  if (!renamed) return undefined;
  pairs[named.indexOf(only ?? '')] = `session=${encodeURIComponent(renamed)}`;
  return JSON.stringify(IMAGE_BY_PATH + pairs.join('&'));
}

function qualified(text: unknown, host: string): string | undefined {
  const ref = parseRef(text);
  return ref?.source === LOCAL_SOURCE ? formatRef(host, ref.id) : undefined;
}

/** `job:` and `proj:` handles read like refs, and name no host. */
export function isHandleSource(source: string): boolean {
  return source === 'job' || source === 'proj';
}

function handleFromHost(value: Buffer, host: string): string | undefined {
  const text = small(value);
  const ref = qualified(text, host);
  if (ref) return `"${ref}"`;
  const namesNoSource = typeof text === 'string' && /^(job:|proj:|[^:]*$)/.test(text);
  return namesNoSource ? undefined : EMPTY;
}

function imageFromHost(value: Buffer, host: string): string | undefined {
  const text = small(value);
  // A data: URL may be megabytes long, and its start is enough to tell.
  const start = typeof text === 'string' ? text : value.toString('latin1', 1, 64);
  if (value[0] === QUOTE && ABSOLUTE_URL.test(start)) return undefined;
  const rename = (id: string): string | undefined =>
    isRefPart(id) ? formatRef(host, id) : qualified(id, host);
  return withSession(text, rename) ?? EMPTY;
}

/** The session of this host that a ref's text names, as clients know it. */
export function sessionFromHost(value: Buffer, host: string): string | undefined {
  if (isUnset(value)) return undefined;
  const ref = qualified(small(value), host);
  if (!ref) throw new ForeignRef(`${host} named a session that is not its own`);
  return ref;
}

export function fromHost({ name, features }: Origin): Edit<Rule> {
  return (rule, value) => {
    if (rule === 'source') return JSON.stringify(name);
    if (isUnset(value)) return undefined;
    switch (rule) {
      case 'address':
      case 'session':
        return `"${sessionFromHost(value, name)}"`;
      case 'handle':
        return handleFromHost(value, name);
      case 'guessed':
        return parseRef(small(value)) && handleFromHost(value, name);
      case 'image':
        return imageFromHost(value, name);
      case 'localSource':
        return small(value) === LOCAL_SOURCE ? JSON.stringify(name) : undefined;
      case 'navigation':
        return NO_NAVIGATION;
      default:
        return features[rule] === true ? undefined : 'false';
    }
  };
}

/** A host's error, with the refs in its `data` as clients know them. */
export function* errorFromHost({ text }: RelayedError, name: string): Work<RelayedError> {
  const parts = yield* splice(text, ERROR_SHAPE, fromHost({ name, features: {} }));
  return yield* readError(Buffer.concat(parts));
}

/** Depends on nothing but its input, because a hub compares a retry's params with the first's. */
export function toHost(name: string): Edit<Rule> {
  const ownId = (text: unknown): string | undefined => {
    const ref = parseRef(text);
    return ref && (ref.source === name || ref.source === LOCAL_SOURCE) ? ref.id : undefined;
  };
  return (rule, value) => {
    if (isUnset(value)) return undefined;
    if (rule === 'image') return withSession(small(value), ownId);
    const id = ownId(small(value));
    if (id) return `"${formatRef(LOCAL_SOURCE, id)}"`;
    const ref = parseRef(small(value));
    if (rule === 'guessed' && (!ref || isHandleSource(ref.source))) return undefined;
    throw invalidRequest(`Every ref in this call must name a session on ${name}.`);
  };
}

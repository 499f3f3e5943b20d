import { createHash } from 'node:crypto';
import { type Actor, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import { QUOTE } from '#appwire/json-tokens';
import { Members } from '#appwire/members';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { isRefPart, parseRef } from '#appwire/refs';
import { pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import type { HostCache } from '#connections/host-cache';
import { sourceHost } from './address.ts';
import type { AuditedCarrier } from './audited-carrier.ts';
import { ROUTES, type SessionRoute } from './routes.ts';

const MAX_IMAGE_BYTES = 8 * 1024 * 1024;
const MAX_DOCUMENT_BYTES = 512 * 1024;
const MAX_FETCHES = 64;

const FILE = shapeOf({
  data: 'data',
  totalSize: 'totalSize',
  revision: 'revision',
  modifiedAt: 'modifiedAt',
});

const SIGNATURES: [mediaType: string, hexStart: RegExp][] = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
];

/** A host's answer contradicts itself, or the request. */
export class InconsistentFile extends Error {}

export interface Image {
  data: Buffer;
  /** Detected from the bytes. The type that the host claims is ignored. */
  mediaType: string;
  sha: string;
}

export interface Document {
  /** The file's start, if `totalSize` is more. */
  data: Buffer;
  totalSize: number;
  revision?: string;
  /** Unix milliseconds. */
  modifiedAt?: number;
}

function sha256(data: Buffer): string {
  return createHash('sha256').update(data).digest('hex');
}

function decode(text: Buffer | undefined, maxBytes: number): Buffer {
  if (!text || text[0] === 0x6e) return Buffer.alloc(0);
  const isPlausible = text[0] === QUOTE && text.length <= maxBytes * 2;
  const data = isPlausible && Buffer.from(JSON.parse(text.toString()) as string, 'base64');
  if (data && data.length <= maxBytes) return data;
  throw new InconsistentFile(`it is not base64 of at most ${maxBytes} bytes`);
}

/** Fetches a session's images and documents from its host, and checks what comes back. */
export class SessionFiles {
  readonly #hostCache: HostCache;
  readonly #carrier: AuditedCarrier;
  #fetches = 0;

  constructor(hostCache: HostCache, carrier: AuditedCarrier) {
    this.#hostCache = hostCache;
    this.#carrier = carrier;
  }

  async image(
    actor: Actor,
    session: string,
    which: { sha?: string; path?: string },
  ): Promise<Image> {
    const found = await this.#fetch(actor, 'evener/session/image', session, which);
    const data = decode(found.data, MAX_IMAGE_BYTES);
    const start = data.toString('hex', 0, 12);
    const mediaType = SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
    if (!mediaType) throw new InconsistentFile('it is not a PNG, JPEG, GIF or WebP image');
    const sha = sha256(data);
    if (which.sha && which.sha !== sha) throw new InconsistentFile('it has another hash');
    return { data, mediaType, sha };
  }

  async document(actor: Actor, session: string, path: string): Promise<Document> {
    const found = await this.#fetch(actor, 'evener/session/document', session, { path });
    const data = decode(found.data, MAX_DOCUMENT_BYTES);
    const totalSize = small(found.totalSize) ?? 0;
    const revision = small(found.revision) || undefined;
    const modifiedAt = small(found.modifiedAt);
    if (
      !Number.isSafeInteger(totalSize) ||
      data.length !== Math.min(totalSize as number, MAX_DOCUMENT_BYTES)
    ) {
      throw new InconsistentFile('its size is not the one reported');
    }
    if (
      revision !== undefined &&
      (typeof revision !== 'string' || !/^[\da-f]{64}$/.test(revision))
    ) {
      throw new InconsistentFile('its revision is not a SHA-256');
    }
    if (revision && data.length === totalSize && revision !== sha256(data)) {
      throw new InconsistentFile('it has another hash');
    }
    const isDated = Number.isSafeInteger(modifiedAt) && modifiedAt !== 0;
    return {
      data,
      totalSize: totalSize as number,
      revision,
      modifiedAt: isDated ? (modifiedAt as number) : undefined,
    };
  }

  async #fetch(
    actor: Actor,
    method: string,
    session: string,
    which: object,
  ): Promise<Partial<Record<string, Buffer>>> {
    requireScope(actor, 'sessions:write');
    const ref = isRefPart(session) ? { source: LOCAL_SOURCE, id: session } : parseRef(session);
    if (!ref)
      throw new DroverError(
        'not_found',
        'That is not a session.',
        'Give it as <host>:<session id>.',
      );
    const host = await sourceHost(this.#hostCache, actor, ref.source);
    if (this.#fetches >= MAX_FETCHES) {
      throw new DroverError(
        'too_many_requests',
        `${MAX_FETCHES} files are being fetched.`,
        'Try again.',
      );
    }
    this.#fetches += 1;
    try {
      const params = Members.from({ sessionId: ref.id, ...which });
      const { result } = await this.#carrier.send(
        { caller: { actor }, host, id: ref.id, lane: 'files', method, params: params.parts() },
        { route: ROUTES.get(method) as SessionRoute, params },
      );
      return await inSlices(pick(result, FILE));
    } finally {
      this.#fetches -= 1;
    }
  }
}

import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { type Claim, type KeptAnswer, keyReused } from '#access/idempotency';
import type { Problem } from '#api/common';
import { DroverError, type ErrorCode, invalidRequest } from '#api/error';
import { Members } from '#appwire/members';
import { isObject } from '#appwire/protocol';
import { inSlices } from '#appwire/work';
import { repeat } from '#async/repeat';
import type { Services } from '#controller/services';
import type { Api } from './api.ts';

const KEY = /^[\x20-\x7e]{1,255}$/;
const MAX_KEPT_BYTES = 4 * 1024 * 1024;
const DUPLICATE_WAIT_MS = 20_000;

/** Errors that mean nothing was changed, and that a retry may succeed. */
const NOTHING_DONE: readonly ErrorCode[] = [
  'too_many_requests',
  'host_busy_transient',
  'host_busy_operation',
];
const MAYBE_DONE: readonly ErrorCode[] = [
  'store_unavailable',
  'timed_out',
  'outcome_unknown',
  'internal',
];

interface Attempt {
  claim: Claim;
  stopRenewing: () => Promise<void>;
}

interface Rule {
  isRead: boolean;
  repeatable: boolean;
  secrets: readonly string[];
}

function ruleFor(request: FastifyRequest): Rule {
  const {
    isRead = false,
    repeatable = request.method === 'PUT' || request.method === 'DELETE',
    secrets = [],
  } = request.routeOptions.config.idempotency ?? {};
  return {
    isRead: typeof isRead === 'function' ? isRead(request) : isRead,
    repeatable: typeof repeatable === 'function' ? repeatable(request) : repeatable,
    secrets: typeof secrets === 'function' ? secrets(request) : secrets,
  };
}

/** A client that encodes its body again may order the keys differently. */
function canonical(body: unknown): string {
  if (Buffer.isBuffer(body)) return body.toString();
  return JSON.stringify(body, (_key, value: unknown) =>
    isObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

/** An upload is not read before its key is claimed, so its content is compared at the replay. */
function describe({ method, url, body, routeOptions }: FastifyRequest): string {
  return `${method} ${url} ${routeOptions.config.idempotency?.digestField ? '' : canonical(body)}`;
}

async function checkSameUpload(request: FastifyRequest, { body }: KeptAnswer): Promise<void> {
  const field = request.routeOptions.config.idempotency?.digestField;
  if (!field) return;
  const hash = createHash('sha256');
  for await (const chunk of request.raw as Readable as AsyncIterable<Buffer>) hash.update(chunk);
  if (hash.digest('hex') !== (JSON.parse(body) as Record<string, unknown>)[field])
    throw keyReused();
}

async function withoutSecrets(body: string, secrets: readonly string[]): Promise<string> {
  if (secrets.length === 0 || !body.startsWith('{')) return body;
  const members = await inSlices(Members.of(Buffer.from(body)));
  const removed = Object.fromEntries(secrets.map((name) => [name, undefined]));
  return Buffer.concat(members.with(removed).parts()).toString();
}

function topicOf({ tokenId, key }: Pick<Claim, 'tokenId' | 'key'>): string {
  return `idempotency ${createHash('sha256').update(tokenId).update(key).digest('base64url')}`;
}

/** Makes every write of `api` honour `Idempotency-Key`. */
export function honourIdempotencyKeys(api: Api, { wakeups, timing, idempotency }: Services): void {
  const attempts = new WeakMap<FastifyRequest, Attempt>();

  api.decorateRequest('retryId');
  api.decorateRequest('pin');
  api.addHook('preHandler', async (request, reply) => {
    const key = request.headers['idempotency-key'];
    const tokenId = request.actor.token?.id;
    if (key === undefined || !tokenId || request.method === 'GET' || request.method === 'HEAD')
      return;
    if (typeof key !== 'string' || !KEY.test(key)) {
      throw invalidRequest('Idempotency-Key takes 1 to 255 ASCII characters.', 'Use a UUID.');
    }
    const { isRead, repeatable } = ruleFor(request);
    if (isRead) return;

    const [id, asked] = [{ tokenId, key }, describe(request)];
    const found = await wakeups.until(topicOf(id), DUPLICATE_WAIT_MS, () =>
      idempotency.claim(id, asked, repeatable),
    );
    if (!found) {
      const message = 'The first request with this Idempotency-Key is still running.';
      throw new DroverError('request_in_progress', message, 'Try again.', { retryAfterSec: 1 });
    }
    if ('status' in found) {
      await checkSameUpload(request, found);
      if (found.contentType) reply.type(found.contentType);
      return reply.code(found.status).header('idempotent-replayed', 'true').send(found.body);
    }
    request.retryId = found.retryId;
    request.pin = (value, replaced) => idempotency.pin(found, value, replaced);
    const stopRenewing = repeat(
      timing.leaseMs / 4,
      () => idempotency.renew(found),
      () => {},
    );
    attempts.set(request, { claim: found, stopRenewing });
  });

  const settle = async (claim: Claim, reply: FastifyReply, body: string): Promise<void> => {
    const { request, statusCode: status } = reply;
    if (status >= 400) {
      const { code, data } = JSON.parse(body) as Problem;
      if (MAYBE_DONE.includes(code)) return idempotency.abandon(claim);
      // A refused upload has no digest to compare a retry with.
      const isUpload = request.routeOptions.config.idempotency?.digestField !== undefined;
      if (NOTHING_DONE.includes(code) || data?.mutationOutcome === 'notAccepted' || isUpload) {
        return idempotency.release(claim);
      }
    }
    if (Buffer.byteLength(body) > MAX_KEPT_BYTES) return idempotency.abandon(claim);
    await idempotency.keep(claim, {
      status,
      contentType: reply.getHeader('content-type')?.toString(),
      body: await withoutSecrets(body, ruleFor(request).secrets),
    });
  };

  api.addHook('onSend', async (request, reply, payload: string | Buffer | null | undefined) => {
    const attempt = attempts.get(request);
    if (!attempt) return;
    attempts.delete(request);
    await attempt.stopRenewing();
    // The caller still gets its answer. The claim then lapses, as if this replica had died.
    await settle(attempt.claim, reply, payload?.toString() ?? '').catch((err: unknown) =>
      request.log.warn({ err }, 'an answer could not be kept for its Idempotency-Key'),
    );
    wakeups.publish(topicOf(attempt.claim));
  });
}

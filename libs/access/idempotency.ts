import { createHash } from 'node:crypto';
import { type RawBuilder, sql, type UpdateObject } from 'kysely';
import { DroverError, outcomeUnknown } from '#api/error';
import type { Db } from '#store/database';
import type { Database } from '#store/schema';
import { fromNow, NOW } from '#store/values';
import type { Sealer } from './sealer.ts';

export interface KeyId {
  tokenId: string;
  key: string;
}

export interface KeptAnswer {
  status: number;
  contentType: string | undefined;
  body: string;
}

/** The right to act on a key, until `keep`, `release` or `abandon`, or until its lease lapses. */
export interface Claim extends KeyId {
  attempt: number;
  retryId: string;
}

export type Pin = <Value extends string | undefined>(
  value: Value,
  replaced?: string,
) => Promise<string | Value>;

export interface KeySettings {
  leaseMs: number;
  retentionMs: number;
}

function purposeOf({ tokenId, key }: KeyId): string {
  return `answer ${tokenId} ${key}`;
}

export function keyReused(): DroverError {
  return new DroverError(
    'conflicting_idempotency_key',
    'This Idempotency-Key was used for another request.',
    'Give each request a key of its own.',
  );
}

/** Each token's `Idempotency-Key`s, and the answers that they were given. */
export class IdempotencyKeys {
  readonly #db: Db;
  readonly #sealer: Sealer;
  readonly #settings: KeySettings;

  constructor(db: Db, sealer: Sealer, settings: KeySettings) {
    this.#db = db;
    this.#sealer = sealer;
    this.#settings = settings;
  }

  /**
   * The right to act, the answer to replay, or undefined while another attempt is at work. After
   * an attempt that left no answer, only a `repeatable` request may act again.
   */
  async claim(
    id: KeyId,
    request: string,
    repeatable: boolean,
  ): Promise<Claim | KeptAnswer | undefined> {
    const { leaseMs, retentionMs } = this.#settings;
    const digest = createHash('sha256').update(request).digest('base64');
    const purpose = `request ${id.tokenId} ${id.key}`;
    await this.#db
      .deleteFrom('idempotency_keys')
      .where(this.#is(id))
      .where('expires_at', '<', NOW)
      .execute();
    const claimed = await this.#db
      .insertInto('idempotency_keys')
      .values({
        token_id: id.tokenId,
        key: id.key,
        fingerprint: this.#sealer.seal(purpose, digest),
        lease_expires_at: fromNow(leaseMs),
        expires_at: fromNow(retentionMs),
      })
      .onConflict((conflict) => conflict.columns(['token_id', 'key']).doNothing())
      .returning(['attempt', 'retry_id'])
      .executeTakeFirst();
    if (claimed) return { ...id, attempt: claimed.attempt, retryId: claimed.retry_id };

    const earlier = await this.#db
      .selectFrom('idempotency_keys')
      .select(['fingerprint', 'retry_id', 'status', 'content_type', 'sealed_answer'])
      .select(sql<boolean>`lease_expires_at <= ${NOW}`.as('lapsed'))
      .where(this.#is(id))
      .executeTakeFirst();
    if (!earlier) return undefined;
    if (this.#sealer.tryOpen(purpose, earlier.fingerprint)?.secret !== digest) throw keyReused();
    const { status, content_type, sealed_answer } = earlier;
    if (status !== null && sealed_answer) {
      const body = this.#sealer.open(purposeOf(id), sealed_answer);
      return { status, contentType: content_type ?? undefined, body };
    }
    if (!earlier.lapsed) return undefined;
    if (repeatable) return this.#claimAgain(id, earlier.retry_id);
    throw outcomeUnknown(
      'The first request with this Idempotency-Key left no answer, and may have taken effect.',
      'Check whether it did. To send it again, use a new key.',
    );
  }

  async renew(claim: Claim): Promise<void> {
    await this.#update(claim, { lease_expires_at: fromNow(this.#settings.leaseMs) });
  }

  /** The first value that any attempt with this key gave, unless that is `replaced`. Undefined only looks. */
  async pin<Value extends string | undefined>(
    claim: Claim,
    value: Value,
    replaced?: string,
  ): Promise<string | Value> {
    const kept = sql`nullif(pinned, ${JSON.stringify(replaced) ?? null})`;
    const row = await this.#db
      .updateTable('idempotency_keys')
      .set({ pinned: sql`coalesce(${kept}, ${JSON.stringify(value) ?? null})` })
      .where(this.#is(claim))
      .where('retry_id', '=', claim.retryId)
      .returning('pinned')
      .executeTakeFirst();
    return row?.pinned ? (JSON.parse(row.pinned) as string) : value;
  }

  /** The first value that this token gave under `name`, for a request that has an id but no key. */
  async pinByName(tokenId: string, name: string, value: string): Promise<string> {
    // No Idempotency-Key has a tab, so the two cannot meet.
    const key = `pin\t${createHash('sha256').update(name).digest('base64url')}`;
    const expires_at = fromNow(this.#settings.retentionMs);
    const { pinned } = await this.#db
      .insertInto('idempotency_keys')
      .values({
        token_id: tokenId,
        key,
        fingerprint: this.#sealer.seal(`request ${tokenId} ${key}`, ''),
        pinned: JSON.stringify(value),
        lease_expires_at: NOW,
        expires_at,
      })
      .onConflict((conflict) => conflict.columns(['token_id', 'key']).doUpdateSet({ expires_at }))
      .returning('pinned')
      .executeTakeFirstOrThrow();
    return pinned ? (JSON.parse(pinned) as string) : value;
  }

  async keep(claim: Claim, { status, contentType, body }: KeptAnswer): Promise<void> {
    const sealed_answer = this.#sealer.seal(purposeOf(claim), body);
    await this.#update(claim, { status, content_type: contentType ?? null, sealed_answer });
  }

  /** The attempt's outcome is not known. */
  async abandon(claim: Claim): Promise<void> {
    await this.#update(claim, { lease_expires_at: NOW });
  }

  /** The attempt changed nothing, so the key is as it was before it. */
  async release(claim: Claim): Promise<void> {
    if (claim.attempt > 1) return this.abandon(claim);
    await this.#db.deleteFrom('idempotency_keys').where(this.#isHeld(claim)).execute();
  }

  async prune(): Promise<void> {
    await this.#db.deleteFrom('idempotency_keys').where('expires_at', '<', NOW).execute();
  }

  async #claimAgain(id: KeyId, retryId: string): Promise<Claim | undefined> {
    const claimed = await this.#db
      .updateTable('idempotency_keys')
      .set({ attempt: sql`attempt + 1`, lease_expires_at: fromNow(this.#settings.leaseMs) })
      .where(this.#is(id))
      .where('retry_id', '=', retryId)
      .where('status', 'is', null)
      .where('lease_expires_at', '<=', NOW)
      .returning('attempt')
      .executeTakeFirst();
    return claimed && { ...id, retryId, attempt: claimed.attempt };
  }

  #is({ tokenId, key }: KeyId): RawBuilder<boolean> {
    return sql`token_id = ${tokenId} and key = ${key}`;
  }

  #isHeld(claim: Claim): RawBuilder<boolean> {
    return sql`${this.#is(claim)} and retry_id = ${claim.retryId} and attempt = ${claim.attempt}`;
  }

  async #update(claim: Claim, columns: UpdateObject<Database, 'idempotency_keys'>): Promise<void> {
    await this.#db
      .updateTable('idempotency_keys')
      .set(columns)
      .where(this.#isHeld(claim))
      .execute();
  }
}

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

/** The right to run a key's request. It lasts until `keep`, `release` or `abandon`, or until its lease expires. */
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
   * Returns a claim, the stored answer to replay, or undefined while another attempt is running. If an earlier attempt
   * left no answer, only a `repeatable` request may run again.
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

  /**
   * Stores a value with the key, so that every retry uses the same one, and returns what is stored. A stored value that
   * equals `replaced` is overwritten. An undefined `value` only reads.
   */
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

  /** Like `pin`, for a request that has an id of its own but no Idempotency-Key. */
  async pinByName(tokenId: string, name: string, value: string): Promise<string> {
    // An Idempotency-Key cannot contain a tab, so this cannot collide with one.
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

  /** Ends an attempt whose outcome is unknown. */
  async abandon(claim: Claim): Promise<void> {
    await this.#update(claim, { lease_expires_at: NOW });
  }

  /** Ends an attempt that changed nothing, and leaves the key as it was before. */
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

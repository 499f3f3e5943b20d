import { randomUUID } from 'node:crypto';
import { type Actor, requireScope, requireWholeFleet } from '#api/actor';
import { timestamp } from '#api/common';
import type { CredentialView } from '#api/credentials';
import { DroverError, invalidRequest } from '#api/error';
import { recordEvent } from '#events/log';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import { NOW } from '#store/values';
import { refuseMisspelling, warningAbout } from './provider-names.ts';
import { holdersOf, requestRevokes, stopWithholding } from './revokes.ts';
import type { Sealer } from './sealer.ts';
import { retireKey } from './vault-masker.ts';

const MAX_VALUE_BYTES = 16 * 1024;
const MAX_CREDENTIALS = 256;

export interface OpenedCredential {
  provider: string;
  value: string;
  revision: string;
}

/** Hosts match provider names without regard to case, so the vault holds one spelling. */
export function providerName(given: string): string {
  const name = given.trim().toLowerCase();
  if (/^[a-z0-9][a-z0-9._-]{0,127}$/.test(name)) return name;
  throw invalidRequest(
    'A provider name has 1 to 128 letters, digits, dots, dashes or underscores.',
    'Use the name that the hosts know, such as "anthropic".',
  );
}

export function checkedKey(given: string): string {
  const value = given.trim();
  if (value === '') throw invalidRequest('The key is empty.', 'To delete a key, clear it.');
  if (Buffer.byteLength(value) > MAX_VALUE_BYTES) {
    throw invalidRequest(`The key is longer than ${MAX_VALUE_BYTES} bytes.`, 'Give the key alone.');
  }
  if (value.startsWith('$(')) {
    throw invalidRequest('The key is a $(command) expression.', 'Give the key itself.');
  }
  if (/\p{Cc}/u.test(value) && !/^[[{]/.test(value)) {
    throw invalidRequest(
      'The key has several lines or a control character.',
      'Give the key alone.',
    );
  }
  return value;
}

/** The API keys that Drover pushes to hosts. No API ever returns a key's value. */
export class Vault {
  readonly #db: Db;
  readonly #sealer: Sealer;
  readonly #onChange: (provider: string, stored: boolean) => Promise<void>;

  constructor(
    db: Db,
    sealer: Sealer,
    onChange: (provider: string, stored: boolean) => Promise<void>,
  ) {
    this.#db = db;
    this.#sealer = sealer;
    this.#onChange = onChange;
  }

  async list(actor: Actor): Promise<CredentialView[]> {
    requireScope(actor, 'read');
    const rows = await this.#db
      .selectFrom('credentials')
      .select(['provider', 'revision', 'updated_at', 'suspended'])
      .orderBy('provider')
      .execute();
    return rows.map(({ updated_at, suspended, ...row }) => ({
      ...row,
      updatedAt: timestamp(updated_at),
      suspended: suspended || undefined,
    }));
  }

  /** `check` sees the stored key's revision under the vault's lock, and may throw to refuse. */
  async set(
    actor: Actor,
    name: string,
    given: string,
    { check, force }: { check?: (revision: string | undefined) => void; force?: boolean } = {},
  ): Promise<CredentialView> {
    requireScope(actor, 'credentials:write');
    requireWholeFleet(actor, 'Changing the vault');
    const provider = providerName(name);
    const value = checkedKey(given);
    const view = await transact(this.#db, async (tx) => {
      await lockUntilCommit(tx, 'vault');
      const stored = await this.#open(tx);
      const previous = stored.find((credential) => credential.provider === provider);
      check?.(previous?.revision);
      if (!previous && !force) refuseMisspelling(provider);
      if (!previous && stored.length >= MAX_CREDENTIALS) {
        throw invalidRequest(`The vault holds its limit of ${MAX_CREDENTIALS} keys.`, 'Clear one.');
      }
      // Saving the same key again must not make every host look out of date.
      const revision = previous?.value === value ? previous.revision : randomUUID();
      const sealed_value = this.#sealer.seal(`credential ${provider}`, value);
      const { updated_at } = await tx
        .insertInto('credentials')
        .values({ provider, sealed_value, revision })
        .onConflict((conflict) =>
          conflict
            .column('provider')
            .doUpdateSet({ sealed_value, revision, updated_at: NOW, suspended: false }),
        )
        .returning('updated_at')
        .executeTakeFirstOrThrow();
      if (revision !== previous?.revision) {
        if (previous) await retireKey(tx, this.#sealer, previous);
        await tx.updateTable('installation').set({ scrub_due_at: NOW }).execute();
      }
      await stopWithholding(tx, provider);
      await recordEvent(tx, actor, { type: 'credential.set', data: { provider, revision } });
      return { provider, revision, updatedAt: timestamp(updated_at) };
    });
    await this.#onChange(provider, true);
    return { ...view, warning: warningAbout(provider) };
  }

  /** Lifts a restore's suspension. Revokes that were in the backup still apply. */
  async reinstate(actor: Actor, name: string): Promise<CredentialView> {
    requireScope(actor, 'admin');
    requireWholeFleet(actor, 'Reinstating a key');
    const provider = providerName(name);
    await transact(this.#db, async (tx) => {
      const lifted = await tx
        .updateTable('credentials')
        .set({ suspended: false })
        .where('provider', '=', provider)
        .where('suspended', '=', true)
        .returning(['provider', 'revision'])
        .executeTakeFirst();
      if (lifted)
        await recordEvent(tx, actor, { type: 'credential.reinstated', data: { ...lifted } });
    });
    const view = (await this.list(actor)).find((stored) => stored.provider === provider);
    if (view) return view;
    throw new DroverError(
      'not_found',
      'The vault has no such key.',
      'See `drover credential list`.',
    );
  }

  /** Deletes a key, and returns the hosts on which it is now revoked. Undefined if there was no such key. */
  async clear(actor: Actor, name: string): Promise<Set<string> | undefined> {
    requireScope(actor, 'credentials:write');
    requireWholeFleet(actor, 'Changing the vault');
    const provider = providerName(name);
    const cleared = await transact(this.#db, async (tx) => {
      const deleted = await tx
        .deleteFrom('credentials')
        .where('provider', '=', provider)
        .returning(['sealed_value', 'revision'])
        .executeTakeFirst();
      if (!deleted) return undefined;
      // A key that no longer opens can still be cleared.
      const value = this.#sealer.tryOpen(`credential ${provider}`, deleted.sealed_value)?.secret;
      if (value) await retireKey(tx, this.#sealer, { provider, value, revision: deleted.revision });
      await recordEvent(tx, actor, { type: 'credential.cleared', data: { provider } });
      const holders = await holdersOf(tx, provider);
      await requestRevokes(tx, actor, provider, holders);
      return new Set(holders);
    });
    if (cleared) await this.#onChange(provider, false);
    return cleared;
  }

  /** For the worker that pushes them, sorted by name. */
  open(): Promise<OpenedCredential[]> {
    return this.#open(this.#db);
  }

  async #open(db: Db | Tx): Promise<OpenedCredential[]> {
    const rows = await db
      .selectFrom('credentials')
      .select(['provider', 'sealed_value', 'revision'])
      .orderBy('provider')
      .execute();
    return rows.map(({ provider, sealed_value, revision }) => ({
      provider,
      revision,
      value: this.#sealer.open(`credential ${provider}`, sealed_value),
    }));
  }
}

// Knows every key that the vault holds or has held, so that Drover can mask what hubs do not.
import { type RawBuilder, sql } from 'kysely';
import {
  fingerprintsOf,
  isWorthRemembering,
  type KeyFingerprint,
  type NamedKey,
} from '#appwire/key-patterns';
import { Masker } from '#appwire/masker';
import { CachedQuery } from '#store/cached-query';
import type { Db, Tx } from '#store/database';
import type { Sealer } from './sealer.ts';

/** A key has entered or left the vault. */
export const VAULT_TOPIC = 'vault';

const MAX_RETIRED_KEYS = 256;
const REVISIONS = sql`select revision::text from credentials
  union all select 'retired ' || revision from retired_keys`;

/** Stores the fingerprints of a key that leaves the vault, so that it is still masked in hosts' transcripts. */
export async function retireKey(
  tx: Tx,
  sealer: Sealer,
  key: NamedKey & { revision: string },
): Promise<void> {
  if (!isWorthRemembering(key)) return;
  const { revision } = key;
  const fingerprints = JSON.stringify(fingerprintsOf(key));
  await tx
    .insertInto('retired_keys')
    .values({ revision, sealed_fingerprints: sealer.seal(`retired key ${revision}`, fingerprints) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const newestFirst = tx
    .selectFrom('retired_keys')
    .select('revision')
    .orderBy('retired_at', 'desc');
  await tx
    .deleteFrom('retired_keys')
    .where('revision', 'in', newestFirst.offset(MAX_RETIRED_KEYS))
    .execute();
}

/** One replica's masker for those keys. It is kept in memory, so masking costs no query. */
export class VaultMasker {
  #current = new Masker();

  readonly refresh: () => Promise<void>;
  readonly isStale: () => RawBuilder<boolean>;

  constructor(
    private readonly db: Db,
    private readonly sealer: Sealer,
  ) {
    const revisions = new CachedQuery(db, REVISIONS, async () => {
      this.#current = await this.#open();
    });
    this.refresh = revisions.refresh;
    this.isStale = revisions.isStale;
  }

  get current(): Masker {
    return this.#current;
  }

  /** The stored keys are read first, so one that is replaced meanwhile is in one list or both. */
  async #open(): Promise<Masker> {
    const { db, sealer } = this;
    const stored = await db
      .selectFrom('credentials')
      .select(['provider', 'sealed_value'])
      .execute();
    const retired = await db.selectFrom('retired_keys').selectAll().execute();
    // A value that does not open is for `drover doctor` to report. It must not stop the replica.
    const keys = stored.map(({ provider, sealed_value }) => ({
      provider,
      value: sealer.tryOpen(`credential ${provider}`, sealed_value)?.secret ?? '',
    }));
    const fingerprints = retired.flatMap(({ revision, sealed_fingerprints }) => {
      const opened = sealer.tryOpen(`retired key ${revision}`, sealed_fingerprints);
      return opened ? (JSON.parse(opened.secret) as KeyFingerprint[]) : [];
    });
    // A stream holds back bytes that may begin a key. Matching by the key itself would let anyone who can make a
    // session print guess another host's key one character at a time, so fingerprints are used.
    return new Masker([], [...keys.flatMap(fingerprintsOf), ...fingerprints], {
      keepsLength: true,
    });
  }
}

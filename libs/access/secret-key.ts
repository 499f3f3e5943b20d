// A replica seals with whichever of its keys sealed the installation's SSH key. So the whole fleet
// changes key when that one value does, and not before every replica can open the result.
import { setTimeout as delay } from 'node:timers/promises';
import { SYSTEM } from '#api/actor';
import { DroverError } from '#api/error';
import { recordEvent } from '#events/log';
import { type Db, transact } from '#store/database';
import { NOW } from '#store/values';
import { countSealed, reseal } from './sealed-columns.ts';
import type { Sealer } from './sealer.ts';

const POLL_MS = 200;
const MAX_PASSES = 20;

export interface Rotation {
  resealed: number;
  /** The purposes of values that neither key opens. */
  unopened: string[];
}

/** A replica that is frozen or cut off still counts, until it is known to have gone silent. */
async function replicasWhere(db: Db, test: (keyIds: string[]) => boolean): Promise<string[]> {
  const replicas = await db
    .selectFrom('replicas')
    .select(['name', 'secret_key_ids'])
    .where('silent_at', '>', NOW)
    .orderBy('name')
    .execute();
  return replicas.filter((replica) => test(replica.secret_key_ids)).map(({ name }) => name);
}

/** Moves every sealed value to the sealer's first key, while replicas serve. It is safe to repeat. */
export async function rotateSecretKey(db: Db, sealer: Sealer, waitMs: number): Promise<Rotation> {
  const newKey = sealer.newestKeyId;
  const lacking = await replicasWhere(db, (ids) => !ids.includes(newKey));
  if (lacking.length > 0) {
    throw new DroverError(
      'conflict',
      `These replicas do not have the new key: ${lacking.join(', ')}. Nothing was changed.`,
      'Restart each with the new key as DROVER_SECRET_KEY and the old one as DROVER_OLD_SECRET_KEY. ' +
        'One that was killed is listed for DROVER_SILENCE_MS.',
    );
  }

  let resealed = 0;
  for (const deadline = performance.now() + waitMs; ; await delay(POLL_MS)) {
    resealed += (await reseal(db, sealer, 'installation')).moved;
    const behind = await replicasWhere(db, (ids) => ids[0] !== newKey);
    if (behind.length === 0) break;
    if (performance.now() < deadline) continue;
    throw new DroverError(
      'timed_out',
      `These replicas still seal with the old key: ${behind.join(', ')}.`,
      'Keep both keys. Restart those replicas with both, then run this again.',
    );
  }

  for (let pass = 0; pass < MAX_PASSES; pass++) {
    // A request that began before the change may be about to store what it sealed.
    await delay(POLL_MS);
    const { found, moved } = await reseal(db, sealer);
    resealed += moved;
    if (found > 0) continue;
    const event = { type: 'secret_key.rotated', data: { keyId: newKey, resealed } } as const;
    if (resealed > 0) await transact(db, (tx) => recordEvent(tx, SYSTEM, event));
    return { resealed, unopened: (await countSealed(db, sealer)).unopened };
  }
  throw new DroverError(
    'timed_out',
    'Values under the old key keep appearing.',
    'Keep both keys, and run this again.',
  );
}

import { sql } from 'kysely';
import { DroverError } from '#api/error';
import { recordEvent } from '#events/log';
import type { Fleet } from '#fleet/context';
import { hubLocation, withSsh } from '#fleet/dial';
import { confirmGate, withJobGate } from '#fleet/gate';
import { findHost, type Host } from '#fleet/hosts';
import type { Job } from '#fleet/jobs';
import { findRemnant } from '#fleet/remnants';
import { inspectHost, type Inspection } from '#host/inspect';
import { uninstallHub } from '#host/lifecycle';
import { type Db, transact } from '#store/database';
import { storable } from '#store/values';
import { raiseFence } from './fencing.ts';

/** Attaching a running hub raises no fence, so the fence alone would not show such a twin. */
async function refuseIfInUse(db: Db, host: Host, { account }: Inspection): Promise<void> {
  const twin = await db
    .selectFrom('hosts')
    .select('name')
    .where('removed_at', 'is', null)
    .where(sql`facts ->> 'account'`, '=', storable(account))
    .where(sql`host_key ->> 'fingerprint'`, '=', host.host_key?.fingerprint ?? '')
    .executeTakeFirst();
  if (!twin) return;
  throw new DroverError(
    'host_fenced',
    `The same machine and account is in use as the host ${twin.name}.`,
    'Clear this remnant with `drover remnant recover`.',
  );
}

/** Cleans a removed host. Its open remnant keeps the tombstone, and with it the way in. */
export function runUninstall(fleet: Fleet, job: Job<{ remnantId: string }>): Promise<void> {
  const { db } = fleet;
  const { actor, host: name, input, signal } = job;
  return withJobGate(fleet, job, 'teardown', async (gate) => {
    const remnant = await findRemnant(db, input.remnantId);
    const host = await findHost(db, name);
    if (!host || !remnant || remnant.cleared_at || remnant.uninstalled) return;

    await withSsh(fleet, host, [signal, gate.lost], async (ssh) => {
      await refuseIfInUse(db, host, await inspectHost(ssh, hubLocation(host)));
      const fenced = await raiseFence(fleet, host, gate, ssh);
      await uninstallHub(fenced, await inspectHost(ssh, hubLocation(host)));
    });
    await transact(db, async (tx) => {
      await confirmGate(tx, gate);
      await tx
        .updateTable('remnants')
        .set({ uninstalled: true })
        .where('id', '=', remnant.id)
        .execute();
      await recordEvent(tx, actor, { type: 'host.uninstalled', host: name });
    });
  });
}

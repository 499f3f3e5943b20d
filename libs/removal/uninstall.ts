import { sql } from 'kysely';
import { DroverError } from '#api/error';
import { raiseFence } from '#deploys/fencing';
import { recordEvent } from '#events/log';
import { inspectHost, type Inspection } from '#host-shell/inspect';
import { uninstallHub } from '#host-shell/lifecycle';
import { hubLocation } from '#hosts/dial';
import { confirmGate } from '#hosts/gate';
import type { Host } from '#hosts/hosts';
import { type Db, transact } from '#store/database';
import { storable } from '#store/values';
import type { Leaving } from './withdraw.ts';

/**
 * Refuses if another host uses the same account. The fence would not show that, as attaching a running hub raises none.
 */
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

/** Stops a removed host's hub, and deletes what Drover installed. */
export async function uninstall({
  context,
  job,
  remnant,
  host,
  gate,
  ssh,
  seen,
}: Leaving): Promise<void> {
  const { db } = context;
  await refuseIfInUse(db, host, seen);
  const fenced = await raiseFence(context, host, gate, ssh);
  if (!(await uninstallHub(fenced, await inspectHost(ssh, hubLocation(host))))) {
    throw new DroverError(
      'host_command_failed',
      `The hub that Drover installed on ${host.name} is not at ${seen.target}, nor anywhere else that Drover looked.`,
      'If it was moved, put it back and retry. If it is gone, run `drover remnant recover`.',
    );
  }
  await transact(db, async (tx) => {
    await confirmGate(tx, gate);
    await tx
      .updateTable('remnants')
      .set({ uninstalled: true })
      .where('id', '=', remnant.id)
      .execute();
    await recordEvent(tx, job.actor, { type: 'host.uninstalled', host: host.name });
  });
}

import { SYSTEM } from '#api/actor';
import { recordEvent } from '#events/log';
import type { HostKey } from '#ssh/keys';
import { transact } from '#store/database';
import { json } from '#store/values';
import type { Dialer } from './context.ts';
import { type Host, staleGeneration } from './hosts.ts';
import type { JumpIndex } from './login-keys.ts';

/**
 * Pins the first key that any replica sees, and all replicas then require it. Undefined if there is no pin and this
 * replica may not make one.
 */
export function pinHostKey(
  { db, ssh }: Dialer,
  host: Host,
  index: JumpIndex,
  seen: HostKey,
): Promise<HostKey | undefined> {
  return transact(db, async (tx) => {
    const row = await tx
      .selectFrom('hosts')
      .select(['host_key', 'jumps'])
      .where('name', '=', host.name)
      .where('generation', '=', host.generation)
      .forUpdate()
      .executeTakeFirst();
    const jump = index === undefined ? undefined : row?.jumps[index];
    if (!row || (index !== undefined && !jump)) throw staleGeneration(host.name);
    const pinned = (jump ? jump.hostKey : row.host_key) ?? undefined;
    if (pinned ? pinned.fingerprint !== seen.fingerprint : !ssh.trustOnFirstUse) return pinned;

    const jumps = row.jumps.map((each) => (each === jump ? { ...each, hostKey: seen } : each));
    await tx
      .updateTable('hosts')
      .set(jump ? { jumps: json(jumps) } : { host_key: json(seen) })
      .where('name', '=', host.name)
      .execute();
    if (!pinned) {
      const data = { ...seen, jump: jump?.address };
      await recordEvent(tx, SYSTEM, { type: 'host.key_pinned', host: host.name, data });
    }
    return seen;
  });
}

import type { Actor } from '#api/actor';
import { setOwnTarget } from '#releases/host-targets';
import { targetVersion, versionOfDigest } from '#releases/releases';
import type { Tx } from '#store/database';
import { reachOf, type Rollout } from './records.ts';

function withTargets(tx: Tx, id: number) {
  return tx
    .selectFrom('rollout_hosts as row')
    .innerJoin('hosts', 'hosts.incarnation_id', 'row.incarnation_id')
    .leftJoin('host_targets as own', 'own.host', 'row.host')
    .selectAll('row')
    .select(['own.version as own_version', 'own.rollout_id as set_by'])
    .where('row.rollout_id', '=', id)
    .where('hosts.removed_at', 'is', null);
}

/** Hosts that it could not change get the target too, so that drift goes on naming them. */
export async function adoptTargets(tx: Tx, rollout: Rollout): Promise<void> {
  const { id, kind, actor } = rollout;
  const rows = await withTargets(tx, id)
    .where('hosts.labels', '@>', reachOf(rollout))
    .where('row.version', 'is not', null)
    .execute();
  for (const { host, position, state, version, digest, own_version, set_by } of rows) {
    if (set_by !== null && set_by >= id) continue;
    if (kind === 'rollback') {
      const known = await versionOfDigest(tx, digest ?? undefined, version);
      if (state === 'done' && known && known !== (await targetVersion(tx, host)))
        await setOwnTarget(tx, actor, host, known, id);
      continue;
    }
    await tx
      .updateTable('rollout_hosts')
      .set({ earlier_target: own_version })
      .where((row) => row.and({ rollout_id: id, position }))
      .execute();
    await setOwnTarget(tx, actor, host, version, id);
  }
}

/** Takes back the targets that a rollout set, where nothing has replaced them. */
export async function restoreTargets(tx: Tx, actor: Actor, { id }: Rollout): Promise<void> {
  const rows = await withTargets(tx, id)
    .select((row) =>
      row
        .selectFrom('releases')
        .select('version')
        .whereRef('releases.version', '=', 'row.earlier_target')
        .limit(1)
        .as('earlier'),
    )
    .where('own.rollout_id', '=', id)
    .execute();
  for (const { host, earlier } of rows) await setOwnTarget(tx, actor, host, earlier, 0);
}

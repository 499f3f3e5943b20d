// A host's own target release, which a rollout sets, and which overrides the fleet's.
import type { Actor } from '#api/actor';
import { recordEvent } from '#events/log';
import type { Db, Tx } from '#store/database';

export async function ownTarget(db: Db | Tx, host: string): Promise<string | undefined> {
  const row = await db
    .selectFrom('host_targets')
    .select('version')
    .where('host', '=', host)
    .executeTakeFirst();
  return row?.version;
}

/** Null returns the host to the fleet's target. The caller holds the lock on releases. */
export async function setOwnTarget(
  tx: Tx,
  actor: Actor,
  host: string,
  version: string | null,
  rolloutId: number,
): Promise<void> {
  const before = (await ownTarget(tx, host)) ?? null;
  await tx.deleteFrom('host_targets').where('host', '=', host).execute();
  if (version !== null)
    await tx.insertInto('host_targets').values({ host, version, rollout_id: rolloutId }).execute();
  if (before !== version)
    await recordEvent(tx, actor, { type: 'host.targeted', host, data: { version } });
}

export async function clearOwnTargets(tx: Tx, actor: Actor): Promise<void> {
  const cleared = await tx.deleteFrom('host_targets').returning('host').execute();
  for (const { host } of cleared)
    await recordEvent(tx, actor, { type: 'host.targeted', host, data: { version: null } });
}

/** Why rollouts still need this release, if they do. */
export async function describeRolloutUse(tx: Tx, version: string): Promise<string | undefined> {
  const rolling = await tx
    .selectFrom('rollout_hosts')
    .select('rollout_id')
    .where('claimed', '=', true)
    .where((row) => row.or([row('version', '=', version), row('from_version', '=', version)]))
    .executeTakeFirst();
  if (rolling) return `is needed by rollout ${rolling.rollout_id}, which has not ended`;
  const aimed = await tx
    .selectFrom('host_targets')
    .innerJoin('hosts', 'hosts.name', 'host_targets.host')
    .select('host')
    .where('version', '=', version)
    .where('removed_at', 'is', null)
    .executeTakeFirst();
  return aimed && `is the target of ${aimed.host}`;
}

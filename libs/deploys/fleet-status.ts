import type { Actor } from '#api/actor';
import type { FleetStatus } from '#api/hosts';
import { listHosts } from '#hosts/hosts';
import { targetVersion } from '#releases/releases';
import type { Db } from '#store/database';
import { selectOperations } from './records.ts';

/** Counts only what the actor can see. */
export async function fleetStatus(db: Db, actor: Actor): Promise<FleetStatus> {
  const every = await listHosts(db, actor);
  const hosts: Record<string, number> = {};
  for (const { state, removed } of every) if (!removed) hosts[state] = (hosts[state] ?? 0) + 1;
  const { count } = await selectOperations(db, actor)
    .clearSelect()
    .select(({ fn }) => fn.countAll<number>().as('count'))
    .where('state', 'in', ['pending', 'running'])
    .executeTakeFirstOrThrow();
  return {
    hosts,
    targetRelease: await targetVersion(db),
    unfinishedOperations: count,
    openRemnants: every.filter(({ openRemnantId }) => openRemnantId).length,
  };
}

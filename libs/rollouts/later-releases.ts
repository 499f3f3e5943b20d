// A rollout that was decided on earlier, as by a schedule, must not undo an upgrade made since.
import { sql } from 'kysely';
import { targetVersion } from '#releases/releases';
import type { Db } from '#store/database';
import type { DraftHost, RolloutDraft } from '#store/schema-rollouts';

/** The releases that were added after `version`, and added or deployed after `since`. */
async function laterReleases(db: Db, version: string, since: Date): Promise<Set<string>> {
  const { rows } = await sql<{ version: string }>`select version from releases as later
    group by version
    having min(created_at) > (select min(created_at) from releases where version = ${version})
      and (min(created_at) > ${since} or exists (select from operations
        where deployment ->> 'version' = later.version and operations.created_at > ${since}))
  `.execute(db);
  return new Set(rows.map((row) => row.version));
}

/** Blocks each host that runs or targets a later release, and leaves its target unchanged. */
export async function keepLaterReleases(
  db: Db,
  draft: RolloutDraft,
  decidedAt: Date,
): Promise<RolloutDraft> {
  if (draft.version === undefined) return draft;
  const later = await laterReleases(db, draft.version, decidedAt);
  if (later.size === 0) return draft;
  const hosts: DraftHost[] = [];
  for (const host of draft.hosts) {
    const owned = [host.from_version, await targetVersion(db, host.host)];
    const kept = owned.find((version) => version !== undefined && later.has(version));
    const message = `It has moved on to release ${kept}. To go back, start a rollout yourself.`;
    const unplanned = { batch: undefined, version: undefined, digest: undefined };
    hosts.push(kept === undefined ? host : { ...host, ...unplanned, state: 'blocked', message });
  }
  return { ...draft, hosts };
}

import { type Selectable, sql } from 'kysely';
import { type Actor, requireScope, requireWholeFleet, SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import { DroverError, hasCode } from '#api/error';
import { pageOf, type PageQuery } from '#api/pages';
import type { ReleaseList, ReleaseView, UploadReleaseQuery } from '#api/releases';
import { recordEvent } from '#events/log';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import type { Database } from '#store/schema';
import { DAY_MS, fromNow, NOW } from '#store/values';
import { clearOwnTargets, describeRolloutUse, ownTarget } from './host-targets.ts';
import { discardFile, storeFile } from './release-files.ts';

const MAX_RELEASES = 1000;

export type Release = Selectable<Database['releases']>;

/** Held by whoever adds, removes or starts to use a release. */
export function lockReleases(tx: Tx): Promise<void> {
  return lockUntilCommit(tx, 'releases');
}

/** The host's own target if it has one, and otherwise the fleet's. */
export async function targetVersion(db: Db | Tx, host?: string): Promise<string | undefined> {
  const own = host && (await ownTarget(db, host));
  if (own) return own;
  const row = await db
    .selectFrom('installation')
    .select('target_version')
    .executeTakeFirstOrThrow();
  return row.target_version ?? undefined;
}

function filesOf(db: Db | Tx, version: string): Promise<Release[]> {
  return db.selectFrom('releases').selectAll().where('version', '=', version).execute();
}

async function requireFiles(db: Db | Tx, version: string): Promise<Release[]> {
  const files = await filesOf(db, version);
  if (files.length > 0) return files;
  throw new DroverError(
    'not_found',
    `There is no release ${version}.`,
    'See `drover release list`.',
  );
}

function viewRelease(release: Release, target: string | undefined): ReleaseView {
  const { version, platform, family, digest, size, created_at } = release;
  const createdAt = timestamp(created_at);
  return { version, platform, family, digest, size, isTarget: version === target, createdAt };
}

/** The named version, or else the target. Throws if there is no such release. */
export async function chooseVersion(
  db: Db | Tx,
  named: string | undefined,
  host?: string,
): Promise<string> {
  if (named !== undefined) await requireFiles(db, named);
  const version = named ?? (await targetVersion(db, host));
  if (version !== undefined) return version;
  throw new DroverError(
    'no_release',
    'Drover has no release to install.',
    'Add one with `drover release add --bundled`, or `drover release add FILE --version V`.',
  );
}

export async function releaseFor(db: Db, version: string, platform: string): Promise<Release> {
  const files = await filesOf(db, version);
  const release =
    files.find((file) => file.platform === platform) ??
    files.find((file) => file.platform === 'any');
  if (release) return release;
  throw new DroverError(
    'no_release',
    `Release ${version} has no file for ${platform}.`,
    `Add one with \`drover release add FILE --version ${version} --platform ${platform}\`.`,
  );
}

/** A release that has this file. If several do, `preferred` or else the oldest. */
export async function versionOfDigest(
  db: Db | Tx,
  digest: string | undefined,
  preferred?: string | null,
): Promise<string | undefined> {
  const files = await db
    .selectFrom('releases')
    .select('version')
    .where('digest', '=', digest ?? '')
    .orderBy('created_at')
    .execute();
  return (files.find(({ version }) => version === preferred) ?? files[0])?.version;
}

export async function listReleases(
  db: Db,
  actor: Actor,
  page: PageQuery = {},
): Promise<ReleaseList> {
  requireScope(actor, 'read');
  const target = await targetVersion(db);
  const rows = await db.selectFrom('releases').selectAll().execute();
  const { items, nextCursor } = pageOf(
    rows,
    (row) => `${row.created_at.toISOString()} ${row.version} ${row.platform}`,
    page,
  );
  return { releases: items.map((release) => viewRelease(release, target)), nextCursor };
}

/** Adding the same file again changes nothing. The first release becomes the target. */
export async function addRelease(
  db: Db,
  actor: Actor,
  { version, platform = 'linux/amd64', family = 'evener' }: UploadReleaseQuery,
  content: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<ReleaseView> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Changing the releases');
  const { fileId, digest, size } = await storeFile(db, content);
  try {
    return await transact(db, async (tx) => {
      await lockReleases(tx);
      const siblings = await filesOf(tx, version);
      const clash = siblings.find(
        (file) => file.family !== family || (file.platform === platform && file.digest !== digest),
      );
      if (clash) {
        throw new DroverError(
          'conflict',
          `Release ${version} already has another file (${clash.family}, ${clash.platform}).`,
          'A version never changes its meaning: choose a new one.',
        );
      }
      const existing = siblings.find((file) => file.platform === platform);
      const added =
        existing ??
        (await insertRelease(tx, actor, {
          version,
          platform,
          family,
          digest,
          size,
          file_id: fileId,
        }));
      return viewRelease(added, await targetVersion(tx));
    });
  } finally {
    await discardFile(db, fileId);
  }
}

async function insertRelease(
  tx: Tx,
  actor: Actor,
  release: Omit<Release, 'created_at'>,
): Promise<Release> {
  const { count } = await tx
    .selectFrom('releases')
    .select(sql<number>`count(*)`.as('count'))
    .executeTakeFirstOrThrow();
  if (count >= MAX_RELEASES) {
    const message = `Drover holds its limit of ${MAX_RELEASES} release files.`;
    throw new DroverError('conflict', message, 'Remove an old one with `drover release remove`.');
  }
  const { file_id: _fileId, ...data } = release;
  await recordEvent(tx, actor, { type: 'release.added', data });
  if ((await targetVersion(tx)) === undefined) await setTarget(tx, actor, release.version);
  return tx.insertInto('releases').values(release).returningAll().executeTakeFirstOrThrow();
}

async function setTarget(tx: Tx, actor: Actor, version: string): Promise<void> {
  await tx.updateTable('installation').set({ target_version: version }).execute();
  await recordEvent(tx, actor, { type: 'release.targeted', data: { version } });
}

/** Sets the release that plans and first installs choose, for every host. It changes nothing on the hosts. */
export async function useRelease(db: Db, actor: Actor, version: string): Promise<void> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Changing the releases');
  await transact(db, async (tx) => {
    await lockReleases(tx);
    await requireFiles(tx, version);
    await setTarget(tx, actor, version);
    await clearOwnTargets(tx, actor);
  });
}

async function describeUse(tx: Tx, version: string, files: Release[]): Promise<string | undefined> {
  if ((await targetVersion(tx)) === version) return 'is the target release';
  const digests = files.map((file) => file.digest);
  const deploying = await tx
    .selectFrom('operations')
    .select('host')
    .where('state', 'in', ['pending', 'running'])
    .where(sql`deployment ->> 'version'`, '=', version)
    .executeTakeFirst();
  if (deploying) return `is being deployed to ${deploying.host}`;
  const running = await tx
    .selectFrom('hosts')
    .select('name')
    .where('removed_at', 'is', null)
    .where(sql`facts ->> 'digest'`, 'in', digests)
    .executeTakeFirst();
  return running ? `is installed on ${running.name}` : describeRolloutUse(tx, version);
}

/** A release that a schedule will deploy must not be removed, even by retention. */
async function refuseIfScheduled(tx: Tx, version: string): Promise<void> {
  const schedule = await tx
    .selectFrom('schedules')
    .select(['id', 'name'])
    .where(sql`action -> 'rollout' ->> 'release'`, '=', version)
    .where(
      sql<boolean>`(next_at is not null or id in (
      select schedule_id from schedule_firings where state = 'running'))`,
    )
    .executeTakeFirst();
  if (!schedule) return;
  const message = `Release ${version} is to be rolled out by schedule ${schedule.name ?? schedule.id}.`;
  throw new DroverError('release_in_use', message, 'Delete that schedule first.');
}

/** Plans that name the release become invalid. */
export async function removeRelease(db: Db, actor: Actor, version: string): Promise<void> {
  requireScope(actor, 'hosts:write');
  requireWholeFleet(actor, 'Changing the releases');
  await transact(db, async (tx) => {
    await lockReleases(tx);
    const files = await requireFiles(tx, version);
    const use = await describeUse(tx, version, files);
    if (use) {
      const next = 'Make another release the target and deploy it first.';
      throw new DroverError('release_in_use', `Release ${version} ${use}.`, next);
    }
    await refuseIfScheduled(tx, version);
    const fileIds = files.map((file) => file.file_id);
    await tx
      .updateTable('plans')
      .set({ expires_at: NOW })
      .where(sql`deployment -> 'release' ->> 'fileId'`, 'in', fileIds)
      .execute();
    // The chunks are left to the sweep, so that a big file cannot hold this lock.
    await tx.deleteFrom('releases').where('version', '=', version).execute();
    await recordEvent(tx, actor, { type: 'release.removed', data: { version } });
  });
}

/** Removes the versions that are older than `days` and not in use. Zero days keeps them all. */
export async function pruneReleases(db: Db, days: number): Promise<void> {
  if (days === 0) return;
  const old = await db
    .selectFrom('releases')
    .select('version')
    .groupBy('version')
    .having(sql`max(created_at)`, '<', fromNow(-days * DAY_MS))
    .execute();
  for (const { version } of old) {
    await removeRelease(db, SYSTEM, version).catch((error: unknown) => {
      if (!hasCode(error, 'release_in_use', 'not_found')) throw error;
    });
  }
}

// Compares hosts with their targets. It only reports differences, and repairs nothing.
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import { type Actor, type Labels, requireScope, SYSTEM } from '#api/actor';
import { timestamp } from '#api/common';
import type { Difference, DriftQuery, DriftReport, HostDrift } from '#api/drift';
import { parseSelector } from '#api/labels';
import { mapConcurrently } from '#async/map-concurrently';
import type { Credentials } from '#credentials/credentials';
import type { InspectContext } from '#deploys/context';
import { recordEvent } from '#events/log';
import { type Release, targetVersion } from '#releases/releases';
import { type Db, transact } from '#store/database';
import { json } from '#store/values';
import { snapshotHost, takeDueHosts } from './drift-snapshots.ts';

const HOSTS_AT_ONCE = 16;

export interface DriftServices extends InspectContext {
  credentials: Credentials;
}

type Subject = Awaited<ReturnType<typeof readSubjects>>[number];

/** Hosts that are detached, or were never attached, are not checked. */
function readSubjects(db: Db, selectors: Labels[], names?: string[]) {
  let query = db
    .selectFrom('hosts')
    .leftJoin('host_targets', 'host_targets.host', 'hosts.name')
    .leftJoin('host_drift', 'host_drift.host', 'hosts.name')
    .select(['name', 'generation', 'facts', 'host_targets.version as own_target'])
    .select(['sighting', 'checked_at', 'problem', 'reported'])
    .select(
      sql<number>`(select coalesce(max(id), 0) from operations
        where host = hosts.name and result is not null)`.as('last_operation'),
    )
    .select(
      sql<boolean>`exists (select from rollout_hosts where host = hosts.name and claimed) or exists (
        select from gates where host = hosts.name and operation_id is not null)`.as('changing'),
    )
    .where('removed_at', 'is', null)
    .where('intent', '=', 'attached')
    .orderBy('name');
  for (const labels of selectors)
    query = query.where(sql<boolean>`labels @> ${json(labels)}::jsonb`);
  if (names) query = query.where(sql<boolean>`name = any(${names})`);
  return query.execute();
}

function hubDifferences(
  { sighting, facts, generation, last_operation }: Subject,
  target: string | undefined,
  releases: Release[],
): Difference[] {
  // After an operation or an edit the last snapshot is stale, and the host's facts are newer.
  const isFresh = sighting?.generation === generation && sighting.lastOperation === last_operation;
  const { digest } = isFresh ? sighting : facts;
  const differences: Difference[] = [];
  const isOnTarget = releases.some((file) => file.version === target && file.digest === digest);
  if (target !== undefined && !isOnTarget && (isFresh || digest)) {
    const known = releases.find((file) => file.digest === digest)?.version;
    const actual = digest ? (known ?? `sha256:${digest.slice(0, 12)}`) : 'none';
    differences.push({ kind: 'binary', expected: target, actual });
  }
  // A hub that does not say which build it is cannot be told from another.
  if (isFresh && sighting.build && sighting.running !== '' && sighting.running !== sighting.build)
    differences.push({
      kind: 'running',
      expected: sighting.build,
      actual: sighting.running ?? 'none',
    });
  return differences;
}

async function compare(
  { db, credentials }: DriftServices,
  subjects: Subject[],
): Promise<[Subject, HostDrift][]> {
  const fleetTarget = await targetVersion(db);
  const releases = await db.selectFrom('releases').selectAll().execute();
  const keys = new Map<string, Difference[]>();
  for (const { host, provider, state, drift } of await credentials.status(SYSTEM)) {
    const expected = state === 'revoking' ? 'revoked' : 'current';
    const difference: Difference = { kind: 'credential', provider, expected, actual: state };
    if (drift) keys.set(host, [...(keys.get(host) ?? []), difference]);
  }
  return subjects
    .filter(({ changing }) => !changing)
    .map((subject) => {
      const { name: host, own_target, checked_at, problem } = subject;
      const target = own_target ?? fleetTarget;
      const differences = [...hubDifferences(subject, target, releases), ...(keys.get(host) ?? [])];
      const checkedAt = checked_at ? timestamp(checked_at) : undefined;
      return [subject, { host, target, differences, checkedAt, problem: problem ?? undefined }];
    });
}

/** One event for each change, whichever replica notices it. */
function announce(db: Db, { host, target, differences }: HostDrift): Promise<void> {
  return transact(db, async (tx) => {
    const isNews = await tx
      .updateTable('host_drift')
      .set({ reported: json(differences) })
      .where('host', '=', host)
      .where(sql<boolean>`reported <> ${json(differences)}::jsonb`)
      .returning('host')
      .executeTakeFirst();
    const type = differences.length > 0 ? 'drift.detected' : 'drift.cleared';
    if (isNews) await recordEvent(tx, SYSTEM, { type, host, data: { target, differences } });
  });
}

async function refresh(
  services: DriftServices,
  subjects: Subject[],
  signal: AbortSignal,
): Promise<void> {
  const { db } = services;
  const names = subjects.filter(({ changing }) => !changing).map(({ name }) => name);
  await mapConcurrently(names, HOSTS_AT_ONCE, (name) => snapshotHost(services, name, signal));
  for (const [{ reported }, drift] of await compare(services, await readSubjects(db, [], names)))
    if (!isDeepStrictEqual(reported, drift.differences)) await announce(db, drift);
}

export async function listDrift(
  services: DriftServices,
  actor: Actor,
  query: DriftQuery,
  signal: AbortSignal,
): Promise<DriftReport> {
  requireScope(actor, 'read');
  const { db } = services;
  const selectors = [actor.selector, parseSelector(query.selector ?? '')];
  if (query.refresh) await refresh(services, await readSubjects(db, selectors), signal);
  const subjects = await readSubjects(db, selectors);
  const compared = (await compare(services, subjects)).map(([, drift]) => drift);
  return {
    hosts: compared.filter(({ differences, problem }) => differences.length > 0 || problem),
    compared: compared.length,
    changing: subjects.filter(({ changing }) => changing).map(({ name }) => name),
  };
}

/** Checks the hosts that are due. */
export async function watchDrift(
  services: DriftServices,
  intervalSec: number,
  signal: AbortSignal,
): Promise<void> {
  const { db } = services;
  const due = await takeDueHosts(db, intervalSec * 1000);
  if (due.length === 0) return;
  await refresh(services, await readSubjects(db, [], due), signal).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
}

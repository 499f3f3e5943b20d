import { sql } from 'kysely';
import type { Actor, Labels } from '#api/actor';
import { DroverError } from '#api/error';
import { formatSelector } from '#api/labels';
import {
  MAX_ROLLOUT_HOSTS,
  type PlannedHost,
  type RolloutPlan,
  type RolloutSpec,
} from '#api/rollouts';
import { mapConcurrently } from '#async/map-concurrently';
import type { InspectContext } from '#deploys/context';
import type { Host } from '#hosts/hosts';
import { chooseVersion } from '#releases/releases';
import type { Db } from '#store/database';
import type { RolloutDraft } from '#store/schema-rollouts';
import { fromNow, json } from '#store/values';
import { type Assessment, assessHost } from './assess.ts';
import { listClaims } from './records.ts';
import { batchOf, checkRolloutSpec, paceOf } from './spec.ts';

const PLAN_LIFETIME_MS = 15 * 60_000;
const HOSTS_AT_ONCE = 16;
const PLANS_PER_TOKEN = 20;

interface Drafted extends RolloutDraft {
  hosts: Assessment[];
}

async function selectHosts(db: Db, selector: Labels): Promise<Host[]> {
  const hosts = await db
    .selectFrom('hosts')
    .selectAll()
    .where('removed_at', 'is', null)
    .where(sql<boolean>`labels @> ${json(selector)}::jsonb`)
    .orderBy('name')
    .limit(MAX_ROLLOUT_HOSTS + 1)
    .execute();
  if (hosts.length > MAX_ROLLOUT_HOSTS) {
    const message = `A rollout takes up to ${MAX_ROLLOUT_HOSTS} hosts.`;
    throw new DroverError('too_large', message, 'Split the fleet with a selector.');
  }
  if (hosts.length > 0) return hosts;
  const message = `No host matches "${formatSelector(selector)}".`;
  throw new DroverError('not_found', message, '`drover host list` shows hosts and their labels.');
}

/** Orders hosts for choosing canaries: one for each of the release's files first, and healthy ones before others. */
function canariesFirst(changing: Assessment[]): Assessment[] {
  const byFitness = changing.toSorted((a, b) => Number(b.isFit) - Number(a.isFit));
  const firsts = new Map<string | undefined, Assessment>();
  for (const host of byFitness) if (!firsts.has(host.digest)) firsts.set(host.digest, host);
  return [...new Set([...firsts.values(), ...byFitness])];
}

export async function draftRollout(
  context: InspectContext,
  actor: Actor,
  spec: RolloutSpec,
): Promise<Drafted> {
  const selector = checkRolloutSpec(actor, spec);
  const { release: version } = spec;
  if (version !== undefined) await chooseVersion(context.db, version);
  const claims = await listClaims(context.db);
  const assessed = await mapConcurrently(
    await selectHosts(context.db, selector),
    HOSTS_AT_ONCE,
    (host) => assessHost(context, host, spec, claims.get(host.name)),
  );
  const inState = (state: Assessment['state']): Assessment[] =>
    assessed.filter((host) => host.state === state);
  const changing = canariesFirst(inState('pending'));
  const pace = paceOf(spec, changing.length);
  const hosts = [
    ...changing.map((host, index) => ({ ...host, batch: batchOf(index, pace) })),
    ...inState('current'),
    ...inState('blocked'),
  ];
  return { kind: version === undefined ? 'restart' : 'deploy', version, selector, pace, hosts };
}

function viewPlanned(host: Assessment): PlannedHost {
  const { state, batch, platform, digest, warnings } = host;
  const action = state === 'pending' ? 'change' : state;
  const [from, reason] = [host.from_version, host.message];
  return { host: host.host, action, batch, platform, from, digest, reason, warnings };
}

function warningsOf({ hosts, pace }: Drafted): string[] {
  const files = new Set(hosts.flatMap((host) => (host.state === 'pending' ? [host.digest] : [])));
  if (pace.canary === 0 || pace.canary >= files.size) return [];
  return [
    `These hosts get ${files.size} different files, so it takes as many canaries to try each.`,
  ];
}

/** Looks at every host, and changes none. */
export async function planRollout(
  context: InspectContext,
  actor: Actor,
  spec: RolloutSpec,
): Promise<RolloutPlan> {
  const { db } = context;
  const draft = await draftRollout(context, actor, spec);
  const tokenId = actor.token?.id ?? null;
  const { id } = await db
    .insertInto('rollout_plans')
    .values({ token_id: tokenId, draft: json(draft), expires_at: fromNow(PLAN_LIFETIME_MS) })
    .returning('id')
    .executeTakeFirstOrThrow();
  await sql`delete from rollout_plans where id in (select id from rollout_plans
    where token_id = ${tokenId} order by expires_at desc offset ${PLANS_PER_TOKEN})`.execute(db);
  return {
    planId: id,
    kind: draft.kind,
    release: draft.version,
    selector: formatSelector(draft.selector),
    pace: draft.pace,
    hosts: draft.hosts.map(viewPlanned),
    warnings: warningsOf(draft),
  };
}

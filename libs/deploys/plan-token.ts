import { type Selectable, sql } from 'kysely';
import { hashToken } from '#access/tokens';
import { DroverError, type ErrorCode } from '#api/error';
import type { Inspection } from '#host-shell/inspect';
import type { RunningHub } from '#host-shell/probe';
import { staleEntry } from '#hosts/hosts';
import type { Db, Tx } from '#store/database';
import type { Database } from '#store/schema';
import { NOW } from '#store/values';

export const PLAN_LIFETIME_MS = 5 * 60_000;

const TOKEN_FORM = /^[\w-]{32}$/;
const PLAN_AGAIN = 'Plan again.';

export type StoredPlan = Selectable<Database['plans']>;

export interface PlanBasis {
  seen: Inspection;
  running: RunningHub | undefined;
  lastOperation: number;
  /** The target release, if the plan named no version of its own. */
  followedTarget: string | undefined;
}

/** In the order they are compared: AppWire's name for each, and what a change means. */
const BINDINGS = [
  ['config', 'hub.toml-fingerprint', 'hub.toml has changed'],
  ['installed', 'target', 'the installed hub has changed'],
  ['followedTarget', 'target', 'another release has become the target'],
  ['runningVersion', 'running-version', 'another build is running'],
  ['runningHealth', 'running-health', "the hub's health has changed"],
  ['runningSince', 'running-version', 'the hub has restarted'],
  ['lastOperation', 'concurrent-terminal-op', 'another operation has finished'],
] as const;

export function bindingsOf(basis: PlanBasis): Record<(typeof BINDINGS)[number][0], string> {
  const { seen, running, lastOperation, followedTarget } = basis;
  return {
    config: seen.configDigest,
    installed: `${seen.digest ?? 'absent'} ${seen.target}`,
    followedTarget: followedTarget ?? '',
    runningVersion: running?.version ?? '',
    runningHealth: String(running?.healthy ?? false),
    runningSince: running?.startedAt ?? '',
    lastOperation: String(lastOperation),
  };
}

export function operationFinishedMeanwhile(name: string): DroverError {
  return staleEntry(
    'concurrent-terminal-op',
    `An operation on ${name} has just finished.`,
    PLAN_AGAIN,
  );
}

export function checkBindings(plan: StoredPlan, now: PlanBasis): void {
  const current = bindingsOf(now);
  const [, binding, change] = BINDINGS.find(([key]) => plan.bindings[key] !== current[key]) ?? [];
  if (binding) throw staleEntry(binding, `Since ${plan.host} was planned, ${change}.`, PLAN_AGAIN);
}

export function findPlan(db: Db | Tx, host: string): Promise<StoredPlan | undefined> {
  return db.selectFrom('plans').selectAll().where('host', '=', host).executeTakeFirst();
}

/** The plan that this token stands for, if it is this host's and still good. */
export async function requirePlan(db: Db, host: string, token: string): Promise<StoredPlan> {
  const refuse = (code: ErrorCode, message: string): DroverError =>
    new DroverError(code, message, PLAN_AGAIN);
  if (!TOKEN_FORM.test(token)) throw refuse('token_mismatched', 'That is not a plan token.');
  const hash = hashToken(token);
  const plan = await db
    .selectFrom('plans')
    .selectAll()
    .select(sql<boolean>`expires_at <= ${NOW}`.as('expired'))
    .where('token_hash', '=', hash)
    .executeTakeFirst();

  if (plan?.host === host) {
    if (!plan.expired) return plan;
    await db.deleteFrom('plans').where('token_hash', '=', hash).execute();
    throw refuse('token_expired', `The plan for ${host} has expired.`);
  }
  if (plan && !plan.expired) throw refuse('token_mismatched', 'That token is for another host.');
  throw (await findPlan(db, host))
    ? refuse('token_superseded', `A newer plan for ${host} has replaced this one.`)
    : refuse('token_missing', `${host} has no plan; a token works once.`);
}

/** False if the plan has lapsed or gone since it was read. */
export async function consumePlan(tx: Tx, plan: StoredPlan): Promise<boolean> {
  const { numDeletedRows } = await tx
    .deleteFrom('plans')
    .where('token_hash', '=', plan.token_hash)
    .where('expires_at', '>', NOW)
    .executeTakeFirstOrThrow();
  return numDeletedRows === 1n;
}

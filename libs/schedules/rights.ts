import { findActor } from '#access/tokens';
import { type Actor, type Labels, requireScope, type Scope } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import type { RolloutSpec } from '#api/rollouts';
import { SCHEDULE_KINDS, type ScheduleAction, type ScheduleKind } from '#api/schedules';
import { requireRights as requireRolloutRights } from '#rollouts/spec';
import type { Db, Tx } from '#store/database';

const SCOPES: Record<ScheduleKind, Scope> = {
  prompt: 'sessions:write',
  push: 'credentials:write',
  rollout: 'hosts:operate',
  restart: 'hosts:operate',
};

export function kindOf(action: ScheduleAction): ScheduleKind {
  const [kind, another] = SCHEDULE_KINDS.filter((known) => action[known] !== undefined);
  if (kind && !another) return kind;
  throw invalidRequest(`action takes exactly one of ${SCHEDULE_KINDS.join(', ')}.`);
}

export function rolloutOf({ rollout, restart }: ScheduleAction): RolloutSpec | undefined {
  return rollout ?? (restart && { ...restart, restart: true });
}

/** Creating or changing a schedule needs the rights to perform its action and to read the result. */
export function requireRights(actor: Actor, action: ScheduleAction): void {
  requireScope(actor, 'read');
  requireScope(actor, SCOPES[kindOf(action)]);
  const spec = rolloutOf(action);
  if (spec) requireRolloutRights(actor, spec);
}

export function ownerEnded(): DroverError {
  return new DroverError(
    'conflict',
    'The token that owns this schedule was revoked or has expired, or a restore has suspended it.',
    'An admin can keep the schedule with `drover schedule take-over`, or reinstate a suspended token.',
  );
}

/** The schedule's token as it is now. Undefined if it has ended or is suspended. */
export async function presentOwner(
  db: Db | Tx,
  { owner_id, selector }: { owner_id: string | null; selector: Labels },
): Promise<Actor | undefined> {
  const owner = owner_id === null ? undefined : await findActor(db, owner_id);
  return owner && { ...owner, selector: { ...selector, ...owner.selector } };
}

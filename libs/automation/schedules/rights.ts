import { IS_LIVE_TOKEN } from '#access/tokens';
import { type Actor, type Labels, requireScope, type Scope } from '#api/actor';
import { DroverError, invalidRequest } from '#api/error';
import { SCHEDULE_KINDS, type ScheduleAction, type ScheduleKind } from '#api/schedules';
import type { Db, Tx } from '#store/database';

const SCOPES: Record<ScheduleKind, Scope> = {
  prompt: 'sessions:write',
  push: 'credentials:write',
};

export function kindOf(action: ScheduleAction): ScheduleKind {
  const [kind, another] = SCHEDULE_KINDS.filter((known) => action[known] !== undefined);
  if (kind && !another) return kind;
  throw invalidRequest(`action takes exactly one of ${SCHEDULE_KINDS.join(', ')}.`);
}

/** To schedule something, or change its schedule, takes the right to do it and to see how it went. */
export function requireRights(actor: Actor, action: ScheduleAction): void {
  requireScope(actor, 'read');
  requireScope(actor, SCOPES[kindOf(action)]);
}

export function ownerEnded(): DroverError {
  return new DroverError(
    'conflict',
    'The token that owns this schedule was revoked or has expired.',
    'An admin can keep the schedule with `drover schedule take-over`.',
  );
}

/** The schedule's token as it is now. Undefined if it has ended. */
export async function presentOwner(
  db: Db | Tx,
  { owner_id, selector }: { owner_id: string | null; selector: Labels },
): Promise<Actor | undefined> {
  const token = await db
    .selectFrom('tokens')
    .select(['id', 'name', 'scopes', 'selector', 'generation', 'rate_key'])
    .where('id', '=', owner_id)
    .where(IS_LIVE_TOKEN)
    .executeTakeFirst();
  if (!token) return undefined;
  const { id, name, scopes, generation, rate_key } = token;
  return {
    name,
    scopes,
    selector: { ...selector, ...token.selector },
    token: { id, generation, rateKey: rate_key ?? id },
  };
}

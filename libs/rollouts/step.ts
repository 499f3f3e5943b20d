// What the steps of one host share. A step is short, and returns what is to be saved.
import { findActor } from '#access/tokens';
import { type Actor, matches } from '#api/actor';
import { explain } from '#api/error';
import type { RolloutHostState } from '#api/rollouts';
import type { Dispatch } from '#deploys/accept';
import type { DeployContext } from '#deploys/context';
import { findHost, type Host } from '#hosts/hosts';
import type { SessionServices } from '#sessions/sessions';
import type { HostNotes } from '#store/schema-rollouts';
import { reachOf, type Rollout, type RolloutHost } from './records.ts';

const MAX_RETRY_MS = 150_000;

export interface RolloutServices extends SessionServices, DeployContext {
  dispatch: Dispatch;
}

export interface Step {
  services: RolloutServices;
  rollout: Rollout;
  row: RolloutHost;
  /** How long the host has been in its state, by the database's clock. */
  ageMs: number;
  /** Aborts when the step has ended, or is no longer this worker's. */
  signal: AbortSignal;
}

export interface Outcome {
  /** Absent to stay in the same state. */
  state?: RolloutHostState;
  message?: string;
  /** Until the next step. */
  waitMs?: number;
  notes?: HostNotes;
  columns?: Partial<Pick<RolloutHost, 'changed' | 'from_version' | 'from_digest' | 'operation_id'>>;
  cordon?: true;
  /** Why the rollout cannot go on as its present actor. */
  pause?: string;
}

export const TOKEN_ENDED: Outcome = {
  pause:
    'Its token was revoked or has expired, or a restore has suspended it. Resume it with another.',
  waitMs: 1000,
};

/** The rollout's actor with the rights that it has now. Undefined once its token has ended. */
export async function presentActor({ services, rollout }: Step): Promise<Actor | undefined> {
  const { token, requestId } = rollout.actor;
  const actor = token ? await findActor(services.db, token.id) : rollout.actor;
  return actor && { ...actor, requestId };
}

/** The host, if it is unchanged since the rollout was confirmed, or else a message that says what changed. */
export async function confirmedHost({ services, row }: Step): Promise<Host | string> {
  const host = await findHost(services.db, row.host);
  if (!host || host.removed_at || host.incarnation_id !== row.incarnation_id)
    return 'It was removed after the plan.';
  return host.generation === row.generation ? host : 'It was edited after the plan.';
}

/** Like `confirmedHost`, but also checks that an untouched host is still eligible. */
export async function hostToBegin(step: Step): Promise<Host | string> {
  const host = await confirmedHost(step);
  if (typeof host === 'string') return host;
  if (!matches(reachOf(step.rollout), host.labels)) return 'Its labels no longer match.';
  return host.intent === 'detached' ? 'It is detached.' : host;
}

/**
 * Retries with a growing delay, for as long as an operation would wait for its host. After that, returns the result of
 * `giveUp`.
 */
export function retryLater(
  { services, row, ageMs }: Step,
  cause: unknown,
  giveUp: (message: string) => Outcome,
): Outcome {
  const message = typeof cause === 'string' ? cause : explain(cause);
  const { troubleAtMs = ageMs } = row.notes;
  const leftMs = services.timing.unreachableMs - (ageMs - troubleAtMs);
  if (leftMs <= 0) return giveUp(message);
  const waitMs = Math.min(Math.max(500, ageMs - troubleAtMs), MAX_RETRY_MS, leftMs);
  return { message, waitMs, notes: { troubleAtMs } };
}

import type { Actor } from '#api/actor';
import type { Credentials } from '#credentials/credentials';
import type { DeployContext } from '#deploys/context';
import type { SessionServices } from '#sessions/sessions';
import type { Tx } from '#store/database';
import type { FiringProgress } from '#store/schema-schedules';

export interface ScheduleServices extends SessionServices, DeployContext {
  credentials: Credentials;
}

/** One worker's attempt at a firing. An earlier attempt may have stopped at any point. */
export interface Attempt {
  readonly services: ScheduleServices;
  /** The firing's id, by which a host or a rollout recognises a repeated request. */
  readonly id: string;
  /** The schedule's name. */
  readonly title: string | undefined;
  readonly scheduleCreatedAt: Date;
  /** How long ago the firing was made, as of this attempt's start. */
  readonly ageMs: number;
  readonly progress: Readonly<FiringProgress>;
  /** Aborts when the replica stops, or the firing is no longer this worker's. */
  readonly signal: AbortSignal;
  /** Throws if the firing is no longer this worker's. */
  save(change: FiringProgress, tx?: Tx): Promise<void>;
  /** Returns the actor to start the work as. Throws if it is too late, or the owner has lost the right. */
  begin(): Promise<Actor>;
}

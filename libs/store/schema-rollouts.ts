import type { Generated } from 'kysely';
import type { Actor, Labels } from '#api/actor';
import type { Difference } from '#api/drift';
import type { RolloutHostState, RolloutKind, RolloutPace, RolloutState } from '#api/rollouts';
import type { DefaultedJson, Json, NullableJson } from './columns.ts';

export interface DraftHost {
  host: string;
  generation: number;
  incarnation_id: string;
  state: 'pending' | 'current' | 'blocked';
  batch?: number;
  message?: string;
  /** Absent if the rollout has no file for this host. */
  version?: string;
  digest?: string;
  from_version?: string;
  from_digest?: string;
}

/** The plan that a confirmation covers. */
export interface RolloutDraft {
  kind: RolloutKind;
  version?: string;
  rollbackOf?: number;
  selector: Labels;
  pace: RolloutPace;
  hosts: DraftHost[];
}

/** What one attempt at a host passes from step to step. Times count from the start of its current state. */
export interface HostNotes {
  /** The process that the operation left serving. */
  bootId?: string;
  checkRef?: string;
  check?: { turnId: string; sentAtMs: number };
  cordoned?: boolean;
  /** When the present run of failed tries began. */
  troubleAtMs?: number;
  /** Set once the operation that puts the earlier file back exists. */
  revertSent?: boolean;
  /** Why a canary is being reverted. Absent if that is because another canary failed. */
  failure?: string;
}

/** A host's hub, as one drift check found it. */
export interface HubSnapshot {
  generation: number;
  lastOperation: number;
  digest?: string;
  /** The build that the installed file reports. */
  build?: string;
  /** Absent when no hub answers. */
  running?: string;
}

export interface RolloutTables {
  rollout_plans: {
    id: Generated<string>;
    token_id: string | null;
    draft: Json<RolloutDraft>;
    expires_at: Date;
  };
  rollouts: {
    id: Generated<number>;
    /** Used in its operations' ids, because `id` may repeat after a restore. */
    key: Generated<string>;
    client_id: string;
    kind: RolloutKind;
    version: string | null;
    rollback_of: number | null;
    /** The requested selector, narrowed by the creator's. */
    selector: Json<Labels>;
    pace: Json<RolloutPace>;
    /** Whoever last started, resumed or retried it. */
    actor: Json<Actor>;
    state: Generated<RolloutState>;
    /** How a rollout that is stopping will end. */
    ending: 'failed' | 'cancelled' | null;
    /** A rollback that was asked for before this rollout had ended, and has not started yet. */
    rollback_request: NullableJson<{ actor: Actor; clientId: string }>;
    reason: string | null;
    created_at: Generated<Date>;
    finished_at: Date | null;
  };
  rollout_hosts: {
    rollout_id: number;
    position: number;
    host: string;
    generation: number;
    incarnation_id: string;
    batch: number | null;
    state: RolloutHostState;
    message: string | null;
    since: Generated<Date>;
    claimed: boolean;
    version: string | null;
    digest: string | null;
    from_version: string | null;
    from_digest: string | null;
    /** Whether the host may have this rollout's file in place of another. */
    changed: Generated<boolean>;
    earlier_target: string | null;
    attempt: Generated<number>;
    operation_id: number | null;
    notes: DefaultedJson<HostNotes>;
    /** The lease's epoch. Raised by each worker that takes the row, and by whatever takes it from one. */
    turns: Generated<number>;
    /** When the next step may be taken, so also the lease of a running one. Null unless active. */
    due_at: Date | null;
  };
  host_targets: { host: string; version: string; rollout_id: number };
  host_drift: {
    host: string;
    /** When a replica last claimed the host for a drift check. */
    taken_at: Generated<Date>;
    sighting: NullableJson<HubSnapshot>;
    checked_at: Date | null;
    problem: string | null;
    /** The differences that the last event reported. */
    reported: DefaultedJson<Difference[]>;
  };
}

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

/** What a confirmation covers. */
export interface RolloutDraft {
  kind: RolloutKind;
  version?: string;
  rollbackOf?: number;
  selector: Labels;
  pace: RolloutPace;
  hosts: DraftHost[];
}

/** What one attempt at a host passes from step to step. Times count from its state's start. */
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
  /** Why a canary is going back. Absent if that is another canary's fault. */
  failure?: string;
}

/** A host's hub, as one look found it. */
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
    /** Names its operations, which the id would not do uniquely after a restore. */
    key: Generated<string>;
    client_id: string;
    kind: RolloutKind;
    version: string | null;
    rollback_of: number | null;
    /** What was asked for, narrowed by the creator's own. */
    selector: Json<Labels>;
    pace: Json<RolloutPace>;
    /** Whoever last started, resumed or retried it. */
    actor: Json<Actor>;
    state: Generated<RolloutState>;
    /** How a rollout that is stopping will end. */
    ending: 'failed' | 'cancelled' | null;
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
    /** Raised by each worker that takes the row, and by whatever takes it from one. */
    turns: Generated<number>;
    /** When the next step may be taken, so also the lease of a running one. Null unless active. */
    due_at: Date | null;
  };
  host_targets: { host: string; version: string; rollout_id: number };
  host_drift: {
    host: string;
    /** When a replica last took the host for a look. */
    taken_at: Generated<Date>;
    sighting: NullableJson<HubSnapshot>;
    checked_at: Date | null;
    problem: string | null;
    /** The differences of the last event. */
    reported: DefaultedJson<Difference[]>;
  };
}

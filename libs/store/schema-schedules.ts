import type { Generated } from 'kysely';
import type { Labels } from '#api/actor';
import type { ErrorCode } from '#api/error';
import type { FiringState, ScheduleAction } from '#api/schedules';
import type { DefaultedJson, Json } from './columns.ts';

/** What a firing has done so far, for whoever resumes it. */
export interface FiringProgress {
  /** Set before the call that begins the work. From then on, the work may have begun. */
  sent?: boolean;
  /** Starts that got no answer, each of which may have left an empty session. */
  lostStarts?: number;
  session?: string;
  instanceId?: string;
  turnId?: string;
  rolloutId?: string;
}

export interface ScheduleTables {
  schedules: {
    id: string;
    name: string | null;
    /** Null once the owner's token has ended and been pruned. */
    owner_id: string | null;
    /** Its creator's, which still applies after an admin has taken it over. */
    selector: Json<Labels>;
    action: Json<ScheduleAction>;
    cron: string | null;
    at: Date | null;
    time_zone: string;
    grace_sec: number;
    /** Null when it has no time left. */
    next_at: Date | null;
    paused_because: string | null;
    created_at: Generated<Date>;
  };
  schedule_firings: {
    id: Generated<string>;
    /** Orders the history. Times could not, because a clock can be set back. */
    serial: Generated<number>;
    schedule_id: string;
    due_at: Date;
    manual: Generated<boolean>;
    state: FiringState;
    message: string | null;
    error_code: ErrorCode | null;
    progress: DefaultedJson<FiringProgress>;
    /** Raised by each worker that takes the lease. */
    claims: Generated<number>;
    leased_at: Generated<Date>;
    lease_expires_at: Generated<Date>;
    /** Since when every attempt has failed with a retryable error. */
    stalled_since: Date | null;
    created_at: Generated<Date>;
    finished_at: Date | null;
  };
}

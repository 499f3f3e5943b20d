import type { Generated } from 'kysely';

export interface CordonTables {
  cordons: {
    host: string;
    /** `operator`, or `rollout ID`. */
    holder: string;
    actor: string;
    reason: string | null;
    created_at: Generated<Date>;
    /** Whether `host.drained` has been recorded for this cordon. */
    drained: Generated<boolean>;
  };
  /** A start or fork that is on its way to a host, which a drain must wait for. */
  session_starts: { id: string; host: string; replica_id: string; expires_at: Date };
  /** A host that a selector has just chosen for a session which is not active there yet. */
  placements: { id: Generated<string>; host: string; session_id: string | null; expires_at: Date };
}

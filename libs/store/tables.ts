import type { Database } from './schema.ts';

export interface TableRule {
  /**
   * `state` is backed up, and a row of it shows that a database is in use. `bookkeeping` is backed
   * up, but a server that has merely started has some. `leases` belong to running processes, and
   * are left out of backups.
   */
  holds: 'state' | 'bookkeeping' | 'leases';
  /** The settings that say how much is kept, or else why the table does not grow with time. */
  kept: [`DROVER_${string}`, ...`DROVER_${string}`[]] | { bound: string };
}

/** A table that is missing here fails the type check, and a test against the real schema. */
export const TABLES: Record<keyof Database, TableRule> = {
  installation: { holds: 'bookkeeping', kept: { bound: 'One row' } },
  tokens: { holds: 'bookkeeping', kept: ['DROVER_TOKEN_RETENTION_DAYS'] },
  shares: { holds: 'state', kept: ['DROVER_TOKEN_RETENTION_DAYS'] },
  pairings: { holds: 'leases', kept: { bound: 'Ten minutes' } },
  // Not backed up, so a restore undoes no sign-out.
  sign_ins: { holds: 'leases', kept: { bound: 'About 200 for each token, for a year after use' } },
  client_settings: { holds: 'state', kept: { bound: 'Three for each selector that a token has' } },
  idempotency_keys: { holds: 'bookkeeping', kept: ['DROVER_IDEMPOTENCY_HOURS'] },
  events: { holds: 'bookkeeping', kept: ['DROVER_EVENT_RETENTION_DAYS'] },
  webhooks: { holds: 'state', kept: { bound: 'Until it is deleted, or its token is' } },
  webhook_deliveries: { holds: 'state', kept: ['DROVER_WEBHOOK_RETENTION_DAYS'] },
  hosts: { holds: 'state', kept: ['DROVER_REMOVED_HOST_RETENTION_DAYS'] },
  host_receipts: { holds: 'state', kept: ['DROVER_RECEIPT_RETENTION_DAYS'] },
  cordons: { holds: 'state', kept: { bound: 'One for each host and holder' } },
  session_starts: { holds: 'leases', kept: { bound: 'One for each start in flight' } },
  placements: { holds: 'leases', kept: { bound: 'Until seconds after its start' } },
  schedules: { holds: 'state', kept: { bound: 'At most 1,000' } },
  schedule_firings: { holds: 'state', kept: { bound: 'The newest 200 of each schedule' } },
  remnants: { holds: 'state', kept: ['DROVER_REMNANT_RETENTION_DAYS'] },
  releases: { holds: 'state', kept: ['DROVER_RELEASE_RETENTION_DAYS'] },
  release_files: { holds: 'state', kept: ['DROVER_RELEASE_RETENTION_DAYS'] },
  release_chunks: { holds: 'state', kept: ['DROVER_RELEASE_RETENTION_DAYS'] },
  operations: {
    holds: 'state',
    kept: ['DROVER_OPERATION_RETENTION_DAYS', 'DROVER_OPERATIONS_PER_HOST'],
  },
  rollouts: { holds: 'state', kept: ['DROVER_ROLLOUT_RETENTION_DAYS'] },
  rollout_hosts: { holds: 'state', kept: ['DROVER_ROLLOUT_RETENTION_DAYS'] },
  rollout_plans: { holds: 'leases', kept: { bound: '20 for each token, for 15 minutes' } },
  host_targets: { holds: 'state', kept: { bound: 'One for each host' } },
  host_drift: { holds: 'state', kept: { bound: 'One for each host' } },
  sessions: { holds: 'state', kept: ['DROVER_SESSIONS_PER_HOST'] },
  session_owners: {
    holds: 'state',
    kept: ['DROVER_SESSIONS_PER_HOST', 'DROVER_EVENT_RETENTION_DAYS'],
  },
  pin_sections: { holds: 'state', kept: { bound: '200' } },
  session_marks: { holds: 'state', kept: ['DROVER_MARK_RETENTION_DAYS'] },
  project_marks: { holds: 'state', kept: ['DROVER_MARK_RETENTION_DAYS'] },
  session_changes: { holds: 'bookkeeping', kept: { bound: 'Until navigation has caught up' } },
  navigation_hosts: { holds: 'bookkeeping', kept: { bound: 'One for each host' } },
  navigation_rows: { holds: 'bookkeeping', kept: ['DROVER_SESSIONS_PER_HOST'] },
  navigation_tallies: { holds: 'bookkeeping', kept: ['DROVER_SESSIONS_PER_HOST'] },
  inbox_items: {
    holds: 'bookkeeping',
    kept: { bound: '22 for each live session, and 1 for each other' },
  },
  // Not backed up, so a restore starts new generations.
  navigation_views: {
    holds: 'leases',
    kept: { bound: 'One for each selector used in the last day' },
  },
  navigation_resources: {
    holds: 'leases',
    kept: { bound: "A view's projects, and for a day what has gone" },
  },
  navigation_log: { holds: 'leases', kept: { bound: '256 for each view' } },
  search_sessions: { holds: 'state', kept: ['DROVER_SESSIONS_PER_HOST'] },
  search_messages: { holds: 'state', kept: { bound: 'The newest 1,000 of each listed session' } },
  usage_turns: { holds: 'state', kept: ['DROVER_USAGE_RETENTION_DAYS'] },
  usage_open_turns: { holds: 'state', kept: ['DROVER_USAGE_RETENTION_DAYS'] },
  usage_days: { holds: 'state', kept: ['DROVER_USAGE_RETENTION_DAYS'] },
  budgets: { holds: 'state', kept: { bound: 'Until it is removed; at most 100' } },
  credentials: { holds: 'state', kept: { bound: 'One for each provider' } },
  retired_keys: { holds: 'state', kept: { bound: 'The newest 256' } },
  credential_deliveries: { holds: 'state', kept: { bound: 'One for each host and provider' } },
  replicas: { holds: 'leases', kept: { bound: 'Until 10 minutes after the replica stops' } },
  links: { holds: 'leases', kept: { bound: 'One for each open link' } },
  gates: { holds: 'leases', kept: { bound: 'One for each host' } },
  plans: { holds: 'leases', kept: { bound: 'One for each host' } },
  jobs: { holds: 'leases', kept: { bound: 'Until 10 minutes after the job has ended' } },
};

export function tablesHolding(...kinds: TableRule['holds'][]): string[] {
  return Object.entries(TABLES).flatMap(([name, { holds }]) =>
    kinds.includes(holds) ? [name] : [],
  );
}

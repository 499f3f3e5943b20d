import type { Generated } from 'kysely';
import type { Actor, Labels, Scope } from '#api/actor';
import type { ErrorRecord } from '#api/error';
import type { Attestation, HostEntry, HostView } from '#api/hosts';
import type { OperationState } from '#api/operations';
import type { DefaultedJson, Json, NullableJson } from './columns.ts';
import type { SharingTables } from './schema-sharing.ts';
import type { NavigationTables } from './schema-navigation.ts';
import type { SearchTables } from './schema-search.ts';
import type { UsageTables } from './schema-usage.ts';
import type { CordonTables } from './schema-cordons.ts';
import type { ScheduleTables } from './schema-schedules.ts';
import type { RolloutTables } from './schema-rollouts.ts';

/** What Drover last learned about a host. */
export interface HostFacts {
  os?: string;
  arch?: string;
  binary?: string;
  /** The machine's own name and Drover's directory there, which two names of one host share. */
  account?: string;
  /** Where the hub keeps its state, API keys included. */
  stateRoot?: string;
  /** Equal for hosts that read the same `authorized_keys`. */
  keysFile?: string;
  /** The PATH that the hub is run with. */
  searchPath?: string;
  /** SHA-256 of the installed binary. */
  digest?: string;
  serverName?: string;
  serverVersion?: string;
  hubVersion?: string;
  features?: Record<string, boolean>;
}

/** What a deploy installs. */
export interface Deployment {
  version: string;
  digest: string;
  /** Absent for a rollback, whose file was kept on the host. */
  release?: { fileId: string; size: number; family: string };
  targetPath: string;
  replace: boolean;
}

export interface OperationResult {
  ok: boolean;
  message: string;
  errorCode?: string;
  rolledBack?: boolean;
}

export interface StoredJump {
  address: string;
  user?: string;
  /** Base64. Without one, the login uses Drover's own key. */
  sealedKey?: string;
  hostKey?: { fingerprint: string; type?: string };
}

export interface StoredMachine {
  entry: HostEntry;
  host_key: NonNullable<StoredJump['hostKey']> | null;
  facts: HostFacts;
}

export interface Pair {
  generation: number;
  incarnation_id: string;
}

export interface Database
  extends
    SharingTables,
    CordonTables,
    RolloutTables,
    ScheduleTables,
    NavigationTables,
    SearchTables,
    UsageTables {
  installation: {
    id: string;
    sealed_ssh_key: Buffer;
    ssh_public_key: string;
    /** The key before this one, for as long as a rotation is unfinished. */
    sealed_old_ssh_key: Buffer | null;
    default_host: string | null;
    target_version: string | null;
    /** Turns that ended before this count as seen. */
    marks_since: Generated<Date>;
    /** When the text that was copied from hosts is next to be checked for the vault's keys. */
    scrub_due_at: Date | null;
  };
  tokens: {
    id: Generated<string>;
    name: string;
    hash: Buffer;
    scopes: Scope[];
    selector: DefaultedJson<Labels>;
    created_at: Generated<Date>;
    /** The token that created this one. This one ends when its owner does. */
    owner_id: string | null;
    /** The token whose rate limit this one shares. */
    rate_key: string | null;
    /** Counts secrets: a rotation keeps the row. */
    generation: Generated<number>;
    old_hash: Buffer | null;
    old_generation: number | null;
    old_expires_at: Date | null;
    expires_at: Date | null;
    revoked_at: Date | null;
    last_used_at: Date | null;
    /** A paired device's token is revoked if it is still unused then. */
    use_by: Date | null;
    /** Set by a restore, until an admin reinstates it. */
    suspended: Generated<boolean>;
  };
  idempotency_keys: {
    token_id: string;
    key: string;
    /** The request's SHA-256, sealed, so that a stolen table cannot be used to guess its secrets. */
    fingerprint: Buffer;
    retry_id: Generated<string>;
    attempt: Generated<number>;
    lease_expires_at: Date;
    /** What the first attempt chose and later ones must repeat, as a JSON string. */
    pinned: string | null;
    /** Null until there is an answer to replay. */
    status: number | null;
    content_type: string | null;
    sealed_answer: Buffer | null;
    expires_at: Date;
  };
  events: {
    id: Generated<number>;
    at: Generated<Date>;
    type: string;
    host: string | null;
    actor: string;
    token_id: string | null;
    request_id: Generated<string>;
    data: Json<Record<string, unknown>>;
    /** Counts events in the order of their commits, which `id` does not. */
    position: Generated<number>;
    mark: Generated<string>;
    incarnation_id: Generated<string | null>;
    /** Only on `host.removed`. */
    last_labels: NullableJson<Labels>;
  };
  webhooks: {
    id: string;
    owner_id: string;
    url: string;
    description: string;
    types: string[];
    selector: Json<Labels>;
    /** The secret, then after a space the one before it. */
    sealed_secrets: Buffer;
    overlap_ends_at: Date | null;
    paused: Generated<boolean>;
    /** Events up to this position have been turned into deliveries. */
    position: number;
    /** Raised by each worker that takes the lease. */
    claims: Generated<number>;
    lease_expires_at: Generated<Date>;
    created_at: Generated<Date>;
  };
  webhook_deliveries: {
    id: Generated<string>;
    serial: Generated<number>;
    webhook_id: string;
    event_id: number;
    state: Generated<'pending' | 'delivered' | 'failed'>;
    /** Raised by a redelivery, so that an earlier attempt cannot set its result. */
    round: Generated<number>;
    failures: Generated<number>;
    attempts: DefaultedJson<{ at: string; ms: number; status?: number; error?: string }[]>;
    attempt_count: Generated<number>;
    due_at: Generated<Date>;
    deadline: Date;
    created_at: Generated<Date>;
  };
  replicas: {
    id: string;
    name: string;
    watches: boolean;
    expires_at: Date;
    /** From this moment the replica forwards nothing, unless it has renewed. */
    silent_at: Date;
    version: string | null;
    /** The secret keys that it has, with the one that it seals with first. */
    secret_key_ids: Generated<string[]>;
    /** How far its clock is ahead of the database's. */
    clock_offset_ms: Generated<number>;
  };
  hosts: Pair & {
    name: string;
    entry: Json<HostEntry>;
    /** The generation at which this name first appeared. */
    first_generation: number;
    presence_epoch: number;
    labels: DefaultedJson<Labels>;
    sealed_key: Buffer | null;
    host_key: NullableJson<{ fingerprint: string; type?: string }>;
    jumps: DefaultedJson<StoredJump[]>;
    /** Whether the unfinished rotation, if there is one, is done with this host. */
    key_moved: Generated<boolean>;
    key_move_error: string | null;
    /** When to try next. Null waits for the operator. */
    key_move_at: Generated<Date | null>;
    intent: Generated<'new' | 'attached' | 'detached'>;
    blocked: Generated<boolean>;
    /** Raised to make the watcher connect now; it answers by raising `attach_served`. */
    attach_requests: Generated<number>;
    attach_served: Generated<number>;
    watcher_id: string | null;
    online: Generated<boolean>;
    last_seen_at: Date | null;
    last_attach_error: string | null;
    facts: DefaultedJson<HostFacts>;
    revivals: Generated<number>;
    revivals_since: Date | null;
    /** The highest epoch that this database has tried to write to the host's fence. */
    fence_epoch: Generated<number>;
    removed_at: Date | null;
    retained_rows: number | null;
    rows_truncated: Generated<boolean>;
  };
  host_receipts: Pair & {
    id: Generated<number>;
    mutation_id: string;
    host: string;
    method: 'add' | 'update' | 'remove';
    /** Null once pruned; the row then only marks the id as used. */
    result: NullableJson<HostView>;
    remnant_id: string | null;
    was_attached: Generated<boolean>;
    created_at: Generated<Date>;
  };
  gates: {
    host: string;
    epoch: number;
    purpose: string;
    operation_id: number | null;
    expires_at: Date;
  };
  links: { id: string; replica_id: string; host: string; generation: number };
  remnants: Pair & {
    id: Generated<string>;
    host: string;
    seam: 'update-host' | 'remove-host';
    host_view: Json<HostView>;
    uninstall: boolean;
    uninstalled: Generated<boolean>;
    /** The remnant is about a machine that the host pointed to before an update. It does not block the host's name. */
    former: Generated<boolean>;
    /** Drover has not yet logged in with the new entry, which may lead to this same machine. */
    undecided: Generated<boolean>;
    /** With `sealed_key` and `jumps`, the login for a machine that is still to be cleaned. */
    machine: NullableJson<StoredMachine>;
    sealed_key: Buffer | null;
    jumps: DefaultedJson<StoredJump[]>;
    /** The providers whose keys are still to be cleared there. */
    providers: DefaultedJson<string[]>;
    /** Drover has still to take its keys off the machine. */
    withdraw: Generated<boolean>;
    /** Only Drover's line in `authorized_keys` is left to remove, so this remnant no longer counts as needing it. */
    leaving: Generated<boolean>;
    reason: string;
    created_at: Generated<Date>;
    /** Until then, the update or remove that made it is still waiting for confirmation. */
    opens_at: Date;
    retry_at: Date;
    cleared_at: Date | null;
    attestation: NullableJson<Attestation>;
  };
  jobs: {
    id: Generated<string>;
    kind: string;
    host: string;
    input: Json<unknown>;
    actor: Json<Actor>;
    attempts: Generated<number>;
    /** The last attempt that succeeded or failed. Those after it were interrupted, or are running. */
    ended_attempts: Generated<number>;
    failures: Generated<number>;
    /** When a duplicate that came during this attempt is to run. */
    again_at: Date | null;
    lease_expires_at: Generated<Date>;
    deadline: Date;
    outcome: NullableJson<{ result?: unknown; error?: ErrorRecord }>;
  };
  release_files: { id: Generated<string>; created_at: Generated<Date> };
  release_chunks: { file_id: string; position: number; bytes: Buffer };
  releases: {
    version: string;
    platform: string;
    family: string;
    digest: string;
    size: number;
    file_id: string;
    created_at: Generated<Date>;
  };
  plans: Pair & {
    host: string;
    token_hash: Buffer;
    bindings: Json<Record<string, string>>;
    deployment: Json<Deployment>;
    expires_at: Date;
  };
  operations: Pair & {
    id: Generated<number>;
    client_operation_id: string;
    host: string;
    kind: 'deploy' | 'restart';
    state: Generated<OperationState>;
    actor: Json<Actor>;
    deployment: NullableJson<Deployment>;
    checkpoint: NullableJson<{ step: string }>;
    progress: DefaultedJson<{ ts: string; message: string }[]>;
    progress_total: Generated<number>;
    /** How many workers have taken this operation since its last checkpoint. */
    takeovers: Generated<number>;
    unreachable_since: Date | null;
    cancel_requested: Generated<boolean>;
    result: NullableJson<OperationResult>;
    created_at: Generated<Date>;
    updated_at: Generated<Date>;
    compaction: number | null;
  };
  sessions: {
    host: string;
    id: string;
    incarnation_id: string;
    thread: string;
    status: string;
    live: boolean;
    subagent: boolean;
    created_sec: number;
    updated_sec: number;
    title: string;
    search: string;
    seen_at: Date;
  };
  session_owners: {
    host: string;
    id: string;
    name: string;
    token_id: string | null;
    created_at: Generated<Date>;
  };
  credentials: {
    provider: string;
    sealed_value: Buffer;
    revision: string;
    /** Pushes that were asked for before this are not carried out. */
    revoke_asked_at: Date | null;
    /** Set by a restore. The key is not pushed until it is reinstated or set again. */
    suspended: Generated<boolean>;
    updated_at: Generated<Date>;
  };
  /** Keys that have left the vault, as fingerprints by which they are still masked. */
  retired_keys: { revision: string; sealed_fingerprints: Buffer; retired_at: Generated<Date> };
  credential_deliveries: {
    host: string;
    provider: string;
    incarnation_id: string;
    state: 'delivered' | 'skipped' | 'failed' | 'revoking' | 'revoked';
    revision: string | null;
    /** Whether some key that Drover sent may be on the host. */
    may_hold: boolean;
    /** Revoked, and not set since, so that only a forced push sends it. */
    withheld: Generated<boolean>;
    reason: string | null;
    at: Generated<Date>;
  };
}

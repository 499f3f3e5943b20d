import { type DroverError, type ErrorCode, explain } from '#api/error';
import { WireCode, type WireError, wireError } from '#appwire/errors';

const { invalidParams, conflict, unavailable, internal } = WireCode;

const INVALID = [invalidParams, 'invalidParams'] as const;
const CONFLICT = [conflict, 'conflict'] as const;
/** Asking again will not help until someone acts. */
const PERMANENT = [unavailable, 'actionUnavailable'] as const;
const TRANSIENT = [unavailable, 'sessionUnavailable'] as const;
const LAUNCH = [unavailable, 'hubLaunch'] as const;

const ON_THE_WIRE: Record<ErrorCode, readonly [code: number, info: string]> = {
  invalid_request: INVALID,
  not_found: INVALID,
  host_not_found: INVALID,
  host_exists: INVALID,
  too_large: INVALID,
  invalid_host_field: [invalidParams, 'invalidHostField'],
  remnant_not_found: [invalidParams, 'teardown-unknown-key'],
  section_not_found: [invalidParams, 'resourceNotFound'],
  conflict: CONFLICT,
  release_in_use: CONFLICT,
  cancelled: CONFLICT,
  conflicting_idempotency_key: CONFLICT,
  request_in_progress: CONFLICT,
  stale_entry: [conflict, 'stale-entry'],
  conflicting_mutation_id: [conflict, 'conflicting-mutation-id'],
  conflicting_operation_id: [conflict, 'conflicting-operation-id'],
  host_busy_operation: [conflict, 'host-busy-operation'],
  host_busy_transient: [conflict, 'host-busy-transient'],
  token_missing: [conflict, 'token-missing'],
  token_mismatched: [conflict, 'token-mismatched'],
  token_superseded: [conflict, 'token-superseded'],
  token_expired: [conflict, 'token-expired'],
  remnant_open: [conflict, 'remnant-open'],
  tombstone_capacity: [conflict, 'tombstone-capacity'],
  cursor_expired: [conflict, 'cursor-invalidated'],
  cursor_invalidated: [conflict, 'cursor-invalidated'],
  unauthenticated: PERMANENT,
  forbidden: PERMANENT,
  action_unavailable: PERMANENT,
  host_fenced: PERMANENT,
  host_cordoned: PERMANENT,
  host_key_changed: PERMANENT,
  host_key_unknown: PERMANENT,
  host_auth_failed: PERMANENT,
  host_unsupported: PERMANENT,
  host_unreachable: TRANSIENT,
  host_command_failed: TRANSIENT,
  hub_unavailable: TRANSIENT,
  store_unavailable: TRANSIENT,
  timed_out: TRANSIENT,
  no_release: LAUNCH,
  replace_required: LAUNCH,
  release_invalid: LAUNCH,
  hub_launch_failed: LAUNCH,
  disk_full: LAUNCH,
  worker_crash_loop: LAUNCH,
  probe_failed: [unavailable, 'probe-failed'],
  too_many_requests: [unavailable, 'connectionBackpressure'],
  outcome_unknown: [internal, 'mutationOutcomeUnknown'],
  internal: [internal, 'internal'],
};

/** `droverCode` keeps the finer distinction that REST makes. */
export function toWireError(error: DroverError): WireError {
  const [code, info] = ON_THE_WIRE[error.code];
  return wireError(code, info, explain(error), { ...error.data, droverCode: error.code });
}

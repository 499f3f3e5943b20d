import { NoReply, WireCode, WireError, wireError } from '#appwire/errors';

export interface ErrorKind {
  status: number;
  /** AppWire's code, and its `evenerErrorInfo`. Evener's clients branch on both. */
  wire: readonly [code: number, info: string];
  /** The cause can go away by itself, so the same call may succeed later. */
  retry?: true;
}

const { invalidParams, conflict, unavailable, internal } = WireCode;
const INVALID = [invalidParams, 'invalidParams'] as const;
const CONFLICT = [conflict, 'conflict'] as const;
const ACTION = [unavailable, 'actionUnavailable'] as const;
const SESSION = [unavailable, 'sessionUnavailable'] as const;
const LAUNCH = [unavailable, 'hubLaunch'] as const;

const TABLE = {
  invalid_request: { status: 400, wire: INVALID },
  invalid_host_field: { status: 400, wire: [invalidParams, 'invalidHostField'] },
  unauthenticated: { status: 401, wire: ACTION },
  forbidden: { status: 403, wire: ACTION },
  not_found: { status: 404, wire: INVALID },
  host_not_found: { status: 404, wire: INVALID },
  remnant_not_found: { status: 404, wire: [invalidParams, 'teardown-unknown-key'] },
  section_not_found: { status: 404, wire: [invalidParams, 'resourceNotFound'] },
  conflict: { status: 409, wire: CONFLICT },
  host_exists: { status: 409, wire: INVALID },
  stale_entry: { status: 409, wire: [conflict, 'stale-entry'] },
  conflicting_mutation_id: { status: 409, wire: [conflict, 'conflicting-mutation-id'] },
  conflicting_operation_id: { status: 409, wire: [conflict, 'conflicting-operation-id'] },
  conflicting_idempotency_key: { status: 409, wire: CONFLICT },
  request_in_progress: { status: 409, wire: CONFLICT, retry: true },
  host_busy_operation: { status: 409, wire: [conflict, 'host-busy-operation'], retry: true },
  host_busy_transient: { status: 409, wire: [conflict, 'host-busy-transient'], retry: true },
  token_missing: { status: 409, wire: [conflict, 'token-missing'] },
  token_mismatched: { status: 409, wire: [conflict, 'token-mismatched'] },
  token_superseded: { status: 409, wire: [conflict, 'token-superseded'] },
  token_expired: { status: 409, wire: [conflict, 'token-expired'] },
  remnant_open: { status: 409, wire: [conflict, 'remnant-open'] },
  tombstone_capacity: { status: 409, wire: [conflict, 'tombstone-capacity'] },
  cursor_invalidated: { status: 409, wire: [conflict, 'cursor-invalidated'] },
  action_unavailable: { status: 409, wire: ACTION },
  host_fenced: { status: 409, wire: ACTION },
  host_cordoned: { status: 409, wire: ACTION },
  no_release: { status: 409, wire: LAUNCH },
  replace_required: { status: 409, wire: LAUNCH },
  release_in_use: { status: 409, wire: CONFLICT },
  cancelled: { status: 409, wire: CONFLICT },
  cursor_expired: { status: 410, wire: [conflict, 'cursor-invalidated'] },
  too_large: { status: 413, wire: INVALID },
  too_many_requests: { status: 429, wire: [unavailable, 'connectionBackpressure'], retry: true },
  internal: { status: 500, wire: [internal, 'internal'] },
  worker_crash_loop: { status: 500, wire: LAUNCH },
  host_key_changed: { status: 502, wire: ACTION },
  host_key_unknown: { status: 502, wire: ACTION },
  host_auth_failed: { status: 502, wire: ACTION },
  host_unsupported: { status: 502, wire: ACTION },
  host_command_failed: { status: 502, wire: SESSION },
  host_unreachable: { status: 502, wire: SESSION, retry: true },
  hub_unavailable: { status: 502, wire: SESSION, retry: true },
  hub_launch_failed: { status: 502, wire: LAUNCH },
  disk_full: { status: 502, wire: LAUNCH },
  release_invalid: { status: 502, wire: LAUNCH },
  probe_failed: { status: 502, wire: [unavailable, 'probe-failed'] },
  outcome_unknown: { status: 502, wire: [internal, 'mutationOutcomeUnknown'] },
  store_unavailable: { status: 503, wire: SESSION, retry: true },
  timed_out: { status: 504, wire: SESSION, retry: true },
} satisfies Record<string, ErrorKind>;

export type ErrorCode = keyof typeof TABLE;

/** Every way a call can fail. `npm run reference` copies this table into the manual. */
export const ERRORS: Record<ErrorCode, ErrorKind> = TABLE;

export interface ErrorRecord {
  code: ErrorCode;
  message: string;
  next: string;
  data?: Record<string, unknown>;
}

/** The one error type: a stable code, the cause, and what to do next. */
export class DroverError extends Error {
  /** The cause is a deadline that passed. It is not sent or stored. */
  declare timedOut?: boolean;

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly next: string,
    readonly data?: Record<string, unknown>,
  ) {
    super(message);
  }

  static from({ code, message, next, data }: ErrorRecord): DroverError {
    return new DroverError(code, message, next, data);
  }

  toJSON(): ErrorRecord {
    return { code: this.code, message: this.message, next: this.next, data: this.data };
  }
}

export function hasCode<Code extends ErrorCode>(
  error: unknown,
  ...codes: Code[]
): error is DroverError & { code: Code } {
  return error instanceof DroverError && codes.includes(error.code as Code);
}

/**
 * Whether the same call may succeed later, with nobody doing anything. Whether it is safe to send
 * twice is for the caller to know.
 */
export function isRetryable(error: unknown): boolean {
  if (error instanceof NoReply) return true;
  if (!(error instanceof DroverError || error instanceof WireError)) return false;
  const isInvited = error.data?.retryDisposition === 'automatic';
  // A newer server may send a code that this table lacks.
  const canRetry = (code: unknown): boolean =>
    typeof code === 'string' && ERRORS[code as ErrorCode]?.retry === true;
  if (error instanceof DroverError)
    return error.code === 'outcome_unknown' ? isInvited : canRetry(error.code);
  // A hub invites a retry here too, but it means a new read. The same cursor stays stale.
  if (error.info === 'transcriptItemCursorStale') return false;
  return isInvited || error.info === 'sessionUnavailable' || canRetry(error.data?.droverCode);
}

/** `droverCode` keeps the finer distinction that REST makes. */
export function toWireError(error: DroverError): WireError {
  const [code, info] = ERRORS[error.code].wire;
  const data: Record<string, unknown> = { ...error.data, droverCode: error.code };
  // In AppWire, only `invalidHostField` names a field.
  if (error.code === 'invalid_request')
    for (const key of ['field', 'otherFields']) delete data[key];
  return wireError(code, info, explain(error), data);
}

/** The cause and the next step as one text, for doors that have room for only one. */
export function explain(error: unknown): string {
  if (error instanceof DroverError) return `${error.message} ${error.next}`;
  return error instanceof Error ? error.message : String(error);
}

export function invalidRequest(message: string, next = 'Correct it and try again.'): DroverError {
  return new DroverError('invalid_request', message, next);
}

export function internalError(): DroverError {
  return new DroverError(
    'internal',
    'Drover hit an unexpected error.',
    "The replica's log has the details.",
  );
}

/** An error that says something of the host, and not of Drover. */
export function isAboutHost(error: unknown): error is DroverError {
  return error instanceof DroverError && !hasCode(error, 'store_unavailable');
}

/** The call may have run, so its effect must be checked before it is sent again. */
export function outcomeUnknown(message: string, next: string, data?: object): DroverError {
  const advice = { mutationOutcome: 'unknown', retryDisposition: 'blocked' };
  return new DroverError('outcome_unknown', message, next, { ...data, ...advice });
}

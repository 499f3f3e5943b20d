/** Every way a call can fail. REST publishes these codes; `/rpc` maps them to AppWire's. */
export const ERROR_STATUS = {
  invalid_request: 400,
  invalid_host_field: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  host_not_found: 404,
  remnant_not_found: 404,
  section_not_found: 404,
  conflict: 409,
  host_exists: 409,
  stale_entry: 409,
  conflicting_mutation_id: 409,
  conflicting_operation_id: 409,
  conflicting_idempotency_key: 409,
  request_in_progress: 409,
  host_busy_operation: 409,
  host_busy_transient: 409,
  token_missing: 409,
  token_mismatched: 409,
  token_superseded: 409,
  token_expired: 409,
  remnant_open: 409,
  tombstone_capacity: 409,
  cursor_invalidated: 409,
  action_unavailable: 409,
  host_fenced: 409,
  host_cordoned: 409,
  no_release: 409,
  replace_required: 409,
  release_in_use: 409,
  cancelled: 409,
  cursor_expired: 410,
  too_large: 413,
  too_many_requests: 429,
  internal: 500,
  worker_crash_loop: 500,
  host_key_changed: 502,
  host_key_unknown: 502,
  host_auth_failed: 502,
  host_unsupported: 502,
  host_command_failed: 502,
  host_unreachable: 502,
  hub_unavailable: 502,
  hub_launch_failed: 502,
  disk_full: 502,
  release_invalid: 502,
  probe_failed: 502,
  outcome_unknown: 502,
  store_unavailable: 503,
  timed_out: 504,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorRecord {
  code: ErrorCode;
  message: string;
  next: string;
  data?: Record<string, unknown>;
}

/** The one error type: a stable code, the cause, and what to do next. */
export class DroverError extends Error {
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

/** The call may have run, and is not safe to send again without a look. */
export function outcomeUnknown(message: string, next: string, data?: object): DroverError {
  const advice = { mutationOutcome: 'unknown', retryDisposition: 'blocked' };
  return new DroverError('outcome_unknown', message, next, { ...data, ...advice });
}

import { DroverError, type ErrorCode, hasCode, outcomeUnknown } from '#api/error';
import { WireCode, WireError } from '#appwire/errors';
import { LostReply } from './failures.ts';

const MAX_QUOTED_CHARS = 2000;

type Meaning = readonly [code: ErrorCode, next: string];

const INVALID: Meaning = ['invalid_request', 'Correct it and try again.'];
const GONE: Meaning = ['not_found', 'Check the name; GET /v1/sessions lists the sessions.'];
const PASSING: Meaning = ['hub_unavailable', 'Try again.'];

const BY_INFO = new Map<unknown, Meaning>([
  ['resourceNotFound', GONE],
  ['pathOutsideSession', ['forbidden', "Name a file inside the session's directory."]],
  ['transcriptItemCursorStale', ['cursor_invalidated', 'Read again without the cursor.']],
  ['connectionBackpressure', ['too_many_requests', 'Send it again later.']],
  ['mutationOutcomeUnknown', ['outcome_unknown', 'Check whether it took effect.']],
  ['sessionUnavailable', PASSING],
  ['hubLaunch', ['hub_launch_failed', "`drover host logs` shows that hub's log."]],
]);

const BY_CODE = new Map<number, Meaning>([
  [WireCode.invalidRequest, INVALID],
  [WireCode.invalidParams, INVALID],
  [WireCode.methodNotFound, ['host_unsupported', 'Deploy a hub that has this method.']],
  [WireCode.conflict, ['conflict', 'Check the present state, then try again.']],
  [WireCode.unavailable, ['action_unavailable', 'Asking again will not help until that changes.']],
]);

function meaningOf({ code, info, data }: WireError): Meaning {
  if (data?.mutationOutcome === 'targetDeleted') return GONE;
  const known = BY_INFO.get(info) ?? BY_CODE.get(code);
  if (known) return known;
  if (data?.retryDisposition === 'automatic') return PASSING;
  return ['host_command_failed', "`drover host logs` shows that hub's log."];
}

/**
 * A relayed call's failure, for a caller that does not speak AppWire. The protocol has one error
 * for a host that was never asked and for a reply that was lost; here they differ.
 */
export function inPlainTerms(error: unknown): unknown {
  if (error instanceof WireError) {
    const [code, next] = meaningOf(error);
    const said = error.message.slice(0, MAX_QUOTED_CHARS).replace(/\.$/, '');
    const data = { ...error.data, appwireCode: error.code, retryAfterSec: undefined };
    return new DroverError(code, `The host said: ${said}.`, next, data);
  }
  if (error instanceof LostReply) {
    const next = 'It may have run. Check whether it did before you send it again.';
    return outcomeUnknown(error.message, next);
  }
  if (!hasCode(error, 'hub_unavailable')) return error;
  const data = { mutationOutcome: 'notAccepted', ...error.data };
  return new DroverError(error.code, error.message, error.next, data);
}

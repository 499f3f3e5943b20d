import { DroverError, hasCode } from '#api/error';
import { NoReply } from '#appwire/errors';
import type { Members } from '#appwire/members';
import { ForeignRef } from './rewrite.ts';
import { changesNothing, type SessionRoute } from './routes.ts';

/** A mutation got no answer, and the host would not deduplicate a retry. */
export class LostReply extends DroverError {
  constructor(message: string) {
    super('hub_unavailable', message, 'The call may have run.');
  }
}

export function backpressure(message: string, params: Members): DroverError {
  return new DroverError('too_many_requests', message, 'Send it again later.', {
    clientMutationId: params.get('clientMutationId'),
    mutationOutcome: 'notAccepted',
    retryDisposition: 'automatic',
    cause: 'queueSaturated',
  });
}

/** What the client is told when a host could not be asked, or did not answer as it should. */
export function explainFailure(
  error: unknown,
  host: string,
  route: SessionRoute,
  params: Members,
): unknown {
  if (error instanceof ForeignRef || error instanceof RangeError) {
    const message = `The answer from ${host} cannot be relayed: ${error.message}.`;
    return new DroverError('internal', message, "Check that host's hub.");
  }
  if (error instanceof NoReply) {
    if (error.reason === 'saturated')
      return backpressure(`${host} is busy: ${error.message}.`, params);
    const message = `${host} did not answer: ${error.message}.`;
    if (!error.sent || changesNothing(route))
      return new DroverError('hub_unavailable', message, 'Try again.');
    if (!route.retrySafe) return new LostReply(message);
    const next = 'Send it again with the same clientMutationId; it will apply once.';
    return new DroverError('outcome_unknown', message, next, {
      clientMutationId: params.get('clientMutationId'),
      mutationOutcome: 'unknown',
      retryDisposition: 'automatic',
    });
  }
  const isOwn = hasCode(
    error,
    'too_many_requests',
    'host_not_found',
    'invalid_request',
    'too_large',
  );
  if (isOwn || !(error instanceof DroverError)) return error;
  return new DroverError('hub_unavailable', error.message, error.next);
}

import { WireCode, WireError, wireError } from '#appwire/errors';
import { describeFailure } from '#hub/host/full-disk';

export function invalidParams(message: string): WireError {
  return wireError(WireCode.invalidParams, 'invalidParams', message);
}

export function invalidRequest(message: string): WireError {
  return wireError(WireCode.invalidRequest, 'invalidParams', message);
}

export function methodNotFound(method: string): WireError {
  const message = `this hub does not serve ${JSON.stringify(method.slice(0, 100))}`;
  return wireError(WireCode.methodNotFound, 'methodNotFound', message);
}

export function actionUnavailable(message: string): WireError {
  return wireError(WireCode.unavailable, 'actionUnavailable', message);
}

export function cannotLaunch(cause: unknown): WireError {
  if (cause instanceof WireError) return cause;
  return wireError(WireCode.unavailable, 'hubLaunch', describeFailure(cause));
}

export function notFound(message: string): WireError {
  return wireError(WireCode.invalidParams, 'resourceNotFound', message);
}

/** Tells a client's outbox to drop the mutation. A plain refusal would block the outbox. */
export function mutationUnavailable(
  clientMutationId: string | undefined,
  mutationOutcome: 'notAccepted' | 'targetDeleted',
  message: string,
): WireError {
  return wireError(WireCode.unavailable, 'actionUnavailable', message, {
    clientMutationId,
    mutationOutcome,
    retryDisposition: 'none',
  });
}

export function conflict(message: string): WireError {
  return wireError(WireCode.conflict, 'conflict', message);
}

/** Tells a client's outbox that the mutation did not run and that repeating it will not help. */
export function mutationConflict(clientMutationId: string, message: string): WireError {
  return wireError(WireCode.conflict, 'conflict', message, {
    clientMutationId,
    mutationOutcome: 'notAccepted',
    retryDisposition: 'none',
  });
}

export function toWireError(error: unknown): WireError {
  if (error instanceof WireError) return error;
  return wireError(WireCode.internal, 'internal', describeFailure(error));
}

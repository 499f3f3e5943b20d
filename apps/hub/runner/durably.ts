import { WireCode, wireError } from '#appwire/errors';
import type { Mutation } from '#hub/history/mutation';
import { describeFailure } from '#hub/host/full-disk';

/** A write that fails may still be on disk, so the caller is told that its outcome is unknown. */
export function durably(mutation: Mutation | undefined, write: () => void): void {
  try {
    write();
  } catch (error) {
    const message = `cannot write the session's history: ${describeFailure(error)}`;
    throw wireError(WireCode.internal, 'mutationOutcomeUnknown', message, {
      clientMutationId: mutation?.id,
      mutationOutcome: 'unknown',
      retryDisposition: 'blocked',
      cause: 'persistenceUnavailable',
    });
  }
}

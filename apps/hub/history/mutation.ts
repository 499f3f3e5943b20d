import { invalidRequest, mutationConflict } from '#hub/refusals';

/** A request that is safe to retry. */
export interface Mutation {
  id: string;
  /** Distinguishes a retry from a different request that reuses the id. */
  paramsHash: string;
}

/** A mutation on its way in, with the instance of the session that its sender last saw. */
export interface IncomingMutation extends Mutation {
  instanceId: string;
  /** For an interrupt: the turn that its sender saw. A retry may name another. */
  expectedTurnId?: string;
}

export function checkIsRetry(earlier: Mutation | undefined, mutation: Mutation): void {
  if (!earlier || earlier.paramsHash === mutation.paramsHash) return;
  throw invalidRequest('this clientMutationId was used for another request; send a new one');
}

export function appliedBeforeClear({ id }: Mutation): Error {
  const message =
    'this id was applied before the session was cleared; to repeat it, send a new one';
  return mutationConflict(id, message);
}

export function checkInstance(mutation: IncomingMutation, instanceId: string): void {
  if (mutation.instanceId === instanceId) return;
  const message = "expectedInstanceId is not this session's instanceId; read the session again";
  throw mutationConflict(mutation.id, message);
}

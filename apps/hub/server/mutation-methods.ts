import { createHash } from 'node:crypto';
import * as Type from 'typebox';
import type { MutationReceipt } from '#appwire/threads';
import type { TurnInput } from '#hub/history/images';
import type { IncomingMutation } from '#hub/history/mutation';
import { mutationUnavailable } from '#hub/refusals';
import type { HostedSession } from '#hub/sessions/hosted-session';
import type { SessionRegistry } from '#hub/sessions/registry';
import { Input, parseInput } from './input.ts';
import { type Method, method, type Methods, OptionalName } from './method.ts';
import { idToChange, TargetFields } from './targets.ts';

const MAX_NOTE_CHARACTERS = 8192;
const NO_STEERING = 'a running turn cannot be steered; interrupt it, or queue another turn';

const Id = Type.String({ minLength: 1, maxLength: 256 });
const MutationFields = { ...TargetFields, clientMutationId: Id, expectedInstanceId: Id };
const MutationParams = Type.Object(MutationFields);
const InterruptParams = Type.Object({
  ...MutationFields,
  expectedTurnId: Type.Optional(Type.String({ maxLength: 256 })),
});
const InputParams = Type.Object({ ...MutationFields, input: Input });
const CancelParams = Type.Object({
  ...MutationFields,
  index: Type.Integer({ minimum: 0 }),
  expectedEntryId: Id,
});
const NoteParams = Type.Object({
  ...MutationFields,
  note: Type.Optional(Type.String({ maxLength: MAX_NOTE_CHARACTERS })),
});

type MutationParams = Type.Static<typeof MutationParams>;

/** The methods that carry a `clientMutationId`, and so are safe to retry. */
export function mutationMethods(sessions: SessionRegistry): Methods {
  const target = (params: MutationParams): HostedSession =>
    sessions.get(idToChange(params), params.clientMutationId);

  function turnIn(
    params: Type.Static<typeof InputParams>,
    action: string,
  ): TurnInput & { mutation: IncomingMutation } {
    const session = target(params);
    const { input, files } = parseInput(params.input, session.record.harness);
    session.keepImages(files);
    return { ...input, mutation: mutationOf(params, action, input.text, ...files.keys()) };
  }

  return {
    'turn/start': method(InputParams, async (params, { caller }) => {
      const sent = turnIn(params, 'start');
      const { turn, replayed } = await target(params).mutate(caller, 'startTurn', sent);
      const receipt = receiptOf(sent.mutation, replayed, replayed ? 'reflected' : 'pending');
      return { turn, receipt: { ...receipt, turnId: turn.id } };
    }),

    'turn/interrupt': method(InterruptParams, async (params, { caller }) => {
      const mutation = {
        ...mutationOf(params, 'interrupt'),
        expectedTurnId: params.expectedTurnId,
      };
      const session = target(params);
      session.checkNotBarred(caller);
      const { turn, replayed } = await session.interrupt(mutation);
      return { receipt: { ...receiptOf(mutation, replayed, 'reflected'), turnId: turn.id } };
    }),

    'turn/queue': method(InputParams, async (params, { caller }) => {
      const sent = turnIn(params, 'queue');
      const outcome = await target(params).mutate(caller, 'queue', sent);
      const receipt = receiptOf(sent.mutation, outcome.replayed, outcome.projectionState);
      return { receipt: { ...receipt, queueEntryIds: [outcome.line.entryId] } };
    }),

    'turn/cancelQueued': method(CancelParams, async (params, { caller }) => {
      const { index, expectedEntryId: entryId } = params;
      const mutation = mutationOf(params, 'cancel', String(index), entryId);
      const outcome = await target(params).mutate(caller, 'cancel', { index, entryId, mutation });
      const receipt = receiptOf(mutation, outcome.replayed, 'removed');
      const { text: removedText, images } = outcome.line;
      return {
        removedText,
        removedImages: images?.length,
        receipt: { ...receipt, queueEntryIds: [entryId] },
      };
    }),

    'notes/human/set': method(NoteParams, async (params, { caller }) => {
      const note = params.note?.trim() ?? '';
      const mutation = mutationOf(params, 'note', note);
      const { replayed } = await target(params).mutate(caller, 'setNote', { note, mutation });
      return { note, receipt: receiptOf(mutation, replayed, 'reflected') };
    }),

    'thread/clear': method(MutationParams, async (params, { caller }) => {
      const mutation = mutationOf(params, 'clear');
      const session = target(params);
      const { line, replayed } = await session.mutate(caller, 'clear', { mutation });
      const { thread } = session;
      const cleared = { ...mutation, instanceId: line.instanceId };
      return { thread, ref: thread.evener.ref, receipt: receiptOf(cleared, replayed, 'reflected') };
    }),

    'turn/steer': unsupported(NO_STEERING),
    'turn/drainAsSteer': unsupported(NO_STEERING),
    'turn/promoteQueuedAsSteer': unsupported(NO_STEERING),
    'urls/remove': unsupported('this hub collects no URLs, so it has none to remove'),
  };
}

function unsupported(why: string): Method {
  return method(Type.Object({ clientMutationId: OptionalName }), ({ clientMutationId }) => {
    throw mutationUnavailable(clientMutationId, 'notAccepted', why);
  });
}

function mutationOf(params: MutationParams, ...action: string[]): IncomingMutation {
  const hashed = JSON.stringify([params.ref, params.threadId, params.expectedInstanceId, action]);
  const paramsHash = createHash('sha256').update(hashed).digest('hex');
  return { id: params.clientMutationId, paramsHash, instanceId: params.expectedInstanceId };
}

function receiptOf(
  { id, instanceId }: IncomingMutation,
  replayed: boolean,
  projectionState: MutationReceipt['projectionState'],
): MutationReceipt {
  const disposition = replayed ? 'replayed' : 'applied';
  return { clientMutationId: id, disposition, threadId: instanceId, instanceId, projectionState };
}

import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';
import * as Type from 'typebox';
import { LOCAL_SOURCE } from '#appwire/protocol';
import type { MutationReceipt } from '#appwire/threads';
import { findHarness } from '#hub/harnesses/catalog';
import type { Mutation } from '#hub/history/transcript';
import { actionUnavailable, invalidParams, mutationConflict } from '#hub/refusals';
import type { MutationOutcome } from '#hub/runner/protocol';
import type { HostedSession } from '#hub/sessions/hosted-session';
import type { SessionRegistry } from '#hub/sessions/registry';
import { type Caller, method, type Methods, Name, OptionalName } from './method.ts';
import { idToChange, TargetFields } from './targets.ts';

/** Half of what Linux allows one argument, which is how a shell receives its command. */
const MAX_INPUT_BYTES = 64 * 1024;
/** AppWire's start result always has a turn; Evener sends this one when there was no input. */
const NO_TURN = { id: '', itemsView: '', status: '' };

const Id = Type.String({ minLength: 1, maxLength: 256 });
const Input = Type.Array(Type.Object({ type: Name, text: Type.Optional(Type.String()) }), {
  maxItems: 64,
});

const StartParams = Type.Object({
  cwd: Type.String({ maxLength: 4096 }),
  harness: OptionalName,
  source: OptionalName,
  input: Type.Optional(Input),
});
const ResumeParams = Type.Object({ ref: OptionalName, sessionId: OptionalName });
const RenameParams = Type.Object({ ...TargetFields, name: Name });
const MutationFields = { ...TargetFields, clientMutationId: Id, expectedInstanceId: Id };
const InterruptParams = Type.Object(MutationFields);
const TurnStartParams = Type.Object({ ...MutationFields, input: Input });

type MutationParams = Type.Static<typeof InterruptParams>;

export function sessionMethods(sessions: SessionRegistry): Methods {
  const mutatedSession = (params: MutationParams): HostedSession => {
    const session = sessions.get(idToChange(params));
    if (params.expectedInstanceId === session.thread.evener.instanceId) return session;
    const message = "expectedInstanceId is not this session's instanceId; read the session again";
    throw mutationConflict(params.clientMutationId, message);
  };

  return {
    'thread/start': method(StartParams, async (params, { caller }) => {
      checkSource(params.source, caller);
      const harness = findHarness(params.harness).name;
      const text = params.input?.length ? textOf(params.input) : undefined;
      const cwd = await existingDirectory(params.cwd);
      const session = await sessions.create(caller, { harness, cwd, createdAt: Date.now() });
      if (text === undefined) return { thread: session.thread, turn: NO_TURN };
      const link = await session.resume(caller);
      const { turn } = await link.call('startTurn', { text });
      return { thread: session.thread, turn };
    }),

    'thread/resume': method(ResumeParams, async ({ ref, sessionId }, { caller }) => {
      const session = sessions.get(idToChange({ ref, threadId: sessionId }));
      await session.resume(caller);
      return { thread: session.thread };
    }),

    'thread/shutdown': method(Type.Object(TargetFields), (params) =>
      sessions.get(idToChange(params)).shutdown(),
    ),

    'evener/thread/name/set': method(RenameParams, (params) => {
      const name = params.name.trim();
      if (name === '') throw invalidParams('name must not be blank');
      sessions.get(idToChange(params)).rename(name);
      return {};
    }),

    'turn/start': method(TurnStartParams, async (params, { caller }) => {
      const text = textOf(params.input);
      const session = mutatedSession(params);
      const outcome = await session.startTurn(caller, text, mutationOf(params, 'start', text));
      const state = outcome.replayed ? 'reflected' : 'pending';
      return { turn: outcome.turn, receipt: receiptOf(session, params, outcome, state) };
    }),

    'turn/interrupt': method(InterruptParams, async (params) => {
      const session = mutatedSession(params);
      const outcome = await session.interrupt(mutationOf(params, 'interrupt'));
      return { receipt: receiptOf(session, params, outcome, 'reflected') };
    }),
  };
}

function checkSource(source: string | undefined, caller: Caller): void {
  if (!source || source === LOCAL_SOURCE) return;
  throw caller.isBridge
    ? invalidParams('remote-originated request (origin "bridge") may not reach another host')
    : actionUnavailable(`this hub has only the source "${LOCAL_SOURCE}"`);
}

async function existingDirectory(cwd: string): Promise<string> {
  const found = isAbsolute(cwd) ? await stat(cwd).catch(() => undefined) : undefined;
  if (found?.isDirectory()) return resolve(cwd);
  throw invalidParams(
    `cwd must be the absolute path of a directory on this host; ${JSON.stringify(cwd)} is not`,
  );
}

function textOf(input: Type.Static<typeof Input>): string {
  const other = input.find(({ type }) => type !== 'text');
  if (other) throw invalidParams(`this hub takes text input only, not "${other.type}"`);
  const text = input.map((item) => item.text ?? '').join('\n');
  if (text.trim() === '') throw invalidParams('input must have some text');
  if (text.includes('\0')) throw invalidParams('input must not contain a NUL character');
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    throw invalidParams(`input is over ${MAX_INPUT_BYTES / 1024} KiB; put it in a file instead`);
  }
  return text;
}

function mutationOf(params: MutationParams, ...action: string[]): Mutation {
  const hashed = JSON.stringify([params.ref, params.threadId, params.expectedInstanceId, action]);
  const paramsHash = createHash('sha256').update(hashed).digest('hex');
  return { id: params.clientMutationId, paramsHash };
}

function receiptOf(
  session: HostedSession,
  { clientMutationId, expectedInstanceId }: MutationParams,
  { turn, replayed }: MutationOutcome,
  projectionState: MutationReceipt['projectionState'],
): MutationReceipt {
  return {
    clientMutationId,
    disposition: replayed ? 'replayed' : 'applied',
    threadId: session.id,
    instanceId: expectedInstanceId,
    turnId: turn.id,
    projectionState,
  };
}

import { stat } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';
import * as Type from 'typebox';
import type { Turn } from '#appwire/threads';
import type { Catalog } from '#hub/harnesses/catalog';
import { SHELL } from '#hub/history/session-files';
import { invalidParams } from '#hub/refusals';
import type { SessionRegistry } from '#hub/sessions/registry';
import { modelNamed } from './agent-methods.ts';
import { Input, parseInput } from './input.ts';
import { Flag, method, type Methods, Name, OptionalName, Path } from './method.ts';
import { checkSource, idToChange, TargetFields } from './targets.ts';

/** AppWire's start result always has a turn; Evener sends this one when there was no input. */
const NO_TURN = { id: '', itemsView: '', status: '' };

const StartParams = Type.Object({
  cwd: Path,
  harness: OptionalName,
  source: OptionalName,
  input: Type.Optional(Input),
  model: OptionalName,
  nonInteractive: Flag,
  launchOverrides: Type.Optional(Type.Object({ model: OptionalName, nonInteractive: Flag })),
});
const ResumeParams = Type.Object({ ref: OptionalName, sessionId: OptionalName });
const RenameParams = Type.Object({ ...TargetFields, name: Name });

export function sessionMethods(catalog: Catalog, sessions: SessionRegistry): Methods {
  return {
    'thread/start': method(StartParams, async (params, { caller }) => {
      checkSource(params.source, caller);
      const warning = catalog.review();
      const harness = catalog.choose(params.harness);
      const first = params.input?.length ? parseInput(params.input, harness) : undefined;
      const cwd = await existingDirectory(params.cwd);
      const { model, nonInteractive } = { ...params.launchOverrides, ...params };
      const record = { harness, cwd, nonInteractive, createdAt: Date.now() };
      let turn: Turn | typeof NO_TURN = NO_TURN;
      const session = await sessions.create(record, {
        async start(made) {
          await made.resume(caller);
          if (first) made.keepImages(first.files);
          if (model && harness !== SHELL) {
            const named = modelNamed(model, harness, made.agentState.models);
            await made.mutate(caller, 'setModel', { model: named });
          }
          if (first) ({ turn } = await (await made.wake(caller)).call('startTurn', first.input));
        },
      });
      return { thread: session.thread, turn, drover: warning && { warning } };
    }),

    'thread/resume': method(ResumeParams, async ({ ref, sessionId }, { caller }) => {
      const session = sessions.get(idToChange({ ref, threadId: sessionId }));
      await session.resume(caller);
      return { thread: session.thread };
    }),

    'thread/shutdown': method(Type.Object(TargetFields), (params, { caller }) => {
      const session = sessions.get(idToChange(params));
      session.checkNotBarred(caller);
      return session.shutdown();
    }),

    'evener/thread/name/set': method(RenameParams, (params, { caller }) => {
      const name = catalog.masks.current.text(params.name.trim());
      if (name === '') throw invalidParams('name must not be blank');
      const session = sessions.get(idToChange(params));
      session.checkNotBarred(caller);
      session.rename(name);
      return {};
    }),
  };
}

async function existingDirectory(cwd: string): Promise<string> {
  const found = isAbsolute(cwd) ? await stat(cwd).catch(() => undefined) : undefined;
  if (found?.isDirectory()) return resolve(cwd);
  throw invalidParams(
    `cwd must be the absolute path of a directory on this host; ${JSON.stringify(cwd)} is not`,
  );
}

import { createReadStream, createWriteStream } from 'node:fs';
import { basename, dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import * as Type from 'typebox';
import type { ThreadItem } from '#appwire/threads';
import { linkOutputs } from '#hub/history/output';
import {
  type SessionSummary,
  SHELL,
  summaryPath,
  transcriptPath,
} from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import type { Transcript } from '#hub/history/transcript';
import { writeStateFile } from '#hub/host/files';
import { actionUnavailable, invalidParams } from '#hub/refusals';
import type { SessionRegistry } from '#hub/sessions/registry';
import { parseInput } from './input.ts';
import { Flag, method, type Methods, OptionalName } from './method.ts';
import { idToChange, TargetFields } from './targets.ts';

const ForkParams = Type.Object({
  ...TargetFields,
  sourceItemKey: OptionalName,
  editedInput: Type.Optional(Type.String()),
  deferInput: Flag,
  aside: Flag,
  label: OptionalName,
  model: OptionalName,
});

type ForkParams = Type.Static<typeof ForkParams>;

/** A fork copies history, not files: both sessions work in the same directory. */
export function forkMethod(sessions: SessionRegistry): Methods {
  return {
    'thread/fork': method(ForkParams, async (params, { caller }) => {
      checkCombination(params);
      const { editedInput } = params;
      const text = editedInput
        ? parseInput([{ type: 'text', text: editedInput }], SHELL).input.text
        : undefined;
      const parent = sessions.get(idToChange(params));
      parent.checkNotBarred(caller);
      if (parent.record.harness !== SHELL) {
        throw actionUnavailable("an agent's context cannot be forked; start another session");
      }
      const wasRunning = parent.thread.evener.activeTurnId;
      const transcript = await parent.loadTranscript();
      const runningTurnId = wasRunning ?? parent.thread.evener.activeTurnId;
      const firstLeftOut = params.aside
        ? transcript.items.find(({ turnId }) => turnId === runningTurnId)
        : sourceMessage(transcript, params.sourceItemKey);

      const { harness, cwd } = parent.record;
      const name = params.label?.trim() || undefined;
      const record = { harness, cwd, name, createdAt: Date.now(), forkedFromId: parent.instanceId };
      const { thread } = await sessions.create(record, {
        fill: (directory) => copyHistory(transcript, firstLeftOut, directory),
        async start(fork) {
          if (text !== undefined) await (await fork.wake(caller)).call('startTurn', { text });
        },
      });
      return { thread, originalInput: params.deferInput ? firstLeftOut?.text : undefined };
    }),
  };
}

function checkCombination(params: ForkParams): void {
  const { aside, sourceItemKey, editedInput, deferInput, label, model } = params;
  if (model) throw actionUnavailable('a shell session has no model; leave model out');
  if (aside && (sourceItemKey || editedInput || deferInput || label)) {
    throw invalidParams('aside takes no sourceItemKey, editedInput, deferInput or label');
  }
  if (!aside && Boolean(editedInput) === Boolean(deferInput)) {
    throw invalidParams('give exactly one of editedInput, deferInput and aside');
  }
}

function sourceMessage({ items }: Transcript, key: string | undefined): ThreadItem {
  const item = items.find(({ transcriptKey }) => transcriptKey === key);
  if (item?.type === 'userMessage') return item;
  throw invalidParams('sourceItemKey must be the transcriptKey of a userMessage in this session');
}

/** A turn's lines all come before the next turn's, so the fork's history is a prefix of the file. */
async function copyHistory(
  transcript: Transcript,
  firstLeftOut: ThreadItem | undefined,
  directory: string,
): Promise<void> {
  const endEntry = firstLeftOut?.position?.entry ?? transcript.nextVersion;
  const bytes = transcript.lengthAt(endEntry - 1);
  if (bytes === 0) return;
  await pipeline(
    createReadStream(transcript.path, { end: bytes - 1 }),
    createWriteStream(transcriptPath(directory, basename(directory)), { mode: 0o600, flush: true }),
  );
  const items = transcript.items.filter(({ position }) => (position?.entry ?? 0) < endEntry);
  linkOutputs(items, dirname(transcript.path), directory);
  const summary: SessionSummary = {
    boots: 0,
    preview: headline(items[0]?.text ?? ''),
    turnCount: new Set(items.map(({ turnId }) => turnId)).size,
    updatedAt: Date.now(),
  };
  writeStateFile(summaryPath(directory), summary);
}

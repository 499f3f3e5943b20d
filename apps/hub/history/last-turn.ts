// Finds how a session's newest turn went from the end of its transcript, without loading the rest.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { dirname } from 'node:path';
import { type LastTurn, outcomeOf, type TurnOutcome } from '#appwire/last-turn';
import { isObject } from '#appwire/protocol';
import type { Turn } from '#appwire/threads';
import { parseJson } from '#hub/host/files';
import { abandonedEnding } from './recovery.ts';
import { type SessionRecord, SHELL } from './session-files.ts';
import { headline } from './text.ts';

/** How much of the file's end to read on each try. The first is usually enough, but a command's output needs more. */
const TAIL_BYTES = [16 * 1024, 512 * 1024, 8 * 1024 * 1024];

interface Ending {
  turn: Turn;
  exitCode?: number;
}

/** The whole lines among a file's last bytes, newest first. */
function lastLines(path: string, bytes: number): { lines: string[]; isAll: boolean } {
  const descriptor = openSync(path, 'r');
  try {
    const { size } = fstatSync(descriptor);
    const start = Math.max(0, size - bytes);
    const tail = Buffer.allocUnsafe(size - start);
    const length = readSync(descriptor, tail, 0, tail.length, start);
    const lines = tail
      .toString('utf8', 0, length)
      .split('\n')
      .slice(start === 0 ? 0 : 1, -1);
    return { lines: lines.reverse(), isAll: start === 0 };
  } finally {
    closeSync(descriptor);
  }
}

/** Every line includes its turn, so the last line has the status. The exit code is a few lines earlier. */
function readEnding(path: string, isShell: boolean): Ending | undefined {
  let turn: Turn | undefined;
  for (const bytes of TAIL_BYTES) {
    const { lines, isAll } = lastLines(path, bytes);
    for (const line of lines) {
      const entry = parseJson(line);
      if (!isObject(entry) || !isObject(entry.turn) || !Array.isArray(entry.items)) continue;
      turn ??= entry.turn as unknown as Turn;
      if (!isShell || turn.status !== 'completed' || entry.turn.id !== turn.id) return { turn };
      const command = entry.items
        .filter(isObject)
        .findLast(({ type }) => type === 'commandExecution');
      if (command) return { turn, exitCode: command.exitCode as number | undefined };
    }
    if (isAll) break;
  }
  return turn && { turn };
}

/** Caches how a session's last turn ended until `forget` is called, so that listing sessions reads no files. */
export class LastTurnCache {
  #known: { ending: Ending | undefined } | undefined;

  forget(): void {
    this.#known = undefined;
  }

  get(path: string, record: SessionRecord, hasProcess: boolean): LastTurn | undefined {
    try {
      this.#known ??= { ending: readEnding(path, record.harness === SHELL) };
    } catch (error) {
      // A session without turns has no file, and reading the session reports any other failure.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') this.#known = { ending: undefined };
    }
    const ending = this.#known?.ending;
    if (!ending) return undefined;
    const isAbandoned = ending.turn.status === 'inProgress' && !hasProcess;
    const turn = { ...ending.turn, ...(isAbandoned && abandonedEnding(dirname(path))) };
    const outcome = outcomeOf(turn, hasProcess);
    if (!outcome) return undefined;
    return {
      id: turn.id,
      outcome,
      exitCode: ending.exitCode,
      error: outcome === 'failed' ? headline(String(turn.error?.message ?? '')) : undefined,
      isUnattended: isUnattended(outcome, turn, record) || undefined,
    };
  }
}

function isUnattended(outcome: TurnOutcome, turn: Turn, record: SessionRecord): boolean {
  const { attendedAt, resumeRequired } = record;
  // Older hubs did not record `attendedAt`.
  if (attendedAt === undefined) return outcome === 'lost' && !resumeRequired;
  return (outcome === 'lost' || outcome === 'failed') && (turn.startedAt ?? 0) > attendedAt;
}

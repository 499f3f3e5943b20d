import { timestamp } from '#api/common';
import { DroverError } from '#api/error';
import type { SessionView, TurnView } from '#api/sessions';
import { endLostTurns, outcomeOfEnd } from '#appwire/last-turn';
import type { OverlayItem, Thread, Turn } from '#appwire/threads';
import type { Rpc } from '#client/rpc';
import { lastTurnInHistory, sessionState } from '#directory/session-state';
import { Joiner } from './joiner.ts';
import { MAX_ANSWER_OUTPUT_BYTES, withOutput } from './output-tails.ts';
import { type OutputEvent, type SessionEvent, Transcript } from './transcript.ts';

/** The last second of the year 9999. */
const MAX_SECONDS = 253_402_300_799;

function timeOf(seconds: number): string | undefined {
  return seconds > 0 && seconds <= MAX_SECONDS ? timestamp(new Date(seconds * 1000)) : undefined;
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** A field of the wrong type is left empty, so that one host cannot spoil the fleet's list. */
export function sessionView(thread: Thread): SessionView {
  const ref = textOf(thread.evener?.ref);
  return {
    ref,
    host: ref.slice(0, ref.indexOf(':')),
    ...sessionState(thread, lastTurnInHistory(thread), { reachable: true }),
    title: textOf(thread.name) || textOf(thread.preview),
    cwd: textOf(thread.cwd),
    createdAt: timeOf(thread.createdAt),
    updatedAt: timeOf(thread.updatedAt),
    activeTurnId: textOf(thread.evener?.activeTurnId) || undefined,
  };
}

export function turnView(id: string, events: SessionEvent[]): TurnView {
  const view: TurnView = {
    id,
    status: 'inProgress',
    outcome: 'running',
    input: '',
    output: '',
    message: '',
  };
  const outputs = new Joiner();
  let lastReply: string | undefined;
  for (const event of events) {
    if (event.turnId !== id) continue;
    if (event.type === 'end') {
      const { status, exitCode, error, deniedRequests, warnings } = event;
      Object.assign(view, {
        status,
        outcome: outcomeOfEnd(status, error),
        exitCode,
        error,
        deniedRequests,
        warnings,
      });
    } else if (event.type === 'message') {
      const isNextReply = view.message !== '' && event.source !== lastReply;
      view.message += isNextReply ? `\n\n${event.text}` : event.text;
      lastReply = event.source;
    } else if (event.type === 'output') {
      view.output += (outputs.join(event) as OutputEvent).text;
      lastReply = undefined;
    } else if (event.type === 'input') {
      view.input += event.text;
    }
    if (event.type === 'output' && event.missingBytes)
      view.outputOmittedBytes = (view.outputOmittedBytes ?? 0) + event.missingBytes;
  }
  return view;
}

/** One page of history, with what its running turn has streamed so far. */
export async function turnViews(
  rpc: Rpc,
  page: Turn[],
  overlays: OverlayItem[],
  session: SessionView,
): Promise<TurnView[]> {
  const turns = endLostTurns(page, session.status);
  const transcript = new Transcript();
  const read = [
    ...transcript.applyTurns(turns),
    ...overlays.flatMap((overlay) => [...transcript.applyOverlay(overlay)]),
  ];
  const events = await withOutput(rpc, session.ref, read, MAX_ANSWER_OUTPUT_BYTES);
  return turns.map((turn) => ({
    ...turnView(turn.id, events),
    status: turn.status,
    outcome: outcomeOfEnd(turn.status, turn.error?.message),
    waitingFor: turn.id === session.lastTurn?.id ? session.waitingFor : undefined,
  }));
}

/**
 * Hosts' answers are not validated, so one of the wrong shape or size throws. This reports that as the host's fault.
 */
export function blameHost(error: unknown): never {
  if (!(error instanceof TypeError || error instanceof RangeError)) throw error;
  const message = `The host's answer cannot be read: ${error.message.slice(0, 200)}.`;
  throw new DroverError('host_command_failed', message, 'POST /v1/rpc shows it as it came.');
}

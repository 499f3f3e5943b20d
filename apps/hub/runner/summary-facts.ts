import type { SessionSummary } from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import type { Journal } from './journal.ts';

/** The part of a session's summary that follows from its history. */
export function factsIn({ transcript, ledger }: Journal): Partial<SessionSummary> {
  const { instanceId, note, queue } = ledger;
  const preview = headline(transcript.items[0]?.text ?? '');
  return {
    preview,
    turnCount: transcript.turns.size,
    instanceId,
    note,
    queue,
    usage: transcript.usage,
    lastTurnEndedAt: [...transcript.turns.values()].findLast((turn) => turn.completedAt)
      ?.completedAt,
  };
}

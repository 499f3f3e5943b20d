import type { Journal } from './journal.ts';

/** Cancels the turns that were queued at a stop. History keeps their text, for sending again. */
export function dropQueued(journal: Journal, entryIds: readonly string[]): void {
  for (const entry of journal.ledger.waiting.filter(({ entryId }) => entryIds.includes(entryId))) {
    const mutation = { id: `dropped at a stop: ${entry.entryId}`, paramsHash: '' };
    journal.record({ ...entry, kind: 'cancel', mutation });
    const { lastTurn } = journal.transcript;
    const text = `The session was stopped, so this queued prompt did not run: ${entry.text}`;
    if (lastTurn) journal.appendNotice(lastTurn, 'warning', text);
  }
}

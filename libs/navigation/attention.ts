import type { AttentionChange } from '#api/navigation';
import { levelOf, needsYou, type Row } from './classify.ts';
import { refOf } from './keys.ts';
import type { RowChange } from './rows.ts';

/** Limits the entries only. The summary that goes with them is always complete. */
const MAX_ENTRIES = 500;

function attentionOf(
  row: Row | undefined,
): Omit<AttentionChange, 'threadId' | 'title' | 'project' | 'prevLevel'> {
  const value = needsYou(row) ? row?.value : undefined;
  return {
    level: levelOf(row),
    askPending: value?.ask_pending,
    approvalPending: value?.approval_pending,
  };
}

/** An entry for each session whose level, or one of whose pending flags, has changed. */
export function attentionChanges(changes: RowChange[]): AttentionChange[] {
  const entries = changes.flatMap(({ before, after }): AttentionChange[] => {
    const [was, now, row] = [attentionOf(before), attentionOf(after), after ?? before];
    if (!row || JSON.stringify(was) === JSON.stringify(now)) return [];
    const { title, project, live, state } = row.value;
    const needsResponse = (after && live && state === 'awaiting' && !now.askPending) || undefined;
    return [{ threadId: refOf(row), title, project, ...now, needsResponse, prevLevel: was.level }];
  });
  return entries.slice(0, MAX_ENTRIES);
}

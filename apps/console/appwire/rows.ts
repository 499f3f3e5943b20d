import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import { comparePositions, type History, keyOf } from './history.ts';
import type { Overlays } from './overlays.ts';

/** A line of the transcript: an item, or the end of a turn. */
export type Row = { key: string; item: ThreadItem } | { key: string; turn: Turn };

export function rowsOf(history: History, overlays: Overlays): Row[] {
  const covering = new Map<string, ThreadItem>();
  const anchored: OverlayItem[] = [];
  const trailing: OverlayItem[] = [];
  for (const overlay of overlays.all) {
    const covered = overlays.coveredBy(overlay);
    if (covered) covering.set(covered, overlay.item);
    else (overlay.anchor ? anchored : trailing).push(overlay);
  }
  anchored.sort((a, b) => comparePositions(a.anchor, b.anchor));

  const rows: Row[] = [];
  const { items } = history;
  items.forEach((item, index) => {
    while (anchored[0] && comparePositions(anchored[0].anchor, item.position) < 0) {
      rows.push(rowOf(anchored.shift()!));
    }
    const key = keyOf(item);
    const running = covering.get(key);
    rows.push({ key, item: running ? { ...item, ...running } : item });
    const turn = items[index + 1]?.turnId === item.turnId ? undefined : history.turn(item.turnId);
    if (turn && isWorthALine(turn)) {
      rows.push({ key: `end:${key}`, turn });
    }
  });
  return rows.concat([...anchored, ...trailing].map(rowOf));
}

function rowOf({ key, item }: OverlayItem): Row {
  return { key, item };
}

function isWorthALine({ status, usage, cost, drover }: Turn): boolean {
  return status === 'completed'
    ? Boolean(usage ?? cost ?? drover?.isUsageUnknown)
    : status !== 'inProgress';
}

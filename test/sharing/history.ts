import { hubError, type ScriptedHub } from '#test/support/scripted-hub';

export interface Entry {
  turnId: string;
  [field: string]: unknown;
}

/** Makes `items` the history of every session of the hub, paged backward as a hub pages it. */
export function serveHistory(hub: ScriptedHub, items: Entry[], pageSize = 40) {
  const pageBefore = (end: number) => {
    const start = Math.max(0, end - pageSize);
    const turns: any[] = [];
    for (const [offset, item] of items.slice(start, end).entries()) {
      if (turns.at(-1)?.id !== item.turnId)
        turns.push({ id: item.turnId, status: 'completed', itemsView: 'fragment', items: [] });
      turns.at(-1).items.push({ id: `item_${start + offset}`, ...item });
    }
    return { turns, cursor: start > 0 ? `before-${start}` : undefined };
  };
  const page = (cursor: string) => {
    if (!cursor.startsWith('before-')) throw hubError(-32602, 'transcriptItemCursorStale');
    const { turns, cursor: nextCursor } = pageBefore(Number(cursor.slice('before-'.length)));
    return { data: turns, nextCursor };
  };
  hub.on('thread/read', (request) => {
    if (request.params.ref === 'local:missing') throw hubError(-32602, 'resourceNotFound');
    const { turns, cursor } = pageBefore(items.length);
    if (!request.params.includeTurns) return hub.read(request);
    return { ...hub.read(request, { turns }), olderCursor: cursor };
  });
  hub.on('thread/turns/list', ({ params }) => page(params.cursor));
  return page;
}

import { hubError, type Request, type ScriptedHub, threadOf } from '#test/support/scripted-hub';

const PAGE_ITEMS = 40;

/** A session's turns, for a hub that pages them as Evener does. */
export class History {
  turns: any[] = [];
  incarnation = 'first';
  status = 'idle';
  /** How many pages have been asked for. */
  pagesRead = 0;
  #entries = 0;

  constructor(
    readonly id: string,
    readonly fields: any = {},
  ) {}

  get thread() {
    const ref = `local:${this.id}`;
    const evener = { ref, turnCount: this.turns.length, ...this.fields.evener };
    const updatedAt =
      this.fields.updatedAt ?? Math.floor((this.turns.at(-1)?.startedAt ?? 0) / 1000);
    return threadOf(ref, { status: { type: this.status }, ...this.fields, updatedAt, evener });
  }

  /** Each item is an agent's message, or the item's own fields. */
  add(items: (string | object)[], fields: object = {}) {
    const id = `turn_m${this.turns.length + 1}`;
    // Two turns of one id that began in the same millisecond would be taken for copies.
    const startedAt = Date.now() - 60_000 + History.#turns++;
    const placed = items.map((item) => ({
      transcriptKey: `key:${++this.#entries}`,
      position: { entry: this.#entries, item: 0 },
      ...(typeof item === 'string' ? { type: 'agentMessage', text: item } : item),
    }));
    const turn: any = {
      id,
      status: 'completed',
      startedAt,
      completedAt: startedAt + 1,
      items: placed,
      ...fields,
    };
    this.turns.push(turn);
    return turn;
  }

  fork(id: string) {
    const copy = new History(id, { ...this.fields, forkedFromId: this.id });
    copy.turns = structuredClone(this.turns);
    copy.#entries = this.#entries;
    return copy;
  }

  page(before = Infinity) {
    this.pagesRead += 1;
    const earlier = this.turns
      .flatMap(({ items }) => items)
      .filter(({ position }) => position.entry < before);
    const shown = new Set(earlier.slice(-PAGE_ITEMS));
    const turns = this.turns
      .map((turn) => ({ ...turn, items: turn.items.filter((item: object) => shown.has(item)) }))
      .filter(({ items }) => items.length > 0);
    const cursor = earlier.length > PAGE_ITEMS ? `at ${[...shown][0].position.entry}` : undefined;
    return { turns, cursor };
  }

  static #turns = 0;
}

export function serveHistories(hub: ScriptedHub, histories: Map<string, History>) {
  const find = ({ params }: Request) => {
    const history = histories.get(params.ref.split(':')[1]);
    if (!history) throw hubError(-32602, 'resourceNotFound');
    return history;
  };
  hub.on('thread/list', () => ({ data: [...histories.values()].map(({ thread }) => thread) }));
  hub.on('thread/read', (request) => {
    const history = find(request);
    hub.read(request);
    if (!request.params.includeTurns) return { thread: history.thread };
    const { turns, cursor } = history.page();
    const snapshot = { incarnation: history.incarnation, length: 1 };
    return { thread: { ...history.thread, turns }, olderCursor: cursor, snapshot };
  });
  hub.on('thread/turns/list', (request) => {
    const { turns, cursor } = find(request).page(Number(request.params.cursor.slice(3)));
    return { data: turns, nextCursor: cursor };
  });
}

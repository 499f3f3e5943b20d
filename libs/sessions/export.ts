import { readerOf } from '#access/share-secrets';
import type { Actor } from '#api/actor';
import { timestamp } from '#api/common';
import type { SessionView } from '#api/sessions';
import type { ExportFormat } from '#api/shares';
import { storedOutputOf } from '#appwire/output';
import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import type { Relay } from '#relay/relay';
import { markdownHead, markdownItem, markdownTurn, markdownTurnEnd } from './export-markdown.ts';
import { jsonWithOutput, markdownWithOutput, type WholeOutput } from './export-output.ts';
import { readNewest, turnsInOrder } from './history.ts';
import { InnerRpc } from './inner-rpc.ts';
import { readSpan } from './output-reader.ts';
import { blameHost, sessionView } from './views.ts';

interface Writer {
  head(session: SessionView, exportedAt: string): string;
  /** Both count from 1. */
  turn(turn: Turn, number: number): string;
  beforeItem(number: number): string;
  item(item: ThreadItem): string;
  itemWithOutput(item: ThreadItem, output: WholeOutput): AsyncIterable<string>;
  turnEnd(turn: Turn): string;
  end: string;
}

const PAGING = { itemsView: undefined, hasEarlierItems: undefined, hasLaterItems: undefined };

/** The object's text up to the opening of one more member, which is a list. */
function openList(object: object, name: string): string {
  return JSON.stringify({ ...object, [name]: [] }).slice(0, -']}'.length);
}

const WRITERS: Record<ExportFormat, Writer> = {
  json: {
    head: (session, exportedAt) => `${openList({ session, exportedAt }, 'turns')}\n`,
    turn: ({ items: _items, ...turn }, number) =>
      `${number > 1 ? ',\n' : ''}${openList({ ...turn, ...PAGING }, 'items')}`,
    beforeItem: (number) => (number > 1 ? ',\n' : '\n'),
    item: (item) => JSON.stringify(item),
    itemWithOutput: jsonWithOutput,
    turnEnd: () => ']}',
    end: '\n]}\n',
  },
  markdown: {
    head: markdownHead,
    turn: markdownTurn,
    beforeItem: () => '',
    item: markdownItem,
    itemWithOutput: markdownWithOutput,
    turnEnd: markdownTurnEnd,
    end: '',
  },
};

interface Source {
  rpc: InnerRpc;
  session: SessionView;
  overlays: OverlayItem[];
}

/** Only its overlay has what a running tool call has printed so far. */
function asItStands(item: ThreadItem, overlays: OverlayItem[]): ThreadItem {
  if (item.status !== 'inProgress' || item.transcriptKey === undefined) return item;
  const running = overlays.find(({ historyKey }) => historyKey === item.transcriptKey)?.item;
  return running ? { ...item, output: running.output, drover: running.drover } : item;
}

async function* writeItems(
  writer: Writer,
  { rpc, session, overlays }: Source,
  { id: turnId, items }: Turn,
  before: number,
): AsyncGenerator<string> {
  let text = '';
  for (const [index, given] of (items ?? []).entries()) {
    const { drover, ...item } = asItStands(given, overlays);
    const output = storedOutputOf({ drover });
    text += writer.beforeItem(before + index + 1);
    if (!output || output.isExact) {
      text += writer.item(item);
      continue;
    }
    yield text;
    text = '';
    const span = { type: 'span', turnId, output, text: '', isFinal: true } as const;
    const read: WholeOutput['read'] = () => readSpan(rpc, session.ref, span, output.start);
    yield* writer.itemWithOutput(item, { ...output, read });
  }
  yield text;
}

async function* write(
  writer: Writer,
  source: Source,
  parts: AsyncIterable<Turn>,
  now: Date,
): AsyncGenerator<string> {
  yield writer.head(source.session, timestamp(now));
  let open: Turn | undefined;
  let [turns, items] = [0, 0];
  try {
    for await (const part of parts) {
      if (!open || part.id !== open.id) {
        yield (open ? writer.turnEnd(open) : '') + writer.turn(part, ++turns);
        items = 0;
      }
      open = part;
      yield* writeItems(writer, source, part, items);
      items += part.items?.length ?? 0;
    }
    yield (open ? writer.turnEnd(open) : '') + writer.end;
  } catch (error) {
    blameHost(error);
  }
}

/** The transcript as it stood at the call, in pieces. Reading them throws if the host goes away. */
export async function exportSession(
  relay: Relay,
  actor: Actor,
  {
    ref,
    format,
    now,
    signal,
  }: { ref: string; format: ExportFormat; now: Date; signal: AbortSignal },
): Promise<AsyncIterable<string>> {
  const rpc = new InnerRpc(relay, readerOf(actor, ref), signal);
  const begin = async (): Promise<AsyncIterable<string>> => {
    const newest = await readNewest(rpc, ref);
    rpc.waitOutOutages();
    const parts = turnsInOrder(rpc, ref, newest, signal);
    const source = { rpc, session: sessionView(newest.thread), overlays: newest.overlay ?? [] };
    return write(WRITERS[format], source, parts, now);
  };
  return begin().catch(blameHost);
}

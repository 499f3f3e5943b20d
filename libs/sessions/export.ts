import { readerOf } from '#access/share-secrets';
import type { Actor } from '#api/actor';
import { timestamp } from '#api/common';
import type { SessionView } from '#api/sessions';
import type { ExportFormat } from '#api/shares';
import type { ThreadItem, Turn } from '#appwire/threads';
import type { Relay } from '#relay/relay';
import { markdownHead, markdownItem, markdownTurn, markdownTurnEnd } from './export-markdown.ts';
import { readNewest, turnsInOrder } from './history.ts';
import { InnerRpc } from './inner-rpc.ts';
import { blameHost, sessionView } from './views.ts';

interface Writer {
  head(session: SessionView, exportedAt: string): string;
  /** Both count from 1. */
  turn(turn: Turn, number: number): string;
  item(item: ThreadItem, number: number): string;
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
    item: (item, number) => `${number > 1 ? ',' : ''}\n${JSON.stringify(item)}`,
    turnEnd: () => ']}',
    end: '\n]}\n',
  },
  markdown: {
    head: markdownHead,
    turn: markdownTurn,
    item: markdownItem,
    turnEnd: markdownTurnEnd,
    end: '',
  },
};

async function* write(
  writer: Writer,
  session: SessionView,
  parts: AsyncIterable<Turn>,
): AsyncGenerator<string> {
  yield writer.head(session, timestamp(new Date()));
  let open: Turn | undefined;
  let [turns, items] = [0, 0];
  try {
    for await (const part of parts) {
      if (!open || part.id !== open.id) {
        yield (open ? writer.turnEnd(open) : '') + writer.turn(part, ++turns);
        items = 0;
      }
      open = part;
      yield (part.items ?? []).map((item) => writer.item(item, ++items)).join('');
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
  { ref, format, signal }: { ref: string; format: ExportFormat; signal: AbortSignal },
): Promise<AsyncIterable<string>> {
  const rpc = new InnerRpc(relay, readerOf(actor, ref), signal);
  const begin = async (): Promise<AsyncIterable<string>> => {
    const newest = await readNewest(rpc, ref);
    rpc.bePatient();
    const parts = turnsInOrder(rpc, ref, newest, signal);
    return write(WRITERS[format], sessionView(newest.thread), parts);
  };
  return begin().catch(blameHost);
}

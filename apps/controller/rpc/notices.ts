import type { NoticeList } from '#api/notices';
import { pack, type Packet } from '#appwire/packet';
import { encode } from '#appwire/splice';
import type { NoticeBoard } from '#directory/notices';
import type { Connection } from './connection.ts';

const METHOD = 'evener/notices/changed';

/** Tells each client when the notices that it may see have changed. */
export function announceNotices(
  board: NoticeBoard,
  connections: Map<unknown, Connection>,
): () => void {
  return board.onChange((listFor) => {
    const packets = new Map<NoticeList, Packet>();
    for (const connection of connections.values()) {
      const params = listFor(connection.actor);
      if (!params) continue;
      const packet = packets.get(params) ?? pack([encode({ method: METHOD, params })]);
      packets.set(params, packet);
      connection.notify(METHOD, packet);
    }
  });
}

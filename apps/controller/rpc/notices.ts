import type { NoticeList } from '#api/notices';
import { pack, type Packet } from '#appwire/packet';
import { encode } from '#appwire/splice';
import { repeat } from '#async/repeat';
import type { Stop } from '#controller/background';
import type { NoticeBoard } from '#directory/notices';
import type { Connection } from './connection.ts';

const METHOD = 'evener/notices/changed';
const POLL_MS = 1_000;

/** Tells each client when the notices that it may see have changed. */
export function announceNotices(board: NoticeBoard, connections: Map<unknown, Connection>): Stop {
  const stopListening = board.onChange((listFor) => {
    const packets = new Map<NoticeList, Packet>();
    for (const connection of connections.values()) {
      const params = listFor(connection.actor);
      if (!params) continue;
      const packet = packets.get(params) ?? pack([encode({ method: METHOD, params })]);
      packets.set(params, packet);
      connection.notify(METHOD, packet);
    }
  });
  // The replica's timers report an outage of Postgres.
  const stopPolling = repeat(POLL_MS, board.refresh, () => {});
  return () => {
    stopListening();
    return stopPolling();
  };
}

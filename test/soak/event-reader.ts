import { setTimeout as sleep } from 'node:timers/promises';
import { EventStream } from '#test/support/event-stream';
import type { Dice } from './dice.ts';
import type { Stage } from './stage.ts';

/** Follows the event stream from its start, resuming on any replica. */
export async function readEvents(stage: Stage, dice: Dice, into: any[], ending: AbortSignal) {
  let lastId = '0';
  while (!ending.aborted) {
    const stream = new EventStream(into);
    ending.addEventListener('abort', stream.close);
    await stream.connect(stage.api(dice), '', { 'last-event-id': lastId }).catch(() => {});
    await stream.ended;
    ending.removeEventListener('abort', stream.close);
    lastId = stream.lastId ?? lastId;
    await sleep(200);
  }
}

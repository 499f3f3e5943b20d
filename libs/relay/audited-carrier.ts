import type { Members } from '#appwire/members';
import { pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import { pause } from '#async/repeat';
import {
  appliedEvents,
  type AuditedCall,
  createdIdIn,
  endsWork,
  eventTypeOf,
  madeEvent,
  mayHaveRun,
  needsTurnLookup,
  textOf,
  unknownEvent,
} from './audit-events.ts';
import type { AuditLog } from './audit-log.ts';
import type { Answer, Carrier, RelayedCall } from './carrier.ts';
import type { SessionRoute } from './routes.ts';

const TURN_LOOKUP_MS = 2_000;
const ACTIVE_TURN = shapeOf({ thread: { evener: { activeTurnId: 'turnId' } } });

interface Asked {
  route: SessionRoute;
  /** As the caller gave them. */
  params: Members;
}

/** Every call that acts in a session passes through here, from any API, and has its events recorded. */
export class AuditedCarrier {
  constructor(
    private readonly carrier: Carrier,
    private readonly log: AuditLog,
  ) {}

  async send(relayed: RelayedCall, { route, params }: Asked): Promise<Answer> {
    const { host, id, method } = relayed;
    const { actor } = relayed.caller;
    const type = eventTypeOf(route, method, params);
    // A share link can fetch only the images that its transcript shows.
    if (!type || actor.share) return this.carrier.send(relayed);
    this.log.requireRoom({ endsWork: endsWork(type) });
    const turnId = needsTurnLookup(method) ? await this.#runningTurn(relayed) : undefined;
    const call: AuditedCall = { type, host: host.name, id, method, params, turnId };

    const answer = await this.carrier.send(relayed).catch(async (error: unknown) => {
      const madeId = ['session.started', 'session.forked'].includes(type) && createdIdIn(error);
      if (madeId) await this.log.record(actor, [madeEvent(call, madeId)]);
      // A file whose answer was lost reached nobody.
      else if (mayHaveRun(error) && type !== 'session.file_read')
        await this.log.record(actor, [unknownEvent(call)]);
      throw error;
    });
    const events = await appliedEvents(call, answer.result).catch(() => [unknownEvent(call)]);
    await this.log.record(actor, events);
    return answer;
  }

  async #runningTurn({ caller, host, id = '' }: RelayedCall): Promise<string | undefined> {
    const read = async (): Promise<unknown> =>
      small((await inSlices(pick(await this.carrier.peek(caller, host, id), ACTIVE_TURN))).turnId);
    const done = new AbortController();
    const turnId = await Promise.race([read().catch(() => {}), pause(TURN_LOOKUP_MS, done.signal)]);
    done.abort();
    return textOf(turnId);
  }
}

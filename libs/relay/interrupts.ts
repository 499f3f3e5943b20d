import { turnHasEnded } from '#appwire/errors';
import type { Members } from '#appwire/members';
import { pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import type { Caller } from '#connections/fair-queue';
import type { Addressed } from './address.ts';
import type { Carrier } from './carrier.ts';

const RUNNING = shapeOf({
  thread: {
    evener: { activeTurnId: 'turnId' },
    drover: { capabilities: { expectedTurnId: 'isChecked' } },
  },
});

/**
 * The params to send for a `turn/interrupt`. AppWire's ends whichever turn is running, so for a
 * hub that does not take `expectedTurnId`, Drover compares it just before.
 */
export async function aimInterrupt(
  carrier: Carrier,
  caller: Caller,
  { host, id = '', params }: Addressed,
): Promise<Members> {
  const expected = params.get('expectedTurnId');
  if (expected === undefined) return params;
  const found = await inSlices(pick(await carrier.peek(caller, host, id), RUNNING));
  if (small(found.isChecked) === true) return params;
  const running = small(found.turnId);
  if (running && running !== expected) throw turnHasEnded(params.get('clientMutationId'));
  return params.with({ expectedTurnId: undefined });
}

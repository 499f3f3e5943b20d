import { expect, onTestFinished } from 'vitest';
import type { Rest } from '#test/support/clients';
import type { TestFleet } from '#test/support/fleet';
import { Receiver } from '#test/support/receiver';

export const ALLOW_LOOPBACK = { DROVER_WEBHOOK_ALLOW: '127.0.0.1' };

/** A webhook with a receiver of its own. It is removed before the receiver gives up its port. */
export async function hook(fleet: TestFleet, fields: object = {}, owner: Rest = fleet.api) {
  const receiver = await Receiver.start();
  const body = { url: receiver.url, types: ['host.labelled'], ...fields };
  const { id, secret } = await owner.post('/v1/webhooks', body);
  onTestFinished(async () => {
    await fleet.sql('delete from webhooks where id = $1', [id]);
  });
  const path = `/v1/webhooks/${id}`;
  const log = async (query = '') => (await fleet.api.get(`${path}/deliveries?${query}`)).deliveries;
  const settled = (...states: string[]) =>
    expect.poll(async () => (await log()).map(({ state }: any) => state)).toEqual(states);
  return { id: id as string, secret: secret as string, path, receiver, log, settled };
}

let changes = 0;

/** Makes one `host.labelled` event. */
export function touch(fleet: TestFleet, host: string) {
  return fleet.api.ok('PATCH', `/v1/hosts/${host}/labels`, { labels: { n: String(++changes) } });
}

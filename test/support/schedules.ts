import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import type { Rest } from './clients.ts';
import type { TestFleet } from './fleet.ts';

/** Its next time is years away, so that only a test makes it due. */
export const RARELY = '0 0 29 2 *';

/** A command that counts its runs and, if it is `held`, runs until it is released. */
export function countedCommand(fleet: TestFleet, { held = false } = {}) {
  const file = join(fleet.dir, `runs-${randomUUID()}`);
  const wait = held ? `; until [ -e ${file}.go ]; do sleep 0.05; done` : '';
  return {
    text: `printf x >> ${file}${wait}`,
    runs: async () => (await readFile(file, 'utf8').catch(() => '')).length,
    release: () => writeFile(`${file}.go`, ''),
  };
}

export function schedulesOf(fleet: TestFleet) {
  const history = async ({ id }: { id: string }): Promise<any[]> =>
    (await fleet.api.get(`/v1/schedules/${id}/firings`)).firings.reverse();
  return {
    /** Oldest first. */
    history,
    create: (action: object, fields: object = { cron: RARELY }, api: Rest = fleet.api) =>
      api.post('/v1/schedules', { ...fields, action }),
    makeDue: ({ id }: { id: string }, ago = '0') =>
      fleet.sql('update schedules set next_at = clock_timestamp() - $2::interval where id = $1', [
        id,
        ago,
      ]),
    /** Waits until the history has these states, and returns it. */
    reaches: (schedule: { id: string }, ...states: string[]) => {
      const look = async () => {
        const firings = await history(schedule);
        expect(
          firings.map(({ state }) => state),
          JSON.stringify(firings),
        ).toEqual(states);
        return firings;
      };
      return vi.waitFor(look, { timeout: 50_000, interval: 100 });
    },
  };
}

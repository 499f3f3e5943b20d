import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hostsToTake } from './watchers.ts';

test('from any start, replicas that balance one after another end up even, and then move nothing', () => {
  const holders = fc.array(fc.constantFrom('a', 'b', 'c', 'd', 'dead', null), { maxLength: 40 });
  const property = fc.property(
    holders,
    fc.shuffledSubarray(['a', 'b', 'c', 'd'], { minLength: 1 }),
    (start, replicas) => {
      const hosts = start.map((watcher_id) => ({ watcher_id: watcher_id as string | null }));
      for (const me of [...replicas, ...replicas]) {
        for (const host of hostsToTake(hosts, replicas, me)) host.watcher_id = me;
      }

      const loads = replicas.map((id) => hosts.filter((host) => host.watcher_id === id).length);
      expect(loads.reduce((sum, load) => sum + load)).toBe(hosts.length);
      expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual(1);
      expect(replicas.flatMap((me) => hostsToTake(hosts, replicas, me))).toEqual([]);
    },
  );
  fc.assert(property, { seed: 7, numRuns: 500 });
});

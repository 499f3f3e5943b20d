// Follows the memory and descriptors of the replica that is never killed.
import { readdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '#test/bench/report';
import { askProbe } from '#test/bench/usage';
import type { Stage } from './stage.ts';

const EVERY_MS = 5000;
/** The replica's share of the hosts and clients changes with each fault. */
const ALLOWED = { heapMib: 8, descriptors: 24 };

export class Gauge {
  readonly #samples: (typeof ALLOWED)[] = [];

  async watch({ probe, replicas }: Stage, ending: AbortSignal): Promise<void> {
    while (!ending.aborted) {
      const heapMib = (await askProbe<number>(probe, '/memory')) / 2 ** 20;
      const descriptors = (await readdir(`/proc/${replicas[0]!.child.pid}/fd`)).length;
      this.#samples.push({ heapMib, descriptors });
      await sleep(EVERY_MS);
    }
  }

  /** The medians of the run's second and last thirds. The first is a warm-up. */
  get trends() {
    const third = Math.max(1, Math.floor(this.#samples.length / 3));
    const parts = [this.#samples.slice(third, 2 * third), this.#samples.slice(-third)];
    return (['heapMib', 'descriptors'] as const).map((name) => {
      const [earlier, later] = parts.map((part) => median(part.map((sample) => sample[name])));
      return { name, earlier: earlier!, later: later!, isFlat: later! - earlier! <= ALLOWED[name] };
    });
  }
}

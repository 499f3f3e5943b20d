import type { Activity, ContentEvent } from './protocol.ts';

const MINUTE_SECONDS = 60;
const MINUTES = 7;

/** How busy the session has been since its process started. */
export class ActivityCounter {
  /** Events in each recent second, oldest first. */
  readonly #counts = new Map<number, number>();
  #lastMovedAt: number | undefined;
  #latestIntent: string | undefined;

  count(event: ContentEvent): void {
    this.#lastMovedAt = Date.now();
    if (event.method === 'overlay/upserted' && event.params.item.kind === 'tool')
      this.#latestIntent = event.params.item.item.description;
    const now = currentSecond();
    this.#counts.set(now, (this.#counts.get(now) ?? 0) + 1);
    for (const second of this.#counts.keys()) {
      if (now - second < MINUTES * MINUTE_SECONDS) break;
      this.#counts.delete(second);
    }
  }

  read(isWorking: boolean): Activity {
    const now = currentSecond();
    const minutes = Array.from({ length: MINUTES }, () => 0);
    for (const [second, count] of this.#counts) {
      const index = MINUTES - 1 - Math.floor((now - second) / MINUTE_SECONDS);
      if (index >= 0) minutes[index] = (minutes[index] ?? 0) + count;
    }
    const lastMovedAt = this.#lastMovedAt;
    const quietForMs = isWorking && lastMovedAt ? Math.max(0, Date.now() - lastMovedAt) : undefined;
    return { minutes, quietForMs, latestIntent: this.#latestIntent, lastMovedAt };
  }
}

function currentSecond(): number {
  return Math.floor(performance.now() / 1000);
}

import type { Rpc } from '#test/support/clients';

/** A client that keeps a transcript from one read and the events after it, and moves on a close. */
export class Follower {
  readonly #items = new Map<string, any>();
  readonly #overlays = new Map<string, string>();
  reads = 0;
  #rpc: Rpc | undefined;
  #stopped = false;

  constructor(
    readonly ref: string,
    readonly connect: () => Promise<Rpc>,
  ) {}

  get items() {
    return [...this.#items.values()].sort((a, b) => a.position.entry - b.position.entry);
  }

  /** Built from deltas alone, so a gap or a repeat stays visible. */
  get runningOutput() {
    return [...this.#overlays.values()].join('');
  }

  async join() {
    const rpc = (this.#rpc = await this.connect());
    rpc.client.onNotification((method, params: any) => {
      if (method === 'evener/thread/resync') void this.#read(rpc);
      if (method === 'history/updated') this.#merge(params.items);
      if (method === 'overlay/upserted') this.#upsert(params.item);
      if (method === 'overlay/delta')
        this.#overlays.set(params.key, `${this.#overlays.get(params.key)}${params.delta}`);
      if (method === 'overlay/end') this.#overlays.clear();
    });
    void rpc.client.closed.then(() => this.#stopped || this.join());
    await this.#read(rpc);
  }

  stop() {
    this.#stopped = true;
    this.#rpc?.client.close();
  }

  #read({ client }: Rpc) {
    return new Promise<void>((resolve) => {
      client.call(
        'thread/read',
        { ref: this.ref, includeTurns: true, subscribe: true },
        (outcome: any) => {
          resolve();
          if (!outcome.result) return;
          this.reads += 1;
          this.#overlays.clear();
          for (const overlay of outcome.result.overlay ?? []) this.#upsert(overlay);
          for (const turn of outcome.result.thread.turns ?? []) this.#merge(turn.items);
        },
      );
    });
  }

  #upsert({ key, item }: any) {
    this.#overlays.set(key, item.output ?? '');
  }

  #merge(items: any[] = []) {
    for (const item of items) {
      if (item.version >= (this.#items.get(item.transcriptKey)?.version ?? 0))
        this.#items.set(item.transcriptKey, item);
    }
  }
}

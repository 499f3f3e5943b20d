// One session's two clients. One sends turns, and the other keeps the transcript.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WireError } from '#appwire/errors';
import type { Rpc } from '#test/support/clients';
import { Dice } from './dice.ts';
import type { SoakHost, Stage } from './stage.ts';

export const RAN_LOG = 'ran';
const RETRY_MS = 500;

/** Items by their key, each at its highest version. */
export class Transcript {
  readonly #items = new Map<string, any>();
  /** The highest version that was streamed while the client had no reason to read again. */
  #heard = 0;
  /** What a read brought, although the stream had already gone past it. */
  readonly skipped: any[] = [];

  get items(): any[] {
    return [...this.#items.values()].sort(
      (a, b) => a.position.entry - b.position.entry || a.position.item - b.position.item,
    );
  }

  hear(items: any[] = [], isCurrent: boolean): void {
    this.#merge(items);
    if (isCurrent) this.#heard = Math.max(this.#heard, ...items.map(({ version }) => version));
  }

  #heldVersion({ transcriptKey }: any): number {
    return this.#items.get(transcriptKey)?.version ?? 0;
  }

  #merge(items: any[]): void {
    for (const item of items) {
      if (item.version >= this.#heldVersion(item)) this.#items.set(item.transcriptKey, item);
    }
  }

  /** Reads back as far as `settled`, an entry up to which nothing is missing. */
  async read(rpc: Rpc, ref: string, settled = -1): Promise<void> {
    const read = await rpc.call('thread/read', { ref, includeTurns: true, subscribe: true });
    let page = { data: read.thread.turns, nextCursor: read.olderCursor };
    for (;;) {
      const items = (page.data ?? []).flatMap((turn: any) => turn.items ?? []);
      const isSkipped = (item: any) =>
        this.#heldVersion(item) < item.version && item.version < this.#heard;
      this.skipped.push(...items.filter(isSkipped));
      this.#merge(items);
      if (!page.nextCursor || items[0].position.entry <= settled) return;
      page = await rpc.call('thread/turns/list', { ref, cursor: page.nextCursor });
    }
  }
}

export class Conversation {
  readonly transcript = new Transcript();
  /** The numbers of the turns that were sent, and of those that were acknowledged. */
  sent = 0;
  readonly acknowledged = new Set<number>();

  private constructor(
    readonly stage: Stage,
    readonly host: SoakHost,
    readonly thread: any,
  ) {}

  static async start(stage: Stage, host: SoakHost): Promise<Conversation> {
    const rpc = await stage.fleet.rpc();
    const thread = await rpc.startSession(host);
    rpc.client.close();
    return new Conversation(stage, host, thread);
  }

  async talk(seed: number, ending: AbortSignal): Promise<void> {
    const dice = new Dice(seed, `talk ${this.host.name}`);
    let rpc: Rpc | undefined;
    while (!ending.aborted) {
      const [number, mutationId] = [++this.sent, randomUUID()];
      const command = `echo ${number} >>${RAN_LOG}; for n in 1 2 3; do echo ${number}.$n; sleep 0.1; done`;
      // One answer in ten is ignored, as if it had been lost on its way.
      let answersToLose = Number(dice.between(1, 10) === 1);
      while (!ending.aborted) {
        try {
          if (!rpc?.client.isOpen) rpc = await this.stage.connect(dice);
          await rpc.startTurn(this.thread, command, mutationId);
          this.acknowledged.add(number);
          if (answersToLose-- === 0) break;
        } catch (error) {
          if (!(error instanceof WireError)) rpc?.client.close();
        }
        await sleep(RETRY_MS);
      }
      await sleep(dice.between(500, 4000));
    }
    rpc?.client.close();
  }

  /** Reads only on connecting and when told to. */
  async follow(seed: number, ending: AbortSignal): Promise<void> {
    const dice = new Dice(seed, `follow ${this.host.name}`);
    const { ref } = this.thread.evener;
    let settled = -1;
    while (!ending.aborted) {
      const rpc = await this.stage.connect(dice).catch(() => undefined);
      let isStale = true;
      let isReading = false;
      rpc?.client.onNotification((method, params: any) => {
        if (method === 'evener/thread/resync') isStale = true;
        if (method === 'history/updated')
          this.transcript.hear(params.items, !isStale && !isReading);
      });
      while (rpc?.client.isOpen && !ending.aborted) {
        if (isStale) {
          [isStale, isReading] = [false, true];
          await this.transcript.read(rpc, ref, settled).then(
            () => (settled = this.transcript.items.at(-5)?.position.entry ?? -1),
            () => (isStale = true),
          );
          isReading = false;
        }
        await sleep(isStale ? RETRY_MS : 50);
      }
      rpc?.client.close();
      await sleep(RETRY_MS);
    }
  }
}

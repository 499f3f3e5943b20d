import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import type { SpeechType } from '#hub/harnesses/harness';
import { beginSpeech, continueSpeech, forgetSpeech } from '#hub/history/unfinished-speech';
import type { Journal } from './journal.ts';
import { FRAME_INTERVAL_MS, type Publish } from './protocol.ts';

/** One message or thought: an overlay while it streams, and then an item in history. */
export class SpeechRun {
  readonly #roundId: string;
  readonly #startedAt = Date.now();
  /** Always what subscribers have been sent, so that a read and the deltas after it fit together. */
  #sent: string;
  #unsent = '';
  #throttle: NodeJS.Timeout | undefined;

  constructor(
    readonly type: SpeechType,
    readonly messageId: string | undefined,
    opening: string,
    private readonly turn: Turn,
    private readonly journal: Journal,
    private readonly publish: Publish,
  ) {
    this.#roundId = `r${journal.transcript.nextVersion}`;
    this.#sent = opening;
    const head = { type, turnId: turn.id, roundId: this.#roundId, startedAt: this.#startedAt };
    beginSpeech(journal.directory, head, opening);
    publish({ method: 'overlay/upserted', params: { item: this.overlay } });
  }

  get length(): number {
    return this.#sent.length + this.#unsent.length;
  }

  get overlay(): OverlayItem {
    const place = { turnId: this.turn.id, roundId: this.#roundId };
    const streamId = `${this.#roundId}/1`;
    const key = `stream:${streamId}:${this.type}`;
    const item: ThreadItem = { type: this.type, id: key, text: this.#sent, status: 'inProgress' };
    return { key, kind: 'stream', streamId, ...place, item: { ...item, ...place } };
  }

  write(text: string): void {
    continueSpeech(this.journal.directory, text);
    this.#unsent += text;
    if (!this.#throttle) this.#flush();
  }

  finish(status: 'completed' | 'interrupted'): void {
    this.#flush();
    clearTimeout(this.#throttle);
    const item: ThreadItem = {
      ...this.overlay.item,
      ...this.journal.transcript.placeItem(this.turn.id),
      status,
      startedAt: this.#startedAt,
      completedAt: Date.now(),
    };
    this.journal.append({ turn: this.turn, items: [item] });
    forgetSpeech(this.journal.directory);
    this.publish({ method: 'overlay/end', params: { roundId: this.#roundId } });
  }

  #flush(): void {
    clearTimeout(this.#throttle);
    this.#throttle = undefined;
    if (this.#unsent === '') return;
    const params = { key: this.overlay.key, field: 'text', delta: this.#unsent } as const;
    this.#sent += this.#unsent;
    this.#unsent = '';
    this.publish({ method: 'overlay/delta', params });
    this.#throttle = setTimeout(() => this.#flush(), FRAME_INTERVAL_MS);
  }
}

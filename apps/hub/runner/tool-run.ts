import { isDeepStrictEqual } from 'node:util';
import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import type { ToolCall, ToolOutcome, ToolReport } from '#hub/harnesses/harness';
import { tail } from '#hub/history/text';
import type { Journal } from './journal.ts';
import { FRAME_INTERVAL_MS, type Publish } from './protocol.ts';

const MAX_OUTPUT_BYTES = 256 * 1024;
const KEPT_OUTPUT_BYTES = 192 * 1024;
const CUT_NOTICE = '[earlier output dropped]\n';

/** One tool call: an item in history, and an overlay that streams its output while it runs. */
export class ToolRun implements ToolReport {
  readonly #turn: Turn;
  readonly #journal: Journal;
  readonly #publish: Publish;
  readonly #startedAt = Date.now();
  /** Always what subscribers have been sent, so that a read and the deltas after it fit together. */
  #item: ThreadItem;
  #output = '';
  #outputBytes = 0;
  #unsent = '';
  /** Whether it has changed in a way that no delta can express. */
  #isRewritten = false;
  #call: ToolCall;
  #throttle: NodeJS.Timeout | undefined;

  constructor(call: ToolCall, turn: Turn, journal: Journal, publish: Publish) {
    this.#call = call;
    this.#turn = turn;
    this.#journal = journal;
    this.#publish = publish;
    const { nextVersion } = journal.transcript;
    this.#item = {
      type: 'commandExecution',
      ...journal.placeItem(turn.id),
      ...call,
      callId: `call_${nextVersion}`,
      roundId: `r${nextVersion}`,
      status: 'inProgress',
      startedAt: this.#startedAt,
    };
    journal.append({ turn, items: [this.#item] });
    this.#upsert();
  }

  get isRunning(): boolean {
    return this.#item.status === 'inProgress';
  }

  get overlay(): OverlayItem {
    const { turnId, roundId, callId, transcriptKey: historyKey } = this.#item;
    const key = `tool:${historyKey}`;
    return { key, kind: 'tool', turnId, roundId, callId, historyKey, item: this.#item };
  }

  write(output: string): void {
    this.#output += output;
    this.#outputBytes += Buffer.byteLength(output);
    this.#unsent += output;
    if (this.#outputBytes > MAX_OUTPUT_BYTES) {
      this.#output = CUT_NOTICE + tail(this.#output, KEPT_OUTPUT_BYTES);
      this.#outputBytes = Buffer.byteLength(this.#output);
      this.#unsent = '';
      this.#isRewritten = true;
    }
    if (!this.#throttle) this.#flush();
  }

  restate(call: ToolCall, output: string): void {
    const isContinued = output.startsWith(this.#output);
    if (!isContinued || !isDeepStrictEqual(call, this.#call)) this.#isRewritten = true;
    this.#call = call;
    if (!isContinued) [this.#output, this.#outputBytes] = ['', 0];
    this.write(output.slice(this.#output.length));
  }

  finish(outcome: ToolOutcome): void {
    this.#flush();
    clearTimeout(this.#throttle);
    const completedAt = Date.now();
    this.#item = {
      ...this.#item,
      ...outcome,
      output: this.#output,
      completedAt,
      durationMs: completedAt - this.#startedAt,
    };
    this.#upsert();
    const completedAtEntry = this.#journal.transcript.nextVersion;
    this.#journal.append({ turn: this.#turn, items: [{ ...this.#item, completedAtEntry }] });
    this.#publish({ method: 'overlay/end', params: { roundId: String(this.#item.roundId) } });
  }

  #flush(): void {
    clearTimeout(this.#throttle);
    this.#throttle = undefined;
    if (!this.#isRewritten && this.#unsent === '') return;
    this.#item = { ...this.#item, ...this.#call, output: this.#output };
    if (this.#isRewritten) this.#upsert();
    else {
      const params = { key: this.overlay.key, field: 'output', delta: this.#unsent } as const;
      this.#publish({ method: 'overlay/delta', params });
    }
    this.#unsent = '';
    this.#isRewritten = false;
    this.#throttle = setTimeout(() => this.#flush(), FRAME_INTERVAL_MS);
  }

  #upsert(): void {
    this.#publish({ method: 'overlay/upserted', params: { item: this.overlay } });
  }
}

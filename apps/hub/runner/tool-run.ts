import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { type StoredOutput, wholeCharacterLength } from '#appwire/output';
import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import type { ToolCall, ToolOutcome, ToolReport } from '#hub/harnesses/harness';
import { excerptOf, MAX_CARRIED_BYTES, OutputFile, readBytes } from '#hub/history/output';
import type { Journal } from './journal.ts';
import { MaskedWriter } from './masked-writer.ts';
import type { OutputAllowance } from './output-allowance.ts';
import { FRAME_INTERVAL_MS, type Publish } from './protocol.ts';
import { RestatedOutput } from './restatement.ts';

/** Tails are large, so they are sent less often. A client that wants every byte reads the file. */
const TAIL_INTERVAL_MS = 200;
const MAX_CHARACTER_BYTES = 4;

/** One tool call: a file of its output, an item in history, and an overlay while it runs. */
export class ToolRun implements ToolReport {
  readonly #startedAt = Date.now();
  readonly #file: OutputFile;
  readonly #writer: MaskedWriter;
  readonly #restated = new RestatedOutput();
  /** Always what subscribers have been sent, so that a read and the deltas after it fit together. */
  #item: ThreadItem & { drover: { output: StoredOutput } };
  /** The part of the file that counts, from `start` to its end. */
  #range: Pick<StoredOutput, 'start' | 'repeatedBytes'> = { start: 0 };
  /** Whether it has changed in a way that no delta can express. */
  #isRewritten = false;
  #isRecorded = false;
  #throttle: NodeJS.Timeout | undefined;

  constructor(
    private call: ToolCall,
    private readonly turn: Turn,
    private readonly journal: Journal,
    private readonly allowance: OutputAllowance,
    private readonly publish: Publish,
  ) {
    const { transcript, directory } = journal;
    this.#file = new OutputFile(directory);
    this.#writer = new MaskedWriter(journal.masks, (bytes) => {
      this.#file.append(bytes);
      if (!this.#throttle) this.#flush();
    });
    this.#item = {
      type: 'commandExecution',
      ...transcript.placeItem(turn.id),
      ...call,
      callId: `call_${transcript.nextVersion}`,
      roundId: `r${transcript.nextVersion}`,
      status: 'inProgress',
      startedAt: this.#startedAt,
      drover: { output: { id: this.#file.id, start: 0, end: 0, isExact: true } },
    };
    journal.append({ turn, items: [this.#item] });
    this.#upsert();
  }

  /** True until its end is in history, which a full disk can prevent. */
  get isRunning(): boolean {
    return !this.#isRecorded;
  }

  get overlay(): OverlayItem {
    const { turnId, roundId, callId, transcriptKey: historyKey } = this.#item;
    const key = `tool:${historyKey}`;
    return { key, kind: 'tool', turnId, roundId, callId, historyKey, item: this.#item };
  }

  write(output: Buffer): void {
    this.allowance.spend(output, (allowed) => this.#writer.write(allowed));
    if (!this.#throttle) this.#flush();
  }

  restate(call: ToolCall, output: string): void {
    const { text, repeatedBytes } = this.#restated.compare(output);
    if (repeatedBytes !== undefined) {
      this.#writer.flush();
      // Flushed first, because `repeatedBytes` helps only a reader who has received all the earlier output.
      this.#flush();
      this.#range = { start: this.#file.size, repeatedBytes };
      this.#isRewritten = true;
    }
    if (!isDeepStrictEqual(call, this.call)) this.#isRewritten = true;
    this.call = call;
    this.write(Buffer.from(text));
  }

  finish({ isAgentCall, ...outcome }: ToolOutcome): void {
    this.#writer.flush();
    this.#flush();
    clearTimeout(this.#throttle);
    const completedAt = Date.now();
    const durationMs = completedAt - this.#startedAt;
    const item = { ...this.#itemUpTo(this.#file.size), ...outcome, completedAt, durationMs };
    if (isAgentCall && outcome.exitCode !== undefined)
      item.drover = { ...item.drover, isAgentCall };
    // The file needs no sync if the item itself holds all the output.
    if (!item.drover.output.isExact) this.#file.sync();
    this.#file.close();
    const completedAtEntry = this.journal.transcript.nextVersion;
    this.#item = item;
    this.#upsert();
    this.journal.append({ turn: this.turn, items: [{ ...item, completedAtEntry }] });
    this.#isRecorded = true;
    this.publish({ method: 'overlay/end', params: { roundId: String(item.roundId) } });
  }

  #itemUpTo(end: number): ThreadItem & { drover: { output: StoredOutput } } {
    const range = { id: this.#file.id, ...this.#range, end };
    return { ...this.#item, ...this.call, ...excerptOf(this.journal.directory, range) };
  }

  #flush(): void {
    clearTimeout(this.#throttle);
    this.#throttle = undefined;
    const sent = this.#item.drover.output;
    const end = this.#wholeCharactersEnd(Math.max(sent.end, this.#range.start));
    if (!this.#isRewritten && end === sent.end) return;
    const isTooLong = end - sent.start - (sent.omittedBytes ?? 0) > MAX_CARRIED_BYTES;
    if (this.#isRewritten || isTooLong) {
      this.#item = this.#itemUpTo(end);
      this.#upsert();
    } else this.#sendDelta(end);
    this.#isRewritten = false;
    const pauseMs = isTooLong ? TAIL_INTERVAL_MS : FRAME_INTERVAL_MS;
    this.#throttle = setTimeout(() => this.#flush(), pauseMs);
  }

  /** A character that is only partly written waits for its other bytes. */
  #wholeCharactersEnd(earliest: number): number {
    const { path, size } = this.#file;
    const from = Math.max(earliest, size - MAX_CHARACTER_BYTES);
    return from + wholeCharacterLength(readBytes(path, from, size - from));
  }

  #sendDelta(end: number): void {
    const sent = this.#item.drover.output;
    const bytes = readBytes(this.#file.path, sent.end, end - sent.end);
    const [delta, isExact] = [bytes.toString(), isUtf8(bytes)];
    this.#item = {
      ...this.#item,
      output: (this.#item.output ?? '') + delta,
      drover: { output: { ...sent, end, isExact: sent.isExact && isExact } },
    };
    const drover = { output: { id: sent.id, start: sent.start, end, isExact } };
    const params = { key: this.overlay.key, field: 'output', delta, drover } as const;
    this.publish({ method: 'overlay/delta', params });
  }

  #upsert(): void {
    this.publish({ method: 'overlay/upserted', params: { item: this.overlay } });
  }
}

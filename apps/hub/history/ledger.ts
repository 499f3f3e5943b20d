import { basename } from 'node:path';
import { isObject } from '#appwire/protocol';
import type { TurnInput } from './images.ts';
import { readLog } from './line-log.ts';
import { appliedBeforeClear, checkIsRetry, type Mutation } from './mutation.ts';
import { ledgerPath, type QueueSummary, readSummary } from './session-files.ts';

interface Changes {
  /** `isMasked` means that a key was masked, so the text differs from what was sent. */
  queue: TurnInput & { entryId: string; isMasked?: boolean };
  cancel: TurnInput & { entryId: string };
  note: { note: string };
  /** `appliedIds` are the ids of the mutations in the cleared transcript. */
  clear: { instanceId: string; appliedIds?: string[] };
}

export type LedgerKind = keyof Changes;
/** One line of ledger.jsonl. */
export type LedgerLine<Kind extends LedgerKind = LedgerKind> = {
  [Each in Kind]: { kind: Each; mutation: Mutation } & Changes[Each];
}[Kind];

/**
 * A session's log of changes outside its turns: the queue, the note and clears. Only the transcript records that a
 * queued turn began, so a crash can neither lose one nor run it twice.
 */
export class Ledger {
  note = '';
  bytes = 0;
  #waiting: LedgerLine<'queue'>[] = [];
  #everQueued = 0;
  readonly #cancelled = new Set<string>();
  readonly #clearedIds = new Set<string>();
  readonly #lines = new Map<string, LedgerLine>();

  private constructor(public instanceId: string) {}

  static async load(directory: string): Promise<Ledger> {
    const ledger = new Ledger(basename(directory));
    await readLog(ledgerPath(directory), {
      isLine,
      apply: (line, bytes) => ledger.apply(line, bytes),
      skip(bytes, lineNumber) {
        ledger.bytes += bytes;
        if (lineNumber !== undefined) ledger.#skipDamagedLine(directory);
      },
    });
    return ledger;
  }

  get waiting(): readonly LedgerLine<'queue'>[] {
    return this.#waiting;
  }

  get nextEntryId(): string {
    return `q${this.#everQueued + 1}`;
  }

  get queue(): QueueSummary {
    return {
      // Goes up by one when an entry joins the queue, and again when it leaves.
      revision: 2 * this.#everQueued - this.#waiting.length,
      entries: this.#waiting.map(({ entryId, text, mutation }) => ({
        id: entryId,
        text,
        clientMutationId: mutation.id,
      })),
    };
  }

  apply(line: LedgerLine, bytes: number): void {
    this.#lines.set(line.mutation.id, line);
    this.bytes += bytes;
    switch (line.kind) {
      case 'queue':
        this.#everQueued += 1;
        this.#waiting.push(line);
        break;
      case 'cancel':
        this.#cancelled.add(line.entryId);
        this.#waiting = this.#waiting.filter(({ entryId }) => entryId !== line.entryId);
        break;
      case 'note':
        this.note = line.note;
        break;
      case 'clear':
        this.instanceId = line.instanceId;
        for (const id of line.appliedIds ?? []) this.#clearedIds.add(id);
        this.#waiting = [];
    }
  }

  dropStarted(hasStarted: (mutation: Mutation) => boolean): void {
    this.#waiting = this.#waiting.filter(({ mutation }) => !hasStarted(mutation));
  }

  /** Drops entries that had left the queue when the summary was saved, in case the transcript has lost its start. */
  dropLeft({ revision, entries }: QueueSummary): void {
    const everQueued = (revision + entries.length) / 2;
    this.#waiting = this.#waiting.filter(
      ({ entryId }) =>
        Number(entryId.slice(1)) > everQueued || entries.some(({ id }) => id === entryId),
    );
  }

  projectionOf(entryId: string): 'pending' | 'reflected' | 'removed' {
    if (this.#cancelled.has(entryId)) return 'removed';
    return this.#waiting.some((line) => line.entryId === entryId) ? 'pending' : 'reflected';
  }

  /** A damaged line may have cancelled a queued turn, or cleared the session. */
  #skipDamagedLine(directory: string): void {
    this.#waiting = [];
    this.#everQueued += 1;
    this.instanceId = readSummary(directory).instanceId ?? this.instanceId;
  }

  /** The line that a mutation already wrote, if this is a retry. */
  lineOf(mutation: Mutation): LedgerLine | undefined {
    const earlier = this.#lines.get(mutation.id);
    const isReplay = earlier?.mutation.paramsHash === mutation.paramsHash;
    if (!isReplay && this.#clearedIds.has(mutation.id)) throw appliedBeforeClear(mutation);
    checkIsRetry(earlier?.mutation, mutation);
    return earlier;
  }
}

function isLine(value: unknown): value is LedgerLine {
  return isObject(value) && typeof value.kind === 'string' && isObject(value.mutation);
}

import { rmSync } from 'node:fs';
import type { ThreadItem, Turn } from '#appwire/threads';
import { imagesPath } from '#hub/history/images';
import { Ledger, type LedgerLine } from '#hub/history/ledger';
import { appendToLog } from '#hub/history/line-log';
import { ledgerPath } from '#hub/history/session-files';
import { type Entry, Transcript } from '#hub/history/transcript';
import type { Publish } from './protocol.ts';

/** The writing side of a transcript and its ledger. Only the holder of the lock may open one. */
export class Journal {
  private constructor(
    private readonly directory: string,
    public transcript: Transcript,
    readonly ledger: Ledger,
    readonly bootGeneration: string,
    private readonly publish: Publish,
  ) {}

  static async open(directory: string, boots: number, publish: Publish): Promise<Journal> {
    const ledger = await Ledger.load(directory);
    const transcript = await Transcript.load(directory, ledger.instanceId);
    const journal = new Journal(directory, transcript, ledger, String(boots), publish);
    journal.#dropStartedFromQueue();
    const abandonment = transcript.abandonment();
    if (abandonment) journal.append(abandonment);
    return journal;
  }

  record(line: LedgerLine): void {
    this.ledger.apply(line, appendToLog(ledgerPath(this.directory), this.ledger.bytes, line));
    if (line.kind !== 'clear') return;
    const cleared = this.transcript;
    this.transcript = Transcript.empty(this.directory, line.instanceId);
    rmSync(cleared.path, { force: true });
    rmSync(imagesPath(this.directory), { recursive: true, force: true });
  }

  /** Nobody hears of an entry before it is on disk. */
  append(entry: Entry): void {
    const bytes = appendToLog(this.transcript.path, this.transcript.snapshot.length, entry);
    const version = this.transcript.nextVersion;
    this.transcript.apply(entry, bytes);
    if (entry.mutation) this.#dropStartedFromQueue();
    this.publish({
      method: 'history/updated',
      params: {
        bootGeneration: this.bootGeneration,
        epoch: 0,
        snapshot: this.transcript.snapshot,
        turns: [{ ...entry.turn, version }],
        items: entry.items.map((item) => ({ ...item, version })),
      },
    });
  }

  appendNotice(turn: Turn, eventKind: string, text: string): void {
    const item = { type: 'systemMessage', eventKind, text, ...this.placeItem(turn.id) };
    this.append({ turn, items: [{ ...item, status: 'completed' }] });
  }

  /** The identity of an item that the next entry introduces. */
  placeItem(turnId: string): Pick<ThreadItem, 'id' | 'turnId' | 'transcriptKey' | 'position'> {
    const entry = this.transcript.nextVersion;
    return {
      id: `item_${entry}`,
      turnId,
      transcriptKey: `apptranscript-item-v2:${turnId}:${entry - 1}:0`,
      position: { entry, item: 0 },
    };
  }

  #dropStartedFromQueue(): void {
    this.ledger.dropStarted((mutation) => this.transcript.turnMutatedBy(mutation) !== undefined);
  }
}

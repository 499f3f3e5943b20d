import { existsSync, rmSync, writeFileSync } from 'node:fs';
import type { Turn } from '#appwire/threads';
import { imagesPath } from '#hub/history/images';
import { Ledger, type LedgerLine } from '#hub/history/ledger';
import { appendToLog } from '#hub/history/line-log';
import { outputsPath } from '#hub/history/output';
import { abandonment, fullDiskPath } from '#hub/history/recovery';
import { ledgerPath } from '#hub/history/session-files';
import { type Entry, Transcript } from '#hub/history/transcript';
import { forgetSpeech } from '#hub/history/unfinished-speech';
import { isFullDisk } from '#hub/host/full-disk';
import type { KeyMasks } from '#hub/keys/masks';
import type { Publish } from './protocol.ts';

/** The writing side of a transcript and its ledger. Only the holder of the lock may open one. */
export class Journal {
  private constructor(
    readonly directory: string,
    public transcript: Transcript,
    readonly ledger: Ledger,
    readonly bootGeneration: string,
    readonly masks: KeyMasks,
    private readonly publish: Publish,
  ) {}

  static async open(
    directory: string,
    boots: number,
    masks: KeyMasks,
    publish: Publish,
  ): Promise<Journal> {
    const ledger = await Ledger.load(directory);
    const transcript = await Transcript.load(directory, ledger.instanceId);
    const journal = new Journal(directory, transcript, ledger, String(boots), masks, publish);
    journal.#dropStartedFromQueue();
    const ending = abandonment(transcript);
    if (ending) journal.append(ending);
    forgetSpeech(directory);
    return journal;
  }

  record(line: LedgerLine): void {
    this.ledger.apply(line, appendToLog(ledgerPath(this.directory), this.ledger.bytes, line));
    if (line.kind !== 'clear') return;
    const cleared = this.transcript;
    this.transcript = Transcript.empty(this.directory, line.instanceId);
    rmSync(cleared.path, { force: true });
    for (const folder of [imagesPath(this.directory), outputsPath(this.directory)]) {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  /** Subscribers are told of an entry only after it is on disk. */
  append(given: Entry): void {
    // A turn's last lines repeat the request that began it, so one damaged line cannot make a retry run it again.
    const start =
      given.turn.status === 'inProgress' ? undefined : this.transcript.startOf(given.turn.id);
    const entry = { ...this.masks.current.json(given), mutation: given.mutation ?? start };
    const bytes = this.#write(entry);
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
    const item = { type: 'systemMessage', eventKind, text, ...this.transcript.placeItem(turn.id) };
    this.append({ turn, items: [{ ...item, status: 'completed' }] });
  }

  #write(entry: Entry): number {
    const marker = fullDiskPath(this.directory);
    try {
      const bytes = appendToLog(this.transcript.path, this.transcript.snapshot.length, entry);
      if (existsSync(marker)) rmSync(marker);
      return bytes;
    } catch (error) {
      if (isFullDisk(error)) writeFileSync(marker, '', { mode: 0o600 });
      throw error;
    }
  }

  #dropStartedFromQueue(): void {
    this.ledger.dropStarted((mutation) => this.transcript.turnMutatedBy(mutation) !== undefined);
  }
}

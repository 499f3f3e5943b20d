import { appendFileSync, fdatasyncSync, ftruncateSync, openSync } from 'node:fs';
import type { ThreadItem } from '#appwire/threads';
import { transcriptPath } from '#hub/history/session-files';
import { type Entry, Transcript } from '#hub/history/transcript';
import type { Publish } from './protocol.ts';

/** The writing side of a transcript. Only the holder of the session's lock may open one. */
export class Journal {
  private constructor(
    readonly transcript: Transcript,
    readonly bootGeneration: string,
    private readonly descriptor: number,
    private readonly publish: Publish,
  ) {}

  static async open(directory: string, boots: number, publish: Publish): Promise<Journal> {
    const transcript = await Transcript.load(directory);
    const descriptor = openSync(transcriptPath(directory), 'a', 0o600);
    const journal = new Journal(transcript, String(boots), descriptor, publish);
    const abandonment = transcript.abandonment();
    if (abandonment) journal.append(abandonment);
    return journal;
  }

  /** Nobody hears of an entry before it is on disk. */
  append(entry: Entry): void {
    const line = Buffer.from(`${JSON.stringify(entry)}\n`);
    // Removes what a crash or a failed write left of an earlier line.
    ftruncateSync(this.descriptor, this.transcript.snapshot.length);
    appendFileSync(this.descriptor, line);
    fdatasyncSync(this.descriptor);

    const version = this.transcript.nextVersion;
    this.transcript.apply(entry, line.length);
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
}

import { statSync } from 'node:fs';
import { Ledger } from './ledger.ts';
import { abandonment, abandonmentSources } from './recovery.ts';
import { ledgerPath } from './session-files.ts';
import { Transcript } from './transcript.ts';

const MAX_KEPT = 4;
const KEEP_MS = 60_000;

interface Kept {
  transcript: Transcript;
  /** The state of each source file, taken before it was read. */
  stamps: Map<string, string>;
  expiry: NodeJS.Timeout;
}

/** Reads transcripts from disk and keeps the last few, so that paging does not parse one again. */
export class SavedTranscripts {
  readonly #kept = new Map<string, Kept>();

  /** A turn that never ended is shown as the session's next process would record it. */
  async load(directory: string): Promise<Transcript> {
    const kept = this.#kept.get(directory);
    this.forget(directory);
    if (kept && [...kept.stamps].every(([path, stamp]) => stampOf(path) === stamp)) {
      return this.#keep(directory, kept.transcript, kept.stamps);
    }
    const stamps = new Map<string, string>();
    const aboutToRead = (path: string): unknown => stamps.set(path, stampOf(path));
    aboutToRead(ledgerPath(directory));
    const { instanceId } = await Ledger.load(directory);
    aboutToRead(Transcript.empty(directory, instanceId).path);
    const transcript = await Transcript.load(directory, instanceId);
    for (const path of abandonmentSources(transcript)) aboutToRead(path);
    const ending = abandonment(transcript);
    if (ending) transcript.apply(ending, 0);
    return this.#keep(directory, transcript, stamps);
  }

  forget(directory: string): void {
    clearTimeout(this.#kept.get(directory)?.expiry);
    this.#kept.delete(directory);
  }

  #keep(directory: string, transcript: Transcript, stamps: Kept['stamps']): Transcript {
    this.forget(directory);
    const [oldest] = this.#kept.keys();
    if (oldest !== undefined && this.#kept.size >= MAX_KEPT) this.forget(oldest);
    const expiry = setTimeout(() => this.forget(directory), KEEP_MS).unref();
    this.#kept.set(directory, { transcript, stamps, expiry });
    return transcript;
  }
}

function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.size}@${stats?.ctimeMs}`;
}

import { statSync } from 'node:fs';
import { Ledger } from './ledger.ts';
import { ledgerPath } from './session-files.ts';
import { Transcript } from './transcript.ts';

const MAX_KEPT = 4;
const KEEP_MS = 60_000;

interface Kept {
  transcript: Transcript;
  /** The state of the files before they were read. */
  stamp: string;
  expiry: NodeJS.Timeout;
}

/** Reads transcripts from disk and keeps the last few, so that paging does not parse one again. */
export class SavedTranscripts {
  readonly #kept = new Map<string, Kept>();

  /** Shows a turn that has not ended just as the session's next process would record it. */
  async load(directory: string): Promise<Transcript> {
    const ledgerStamp = stampOf(ledgerPath(directory));
    const kept = this.#kept.get(directory);
    this.forget(directory);
    if (kept && kept.stamp === ledgerStamp + stampOf(kept.transcript.path)) {
      return this.#keep(directory, kept.transcript, kept.stamp);
    }
    const { instanceId } = await Ledger.load(directory);
    const stamp = ledgerStamp + stampOf(Transcript.empty(directory, instanceId).path);
    const transcript = await Transcript.load(directory, instanceId);
    const abandonment = transcript.abandonment();
    if (abandonment) transcript.apply(abandonment, 0);
    return this.#keep(directory, transcript, stamp);
  }

  forget(directory: string): void {
    clearTimeout(this.#kept.get(directory)?.expiry);
    this.#kept.delete(directory);
  }

  #keep(directory: string, transcript: Transcript, stamp: string): Transcript {
    this.forget(directory);
    const [oldest] = this.#kept.keys();
    if (oldest !== undefined && this.#kept.size >= MAX_KEPT) this.forget(oldest);
    const expiry = setTimeout(() => this.forget(directory), KEEP_MS).unref();
    this.#kept.set(directory, { transcript, stamp, expiry });
    return transcript;
  }
}

function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.size}@${stats?.ctimeMs};`;
}

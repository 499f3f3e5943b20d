import { createReadStream, existsSync } from 'node:fs';
import { basename } from 'node:path';
import { WireCode, wireError } from '#appwire/errors';
import { splitLines } from '#appwire/lines';
import { isObject } from '#appwire/protocol';
import type { Snapshot, ThreadItem, Turn } from '#appwire/threads';
import { parseJson } from '#hub/host/files';
import { invalidRequest } from '#hub/refusals';
import { transcriptPath } from './session-files.ts';

export interface Mutation {
  id: string;
  /** Tells a retry from another request that reuses the id. */
  paramsHash: string;
}

/** One line of transcript.jsonl: a turn and the items that changed with it, each whole. */
export interface Entry {
  turn: Turn;
  items: ThreadItem[];
  /** The request that caused this entry. Sharing its line makes the two durable together. */
  mutation?: Mutation;
}

/** A session's history in memory: the newest version of each turn and item, oldest first. */
export class Transcript {
  readonly turns = new Map<string, Turn>();
  readonly items = new Map<string, ThreadItem>();
  readonly #mutations = new Map<string, Mutation & { turnId: string }>();
  readonly #incarnation: string;
  #entryCount = 0;
  #bytes = 0;

  private constructor(incarnation: string) {
    this.#incarnation = incarnation;
  }

  /** Ignores a last line that a crash left unfinished. */
  static async load(directory: string): Promise<Transcript> {
    const transcript = new Transcript(basename(directory));
    const path = transcriptPath(directory);
    if (!existsSync(path)) return transcript;
    const feed = splitLines((line) => {
      const entry = parseJson(line);
      if (!isEntry(entry)) {
        const message = `line ${transcript.nextVersion} of ${path} is damaged. Restore the file.`;
        throw wireError(WireCode.internal, 'transcriptHistoryFailed', message);
      }
      transcript.apply(entry, Buffer.byteLength(line) + 1);
    });
    for await (const chunk of createReadStream(path)) feed(chunk as Buffer);
    return transcript;
  }

  get snapshot(): Snapshot {
    return { incarnation: this.#incarnation, length: this.#bytes };
  }

  /** The version that the next entry gives to what it holds. */
  get nextVersion(): number {
    return this.#entryCount + 1;
  }

  apply(entry: Entry, bytes: number): void {
    const { turn, items, mutation } = entry;
    const version = this.nextVersion;
    this.turns.set(turn.id, { ...turn, version });
    for (const item of items) this.items.set(item.id, { ...item, version });
    if (mutation) this.#mutations.set(mutation.id, { ...mutation, turnId: turn.id });
    this.#entryCount += 1;
    this.#bytes += bytes;
  }

  /** The turn that a mutation already acted on, if this is a retry. */
  turnMutatedBy({ id, paramsHash }: Mutation): Turn | undefined {
    const earlier = this.#mutations.get(id);
    if (earlier && earlier.paramsHash !== paramsHash) {
      throw invalidRequest('this clientMutationId was used for another request; send a new one');
    }
    return earlier && this.turns.get(earlier.turnId);
  }

  /** The entry that ends the turn which a dead process left running, if there is one. */
  abandonment(): Entry | undefined {
    const turn = [...this.turns.values()].at(-1);
    if (turn?.status !== 'inProgress') return undefined;
    const error = { message: "The session's process ended during this turn." };
    return {
      turn: { ...turn, status: 'interrupted', error },
      items: [...this.items.values()]
        .filter((item) => item.status === 'inProgress')
        .map((item) => ({ ...item, status: 'interrupted', completedAtEntry: this.nextVersion })),
    };
  }
}

function isEntry(value: unknown): value is Entry {
  return isObject(value) && isObject(value.turn) && Array.isArray(value.items);
}

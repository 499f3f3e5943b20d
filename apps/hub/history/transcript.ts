import { isObject } from '#appwire/protocol';
import type { Snapshot, ThreadItem, Turn, Usage } from '#appwire/threads';
import { readLog } from './line-log.ts';
import { checkIsRetry, type Mutation } from './mutation.ts';
import { transcriptPath } from './session-files.ts';

/** One line of a transcript: a turn and the items that changed with it, each whole. */
export interface Entry {
  turn: Turn;
  items: ThreadItem[];
  /** The request that caused this entry. Sharing its line makes the two durable together. */
  mutation?: Mutation;
}

/** A session's history in memory: the newest version of each turn and item, oldest first. */
export class Transcript {
  readonly turns = new Map<string, Turn>();
  readonly items: ThreadItem[] = [];
  readonly #itemIndexes = new Map<string, number>();
  readonly #mutations = new Map<string, Mutation & { turnId: string }>();
  /** The size of the file at each version. */
  readonly #lengths = [0];

  private constructor(
    readonly path: string,
    readonly instanceId: string,
  ) {}

  static empty(directory: string, instanceId: string): Transcript {
    return new Transcript(transcriptPath(directory, instanceId), instanceId);
  }

  static async load(directory: string, instanceId: string): Promise<Transcript> {
    const transcript = Transcript.empty(directory, instanceId);
    await readLog(transcript.path, isEntry, (entry, bytes) => transcript.apply(entry, bytes));
    return transcript;
  }

  get snapshot(): Snapshot {
    return { incarnation: this.instanceId, length: this.lengthAt(this.nextVersion - 1) };
  }

  /** The version that the next entry gives to what it holds. */
  get nextVersion(): number {
    return this.#lengths.length;
  }

  /** Undefined if no turn reported any. */
  get usage(): Usage | undefined {
    let total: Record<string, number> | undefined;
    for (const { usage } of this.turns.values()) {
      for (const [kind, count = 0] of Object.entries<number | undefined>({ ...usage })) {
        total = { ...total, [kind]: (total?.[kind] ?? 0) + count };
      }
    }
    return total;
  }

  lengthAt(version: number): number {
    return this.#lengths[version] ?? 0;
  }

  /** Undefined if the file never had that size. */
  versionAt(length: number): number | undefined {
    const version = this.#lengths.indexOf(length);
    return version < 0 ? undefined : version;
  }

  apply(entry: Entry, bytes: number): void {
    const { turn, items, mutation } = entry;
    const version = this.nextVersion;
    this.turns.set(turn.id, { ...turn, version });
    for (const item of items) {
      const index = this.#itemIndexes.get(item.id) ?? this.items.length;
      this.#itemIndexes.set(item.id, index);
      this.items[index] = { ...item, version };
    }
    if (mutation) this.#mutations.set(mutation.id, { ...mutation, turnId: turn.id });
    this.#lengths.push(this.snapshot.length + bytes);
  }

  /** The turn that a mutation already acted on, if this is a retry. */
  turnMutatedBy(mutation: Mutation): Turn | undefined {
    const earlier = this.#mutations.get(mutation.id);
    checkIsRetry(earlier, mutation);
    return earlier && this.turns.get(earlier.turnId);
  }

  /** The entry that ends the turn which a dead process left running, if there is one. */
  abandonment(): Entry | undefined {
    const turn = [...this.turns.values()].at(-1);
    if (turn?.status !== 'inProgress') return undefined;
    const error = { message: "The session's process ended during this turn." };
    return {
      turn: { ...turn, status: 'interrupted', error },
      items: this.items
        .filter((item) => item.status === 'inProgress')
        .map((item) => ({ ...item, status: 'interrupted', completedAtEntry: this.nextVersion })),
    };
  }
}

function isEntry(value: unknown): value is Entry {
  return isObject(value) && isObject(value.turn) && Array.isArray(value.items);
}

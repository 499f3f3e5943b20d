import { isObject } from '#appwire/protocol';
import type { Snapshot, ThreadItem, Turn, Usage } from '#appwire/threads';
import { TOKEN_KINDS } from '#appwire/tokens';
import { DamageReport } from './damage.ts';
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
  readonly #starts = new Map<string, Mutation>();
  /** The size of the file at each version. */
  readonly #lengths = [0];
  #lastTurnId = '';
  #lastTurnNumber = 0;

  private constructor(
    readonly path: string,
    readonly instanceId: string,
  ) {}

  static empty(directory: string, instanceId: string): Transcript {
    return new Transcript(transcriptPath(directory, instanceId), instanceId);
  }

  static async load(directory: string, instanceId: string): Promise<Transcript> {
    const transcript = Transcript.empty(directory, instanceId);
    const damage = new DamageReport(transcript);
    await readLog(transcript.path, {
      isLine: isEntry,
      apply(entry, bytes) {
        damage.noteBefore(entry.turn);
        transcript.#catchUpWith(entry);
        transcript.apply(entry, bytes);
      },
      skip(bytes, lineNumber) {
        transcript.#lengths.push((transcript.#lengths.pop() ?? 0) + bytes);
        if (lineNumber !== undefined) damage.add(lineNumber);
      },
    });
    damage.finish();
    return transcript;
  }

  get snapshot(): Snapshot {
    return { incarnation: this.instanceId, length: this.lengthAt(this.nextVersion - 1) };
  }

  /** The version that the next entry gives to what it holds. */
  get nextVersion(): number {
    return this.#lengths.length;
  }

  get lastTurn(): Turn | undefined {
    return this.turns.get(this.#lastTurnId);
  }

  /** Counting the turns would repeat an id after one was lost to damage. */
  get nextTurnId(): string {
    return `turn_m${this.#lastTurnNumber + 1}`;
  }

  /** Undefined if no turn reported any. */
  get usage(): Usage | undefined {
    const turns = [...this.turns.values()];
    if (!turns.some(({ usage }) => usage)) return undefined;
    const total: Usage = {};
    for (const { usage = {}, drover } of turns) {
      for (const kind of TOKEN_KINDS) {
        if (usage[kind] !== undefined) total[kind] = (total[kind] ?? 0) + usage[kind];
      }
      if (usage.isPartial || drover?.isUsageUnknown) total.isPartial = true;
    }
    return total;
  }

  get mutationIds(): string[] {
    return [...this.#mutations.keys()];
  }

  /** The request that began a turn. */
  startOf(turnId: string): Mutation | undefined {
    return this.#starts.get(turnId);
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
    if (mutation && !this.turns.has(turn.id)) this.#starts.set(turn.id, mutation);
    this.show(
      { ...turn, version },
      items.map((item) => ({ ...item, version })),
    );
    if (mutation) this.#mutations.set(mutation.id, { ...mutation, turnId: turn.id });
    this.#lengths.push(this.snapshot.length + bytes);
  }

  /** Changes what readers see, without an entry in the file. */
  show(turn: Turn, items: ThreadItem[]): void {
    if (!this.turns.has(turn.id)) {
      this.#lastTurnId = turn.id;
      const number = Number(/\d+$/.exec(turn.id)?.[0] ?? 0);
      this.#lastTurnNumber = Math.max(this.#lastTurnNumber, number);
    }
    this.turns.set(turn.id, turn);
    for (const item of items) {
      const index = this.#itemIndexes.get(item.id) ?? this.items.length;
      this.#itemIndexes.set(item.id, index);
      this.items[index] = item;
    }
  }

  /** The ids and position for a new item in the next entry. */
  placeItem(turnId: string): Pick<ThreadItem, 'id' | 'turnId' | 'transcriptKey' | 'position'> {
    const entry = this.nextVersion;
    return {
      id: `item_${entry}`,
      turnId,
      transcriptKey: `apptranscript-item-v2:${turnId}:${entry - 1}:0`,
      position: { entry, item: 0 },
    };
  }

  /** The turn that a mutation already acted on, if this is a retry. */
  turnMutatedBy(mutation: Mutation): Turn | undefined {
    const earlier = this.#mutations.get(mutation.id);
    checkIsRetry(earlier, mutation);
    return earlier && this.turns.get(earlier.turnId);
  }

  /** Skips the versions that were on damaged lines, so that no new item reuses an old id. */
  #catchUpWith({ items }: Entry): void {
    const versions = items.map((item) => item.completedAtEntry ?? item.position?.entry ?? 0);
    const { length } = this.snapshot;
    // A version cannot exceed the file's length, which limits a number that is itself damaged.
    const version = Math.min(Math.max(0, ...versions), length);
    while (this.nextVersion < version) this.#lengths.push(length);
  }
}

function isEntry(value: unknown): value is Entry {
  if (!isObject(value) || !hasTexts(value.turn, 'id', 'status')) return false;
  const { items, mutation } = value;
  return (
    Array.isArray(items) &&
    items.every((item) => hasTexts(item, 'id', 'type', 'turnId')) &&
    (mutation === undefined || hasTexts(mutation, 'id'))
  );
}

function hasTexts(value: unknown, ...fields: string[]): boolean {
  return isObject(value) && fields.every((field) => typeof value[field] === 'string');
}

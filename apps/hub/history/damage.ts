import { basename, dirname } from 'node:path';
import type { ThreadItem, Turn } from '#appwire/threads';
import { cutShort } from './output.ts';

const ENDING_LOST = 'The line that recorded how this turn ended is damaged.';

/** The transcript that is being read. */
interface Transcript {
  readonly path: string;
  readonly turns: ReadonlyMap<string, Turn>;
  readonly items: readonly ThreadItem[];
  readonly lastTurn: Turn | undefined;
  readonly nextTurnId: string;
  readonly nextVersion: number;
  show(turn: Turn, items: ThreadItem[]): void;
}

/** Shows where a transcript that is being read has damaged lines. The file is left as it is. */
export class DamageReport {
  /** The run of damaged lines since the last good one. */
  #lines: { first: number; last: number } | undefined;
  #isDamaged = false;

  constructor(private readonly transcript: Transcript) {}

  add(lineNumber: number): void {
    this.#lines = { first: this.#lines?.first ?? lineNumber, last: lineNumber };
    this.#isDamaged = true;
  }

  /** Puts a notice in the place of the damaged lines, given the turn of the line after them. */
  noteBefore(next: Turn | undefined): void {
    if (!this.#lines) return;
    const { first, last } = this.#lines;
    this.#lines = undefined;
    const { lastTurn, nextTurnId, nextVersion, path } = this.transcript;
    const lost: Turn = { id: nextTurnId, itemsView: 'fragment', status: 'inProgress' };
    const turn = lastTurn?.status === 'inProgress' ? lastTurn : (next ?? lastTurn ?? lost);
    const which = first === last ? `Line ${first}` : `Lines ${first} to ${last}`;
    const notice: ThreadItem = {
      type: 'systemMessage',
      id: `damaged_${first}`,
      turnId: turn.id,
      transcriptKey: `apptranscript-item-v2:${turn.id}:${nextVersion - 2}:${first}`,
      position: { entry: nextVersion - 1, item: first },
      eventKind: 'warning',
      text: `${which} of ${basename(path)} on the host could not be read. Some history is missing here.`,
      status: 'completed',
      version: nextVersion - 1,
    };
    this.transcript.show(turn, [notice]);
  }

  /** Ends the turns and tool calls whose last lines were among the damaged ones. */
  finish(): void {
    this.noteBefore(undefined);
    if (!this.#isDamaged) return;
    const { transcript } = this;
    for (const turn of transcript.turns.values()) {
      if (turn.status !== 'inProgress' || turn === transcript.lastTurn) continue;
      transcript.show({ ...turn, status: 'interrupted', error: { message: ENDING_LOST } }, []);
    }
    for (const item of transcript.items) {
      const turn = transcript.turns.get(item.turnId ?? '');
      if (item.status !== 'inProgress' || !turn || turn.status === 'inProgress') continue;
      transcript.show(turn, [cutShort(item, dirname(transcript.path))]);
    }
  }
}

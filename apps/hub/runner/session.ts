import { randomUUID } from 'node:crypto';
import { WireCode, wireError } from '#appwire/errors';
import type { Turn } from '#appwire/threads';
import { findHarness } from '#hub/harnesses/catalog';
import type { Harness, ToolCall } from '#hub/harnesses/harness';
import { selectOverlay } from '#hub/history/content';
import type { LedgerKind, LedgerLine } from '#hub/history/ledger';
import { checkInstance, type IncomingMutation, type Mutation } from '#hub/history/mutation';
import { type PageQuery, readPage } from '#hub/history/pages';
import * as files from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import { writeStateFile } from '#hub/host/files';
import { mutationConflict } from '#hub/refusals';
import { Journal } from './journal.ts';
import {
  type HistoryView,
  type LedgerOutcome,
  type MutationOutcome,
  type Publish,
  type QueueOutcome,
  SESSION_PROTOCOL,
  type SessionState,
} from './protocol.ts';
import { ToolRun } from './tool-run.ts';

/** A transcript is held in memory, so a session takes no more turns once it is this long. */
const MAX_TRANSCRIPT_MIB = 64;
const MAX_LEDGER_MIB = 16;
const MAX_QUEUED_TURNS = 32;
/** Every row of a list carries its session's queue. */
const MAX_QUEUED_KIB = 128;

interface ActiveTurn {
  turn: Turn;
  interruption: AbortController;
  ended: Promise<void>;
}

/** A session as its own process sees it. It runs one turn at a time. */
export class Session {
  #active: ActiveTurn | undefined;
  #tools: ToolRun[] = [];
  #lastTurnFailed = false;
  #isEnding = false;

  private constructor(
    private readonly directory: string,
    private readonly harness: Harness,
    private readonly journal: Journal,
    private readonly publish: Publish,
    private summary: files.SessionSummary,
  ) {}

  static async open(directory: string, publish: Publish): Promise<Session> {
    const record = files.readRecord(directory);
    if (!record) throw new Error(`${directory} holds no session`);
    const earlier = files.readSummary(directory);
    const boots = earlier.boots + 1;
    const startedAt = new Date(performance.timeOrigin).toISOString();
    const summary = { ...earlier, boots, process: { boot: boots, pid: process.pid, startedAt } };
    writeStateFile(files.summaryPath(directory), summary);
    const journal = await Journal.open(directory, summary.boots, publish);
    const harness = findHarness(record.harness).create(record.cwd);
    return new Session(directory, harness, journal, publish, { ...summary, ...factsIn(journal) });
  }

  get state(): SessionState {
    const resting = this.#lastTurnFailed ? 'systemError' : 'idle';
    return {
      protocol: SESSION_PROTOCOL,
      status: this.#active ? 'active' : resting,
      activeTurnId: this.#active?.turn.id,
      summary: this.summary,
    };
  }

  read(query: PageQuery): HistoryView {
    return {
      ...readPage(this.journal.transcript, query),
      bootGeneration: this.journal.bootGeneration,
      overlay: this.#tools
        .filter((tool) => tool.isRunning)
        .flatMap((tool) => selectOverlay(tool.overlay, query.excluded) ?? []),
    };
  }

  startTurn(text: string, mutation: IncomingMutation | undefined): MutationOutcome {
    const earlier = mutation && this.#admit(mutation).turn;
    if (earlier) return { turn: earlier, replayed: true };
    if (this.#active) {
      throw mutationConflict(mutation?.id ?? '', 'a turn is running; wait for it or interrupt it');
    }
    this.#checkRoomForTurn(mutation?.id ?? '');
    return { turn: this.#begin(text, mutation), replayed: false };
  }

  /** Answers once the turn has ended. The next in the queue then starts. */
  async interrupt(mutation: IncomingMutation): Promise<MutationOutcome> {
    const earlier = this.#admit(mutation).turn;
    if (earlier) return { turn: earlier, replayed: true };
    const turn = this.#active?.turn;
    if (!turn) throw mutationConflict(mutation.id, 'no turn is running');
    durably(mutation, () => this.journal.append({ turn, items: [], mutation }));
    await this.#stopTurn();
    return { turn, replayed: false };
  }

  queue(text: string, mutation: IncomingMutation): QueueOutcome {
    const { ledger } = this.journal;
    const outcome = this.#recordOnce<'queue'>(mutation, () => {
      this.#checkRoomForTurn(mutation.id);
      const texts = [text, ...ledger.waiting.map((line) => line.text)];
      const bytes = Buffer.byteLength(texts.join(''));
      if (texts.length > MAX_QUEUED_TURNS || bytes > MAX_QUEUED_KIB * 1024) {
        const limit = `${MAX_QUEUED_TURNS} turns and ${MAX_QUEUED_KIB} KiB`;
        throw mutationConflict(mutation.id, `a queue holds ${limit}; wait, or cancel a turn`);
      }
      return { kind: 'queue', mutation, entryId: ledger.nextEntryId, text };
    });
    const projectionState = ledger.projectionOf(outcome.line.entryId);
    if (projectionState === 'pending') this.runQueue();
    return { ...outcome, projectionState };
  }

  cancel(index: number, entryId: string, mutation: IncomingMutation): LedgerOutcome<'cancel'> {
    return this.#recordOnce<'cancel'>(mutation, () => {
      const entry = this.journal.ledger.waiting[index];
      if (entry?.entryId === entryId) return { ...entry, kind: 'cancel', mutation };
      throw mutationConflict(
        mutation.id,
        `that turn is not at index ${index}; read the queue again`,
      );
    });
  }

  setNote(note: string, mutation: IncomingMutation): LedgerOutcome<'note'> {
    return this.#recordOnce<'note'>(mutation, () => ({ kind: 'note', mutation, note }));
  }

  clear(mutation: IncomingMutation): LedgerOutcome<'clear'> {
    return this.#recordOnce<'clear'>(mutation, () => {
      if (this.#active || this.journal.ledger.waiting.length > 0) {
        throw mutationConflict(mutation.id, 'a turn is running or queued; end or cancel it first');
      }
      this.#lastTurnFailed = false;
      return { kind: 'clear', mutation, instanceId: randomUUID() };
    });
  }

  runQueue(): void {
    const [next] = this.journal.ledger.waiting;
    if (next && !this.#active && !this.#isEnding) this.#begin(next.text, next.mutation);
  }

  /** Stops the running turn, and leaves the queue to the session's next process. */
  async end(): Promise<void> {
    this.#isEnding = true;
    await this.#stopTurn();
  }

  async #stopTurn(): Promise<void> {
    this.#active?.interruption.abort();
    await this.#active?.ended;
  }

  /** What a retry already did. Throws if a new mutation was meant for another instance. */
  #admit(mutation: IncomingMutation): { turn?: Turn; line?: LedgerLine } {
    const { ledger, transcript } = this.journal;
    const line = ledger.lineOf(mutation);
    const turn = transcript.turnMutatedBy(mutation);
    if (!line && !turn) checkInstance(mutation, ledger.instanceId);
    return { turn, line };
  }

  #recordOnce<Kind extends LedgerKind>(
    mutation: IncomingMutation,
    makeLine: () => LedgerLine<Kind>,
  ): LedgerOutcome<Kind> {
    // The hash covers the method, so a retry finds a line of its own kind.
    const earlier = this.#admit(mutation).line as LedgerLine<Kind> | undefined;
    if (earlier) return { line: earlier, replayed: true };
    const line = makeLine();
    if (line.kind !== 'cancel' && this.journal.ledger.bytes >= MAX_LEDGER_MIB * 1024 * 1024) {
      const message = `this session's notes and queued turns total ${MAX_LEDGER_MIB} MiB; fork it`;
      throw mutationConflict(mutation.id, message);
    }
    durably(mutation, () => this.journal.record(line as LedgerLine));
    this.#announce();
    return { line, replayed: false };
  }

  #checkRoomForTurn(mutationId: string): void {
    if (this.journal.transcript.snapshot.length < MAX_TRANSCRIPT_MIB * 1024 * 1024) return;
    const message = `this session's history has reached ${MAX_TRANSCRIPT_MIB} MiB; start another`;
    throw mutationConflict(mutationId, message);
  }

  #begin(text: string, mutation: Mutation | undefined): Turn {
    const id = `turn_m${this.journal.transcript.turns.size + 1}`;
    const turn: Turn = { id, itemsView: 'fragment', status: 'inProgress', startedAt: Date.now() };
    const message = { type: 'userMessage', text, clientMutationId: mutation?.id };
    const items = [{ ...message, ...this.journal.placeItem(id), status: 'completed' as const }];
    durably(mutation, () => this.journal.append({ turn, items, mutation }));

    const interruption = new AbortController();
    // The harness starts a moment later, so that the turn is announced before its first tool.
    const ended = Promise.resolve().then(() => this.#run(turn, text, interruption.signal));
    this.#active = { turn, interruption, ended };
    this.#announce();
    return turn;
  }

  /** If the ending cannot be written, the rejection ends the process, which ends the turn too. */
  async #run(turn: Turn, text: string, interrupted: AbortSignal): Promise<void> {
    const startTool = (call: ToolCall): ToolRun => {
      const tool = new ToolRun(call, turn, this.journal, this.publish);
      this.#tools.push(tool);
      return tool;
    };
    let error: Turn['error'];
    try {
      await this.harness.runTurn(text, { startTool }, interrupted);
    } catch (cause) {
      error = { message: (cause as Error).message };
    }
    const ownStatus = error ? 'failed' : 'completed';
    const status = interrupted.aborted ? 'interrupted' : ownStatus;
    for (const tool of this.#tools.splice(0)) if (tool.isRunning) tool.finish({ status });

    const completedAt = Date.now();
    const durationMs = completedAt - (turn.startedAt ?? completedAt);
    this.journal.append({ turn: { ...turn, status, error, completedAt, durationMs }, items: [] });
    this.#active = undefined;
    this.#lastTurnFailed = status === 'failed';
    try {
      this.runQueue();
    } finally {
      // A queued turn has announced itself, so the session never looks idle between the two.
      if (!this.#active) this.#announce();
    }
  }

  #announce(): void {
    this.summary = { ...this.summary, ...factsIn(this.journal), updatedAt: Date.now() };
    try {
      writeStateFile(files.summaryPath(this.directory), this.summary);
    } catch (error) {
      // The transcript has the turn, and a stale row in a list is no reason to fail it.
      console.error(`cannot save the summary: ${(error as Error).message}`);
    }
    this.publish({ method: 'state', params: this.state });
  }
}

function factsIn({ transcript, ledger }: Journal): Partial<files.SessionSummary> {
  const { instanceId, note, queue } = ledger;
  const preview = headline(transcript.items[0]?.text ?? '');
  return { preview, turnCount: transcript.turns.size, instanceId, note, queue };
}

function durably(mutation: Mutation | undefined, write: () => void): void {
  try {
    write();
  } catch (error) {
    const message = `cannot write the session's history: ${(error as Error).message}`;
    throw wireError(WireCode.internal, 'mutationOutcomeUnknown', message, {
      clientMutationId: mutation?.id,
      mutationOutcome: 'unknown',
      retryDisposition: 'blocked',
      cause: 'persistenceUnavailable',
    });
  }
}

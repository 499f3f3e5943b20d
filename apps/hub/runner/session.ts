import { WireCode, wireError } from '#appwire/errors';
import type { Turn } from '#appwire/threads';
import { findHarness } from '#hub/harnesses/catalog';
import type { Harness, ToolCall } from '#hub/harnesses/harness';
import { selectOverlay } from '#hub/history/content';
import { type PageQuery, readPage } from '#hub/history/pages';
import * as files from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import type { Entry, Mutation } from '#hub/history/transcript';
import { writeStateFile } from '#hub/host/files';
import { mutationConflict } from '#hub/refusals';
import { Journal } from './journal.ts';
import {
  type HistoryView,
  type MutationOutcome,
  type Publish,
  SESSION_PROTOCOL,
  type SessionState,
} from './protocol.ts';
import { ToolRun } from './tool-run.ts';

/** A transcript is held in memory, so a session takes no more turns once it is this long. */
const MAX_TRANSCRIPT_MIB = 64;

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
    const summary = { ...earlier, boots: earlier.boots + 1 };
    writeStateFile(files.summaryPath(directory), summary);
    const journal = await Journal.open(directory, summary.boots, publish);
    const harness = findHarness(record.harness).create(record.cwd);
    return new Session(directory, harness, journal, publish, summary);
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

  startTurn(text: string, mutation: Mutation | undefined): MutationOutcome {
    const { transcript } = this.journal;
    const earlier = mutation && transcript.turnMutatedBy(mutation);
    if (earlier) return { turn: earlier, replayed: true };
    this.#checkRoomForTurn(mutation?.id ?? '');

    const id = `turn_m${transcript.turns.size + 1}`;
    const turn: Turn = { id, itemsView: 'fragment', status: 'inProgress', startedAt: Date.now() };
    const message = { type: 'userMessage', text, clientMutationId: mutation?.id };
    const place = this.journal.placeItem(id);
    this.#accept({ turn, items: [{ ...message, ...place, status: 'completed' }], mutation });

    const interruption = new AbortController();
    // The harness starts a moment later, so that the turn is announced before its first tool.
    const ended = Promise.resolve().then(() => this.#run(turn, text, interruption.signal));
    this.#active = { turn, interruption, ended };
    this.#announce({ preview: this.summary.preview || headline(text) });
    return { turn, replayed: false };
  }

  /** Answers once the turn has ended, so the caller can start the next at once. */
  async interrupt(mutation: Mutation): Promise<MutationOutcome> {
    const earlier = this.journal.transcript.turnMutatedBy(mutation);
    if (earlier) return { turn: earlier, replayed: true };
    const turn = this.#active?.turn;
    if (!turn) throw mutationConflict(mutation.id, 'no turn is running');
    this.#accept({ turn, items: [], mutation });
    await this.stopTurn();
    return { turn, replayed: false };
  }

  async stopTurn(): Promise<void> {
    this.#active?.interruption.abort();
    await this.#active?.ended;
  }

  #checkRoomForTurn(mutationId: string): void {
    if (this.#active) {
      throw mutationConflict(mutationId, 'a turn is running; wait for it or interrupt it');
    }
    if (this.journal.transcript.snapshot.length >= MAX_TRANSCRIPT_MIB * 1024 * 1024) {
      const message = `this session's history has reached ${MAX_TRANSCRIPT_MIB} MiB; start another`;
      throw mutationConflict(mutationId, message);
    }
  }

  #accept(entry: Entry): void {
    try {
      this.journal.append(entry);
    } catch (error) {
      const message = `cannot write the transcript: ${(error as Error).message}`;
      throw wireError(WireCode.internal, 'mutationOutcomeUnknown', message, {
        clientMutationId: entry.mutation?.id,
        mutationOutcome: 'unknown',
        retryDisposition: 'blocked',
        cause: 'persistenceUnavailable',
      });
    }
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
    this.#announce({});
  }

  #announce(change: Partial<files.SessionSummary>): void {
    const turnCount = this.journal.transcript.turns.size;
    this.summary = { ...this.summary, ...change, turnCount, updatedAt: Date.now() };
    try {
      writeStateFile(files.summaryPath(this.directory), this.summary);
    } catch (error) {
      // The transcript has the turn, and a stale row in a list is no reason to fail it.
      console.error(`cannot save the summary: ${(error as Error).message}`);
    }
    this.publish({ method: 'state', params: this.state });
  }
}

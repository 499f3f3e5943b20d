import { randomUUID } from 'node:crypto';
import { turnHasEnded } from '#appwire/errors';
import { PROCESS_ENDED } from '#appwire/last-turn';
import type { ThreadItem, Turn } from '#appwire/threads';
import type { Catalog } from '#hub/harnesses/catalog';
import type { Harness, NoticeKind, TurnEnding, TurnWork } from '#hub/harnesses/harness';
import { shellHarness } from '#hub/harnesses/shell';
import type { AgentSummary } from '#hub/history/agent-state';
import { selectOverlay } from '#hub/history/content';
import { imageInHistory, type TurnInput } from '#hub/history/images';
import type { LedgerKind, LedgerLine } from '#hub/history/ledger';
import { checkInstance, type IncomingMutation, type Mutation } from '#hub/history/mutation';
import { type PageQuery, readPage } from '#hub/history/pages';
import * as files from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import { writeStateFile } from '#hub/host/files';
import { describeFailure } from '#hub/host/full-disk';
import { actionUnavailable, cannotLaunch, mutationConflict } from '#hub/refusals';
import { loadAgentHarness } from './agent-harness.ts';
import { Approvals } from './approvals.ts';
import { dropQueued } from './drop-queued.ts';
import { durably } from './durably.ts';
import { Journal } from './journal.ts';
import {
  CAPABILITIES,
  type HistoryView,
  type LedgerOutcome,
  type MutationOutcome,
  type Publish,
  type QueueOutcome,
  SESSION_PROTOCOL,
  type SessionState,
} from './protocol.ts';
import { factsIn } from './summary-facts.ts';
import { TurnRun } from './turn-run.ts';

/** A transcript is held in memory, so a session takes no more turns once it is this long. */
const MAX_TRANSCRIPT_MIB = 64;
const MAX_LEDGER_MIB = 16;
const MAX_QUEUED_TURNS = 32;
/** Limited because a session's row in a list includes its queue. */
const MAX_QUEUED_KIB = 128;

const PROMPT_LOST =
  "This prompt had an API key in it, so it was not kept when the session's process ended. Send it again.";

interface ActiveTurn {
  run: TurnRun;
  interruption: AbortController;
  ended?: Promise<void>;
  hasPrompt: boolean;
}

/** A session as its own process sees it. It runs one turn at a time. */
export class Session {
  readonly approvals = new Approvals(() => this.#announce());
  /** The original text of queued prompts that contain a key. The ledger stores only the masked text. */
  readonly #unmasked = new WeakMap<LedgerLine, string>();
  #harness!: Harness;
  #active: ActiveTurn | undefined;
  #describeAgent: (() => AgentSummary) | undefined;
  #preparations = 0;
  /** Why the last turn failed, if it did. */
  #failure: string | undefined;
  #isEnding = false;
  /** The running turn is being ended by a system shutdown, not by a user. */
  #isLoss = false;

  private constructor(
    private readonly directory: string,
    private readonly journal: Journal,
    private readonly publish: Publish,
    private summary: files.SessionSummary,
  ) {}

  static async open(directory: string, catalog: Catalog, publish: Publish): Promise<Session> {
    const record = files.readRecord(directory);
    if (!record) throw new Error(`${directory} holds no session`);
    const earlier = files.readSummary(directory);
    const boots = earlier.boots + 1;
    const startedAt = new Date(performance.timeOrigin).toISOString();
    const summary = { ...earlier, boots, process: { boot: boots, pid: process.pid, startedAt } };
    writeStateFile(files.summaryPath(directory), summary);
    const journal = await Journal.open(directory, summary.boots, catalog.masks, publish);
    if (earlier.queue) journal.ledger.dropLeft(earlier.queue);
    dropQueued(journal, record.droppedQueueIds ?? []);
    const session = new Session(directory, journal, publish, { ...summary, ...factsIn(journal) });
    session.#harness =
      record.harness === files.SHELL
        ? shellHarness(record.cwd, catalog)
        : await session.#agentHarness(record, catalog);
    return session;
  }

  get isBusy(): boolean {
    return this.#active !== undefined || this.#preparations > 0;
  }

  /** A turn that the agent began does not hold up a prompt, unless a person has to answer it. */
  get canGiveWay(): boolean {
    const isAwaited = this.approvals.pending.length > 0 || this.journal.ledger.waiting.length > 0;
    return (
      this.#active?.hasPrompt === false && !this.#active.interruption.signal.aborted && !isAwaited
    );
  }

  async giveWay(): Promise<void> {
    this.#harness.giveWay?.();
    await this.#active?.ended;
  }

  get state(): SessionState {
    const resting = this.#failure === undefined ? 'idle' : 'systemError';
    return {
      protocol: SESSION_PROTOCOL,
      capabilities: CAPABILITIES,
      status: this.#active ? 'active' : resting,
      activeTurnId: this.#active?.run.turn.id,
      approvals: this.approvals.pending,
      failure: this.#active ? undefined : this.#failure,
      summary: this.summary,
    };
  }

  read(query: PageQuery): HistoryView {
    return {
      ...readPage(this.journal.transcript, query),
      bootGeneration: this.journal.bootGeneration,
      overlay: (this.#active?.run.overlays ?? []).flatMap(
        (overlay) => selectOverlay(overlay, query.excluded) ?? [],
      ),
    };
  }

  async prepare(): Promise<void> {
    this.#preparations += 1;
    try {
      await this.#harness.prepare?.();
    } catch (error) {
      throw cannotLaunch(error);
    } finally {
      this.#preparations -= 1;
      this.#announce();
    }
  }

  async setModel(model: string): Promise<void> {
    if (!this.#harness.setModel) throw actionUnavailable('this session has no model');
    await this.#harness.setModel(model);
  }

  startTurn(input: TurnInput, mutation: IncomingMutation | undefined): MutationOutcome {
    const earlier = mutation && this.#admit(mutation).turn;
    if (earlier) return { turn: earlier, replayed: true };
    if (this.#active) {
      throw mutationConflict(mutation?.id ?? '', 'a turn is running; wait for it or interrupt it');
    }
    this.#checkRoomForTurn(mutation?.id ?? '');
    return { turn: this.#begin(input, mutation), replayed: false };
  }

  /** Answers once the turn has ended. The next in the queue then starts. */
  async interrupt(mutation: IncomingMutation): Promise<MutationOutcome> {
    const earlier = this.#admit(mutation).turn;
    if (earlier) return { turn: earlier, replayed: true };
    const turn = this.#active?.run.turn;
    if (!turn) throw mutationConflict(mutation.id, 'no turn is running');
    if ((mutation.expectedTurnId ?? turn.id) !== turn.id) throw turnHasEnded(mutation.id);
    durably(mutation, () => this.journal.append({ turn, items: [], mutation }));
    await this.#stopTurn();
    return { turn, replayed: false };
  }

  queue(input: TurnInput, mutation: IncomingMutation): QueueOutcome {
    const { ledger } = this.journal;
    const outcome = this.#recordOnce<'queue'>(mutation, () => {
      this.#checkRoomForTurn(mutation.id);
      const texts = [input.text, ...ledger.waiting.map((line) => line.text)];
      const bytes = Buffer.byteLength(texts.join(''));
      if (texts.length > MAX_QUEUED_TURNS || bytes > MAX_QUEUED_KIB * 1024) {
        const limit = `${MAX_QUEUED_TURNS} turns and ${MAX_QUEUED_KIB} KiB`;
        throw mutationConflict(mutation.id, `a queue holds ${limit}; wait, or cancel a turn`);
      }
      const masked = this.journal.masks.current.json(input);
      const line = { kind: 'queue', mutation, entryId: ledger.nextEntryId, ...masked } as const;
      if (masked.text === input.text) return line;
      const marked = { ...line, isMasked: true };
      this.#unmasked.set(marked, input.text);
      return marked;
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

  setNote(given: string, mutation: IncomingMutation): LedgerOutcome<'note'> {
    const note = this.journal.masks.current.text(given);
    return this.#recordOnce<'note'>(mutation, () => ({ kind: 'note', mutation, note }));
  }

  clear(mutation: IncomingMutation): LedgerOutcome<'clear'> {
    return this.#recordOnce<'clear'>(mutation, () => {
      if (this.#active || this.journal.ledger.waiting.length > 0) {
        throw mutationConflict(mutation.id, 'a turn is running or queued; end or cancel it first');
      }
      this.#failure = undefined;
      const appliedIds = this.journal.transcript.mutationIds;
      return { kind: 'clear', mutation, instanceId: randomUUID(), appliedIds };
    });
  }

  runQueue(): void {
    const [next] = this.journal.ledger.waiting;
    if (!next || this.#active || this.#isEnding) return;
    const text = this.#unmasked.get(next);
    const refusal = next.isMasked && text === undefined ? PROMPT_LOST : undefined;
    this.#begin({ ...next, text: text ?? next.text }, next.mutation, refusal);
  }

  /** Stops the running turn. A queue that is not dropped waits for the session's next process. */
  async end({ isLoss, dropsQueue }: { isLoss: boolean; dropsQueue: boolean }): Promise<void> {
    this.#isEnding = true;
    this.#isLoss = isLoss && this.#active?.interruption.signal.aborted === false;
    await this.#stopTurn();
    if (dropsQueue) this.#dropQueue();
    await this.#harness.close?.();
    await this.#active?.ended;
  }

  async #agentHarness(record: files.SessionRecord, catalog: Catalog): Promise<Harness> {
    const { harness, describe } = await loadAgentHarness({
      record,
      catalog,
      journal: this.journal,
      onChange: () => this.#announce(),
      hasHistory: () => this.journal.transcript.turns.size > (this.#active ? 1 : 0),
      notice: (kind, text) => this.#notice(kind, text),
      beginTurn: (work) => this.#beginAgentsTurn(record.harness, work),
    });
    this.#describeAgent = describe;
    return harness;
  }

  #notice(kind: NoticeKind, text: string): void {
    if (this.#active) return this.#active.run.notice(kind, text);
    const { lastTurn: last, items } = this.journal.transcript;
    if (last && items.at(-1)?.text !== text) this.journal.appendNotice(last, kind, text);
  }

  #dropQueue(): void {
    const entryIds = this.journal.ledger.waiting.map(({ entryId }) => entryId);
    if (entryIds.length === 0) return;
    try {
      dropQueued(this.journal, entryIds);
    } catch (error) {
      // The hub drops what is left, once this process has gone.
      console.error(`cannot drop the queue: ${describeFailure(error)}`);
    }
    this.#announce();
  }

  async #stopTurn(): Promise<void> {
    this.#active?.interruption.abort();
    this.approvals.withdrawAll();
    await this.#active?.ended;
  }

  /** Returns what an earlier try of this mutation did. Throws if a new one was meant for another instance. */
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
    if (line.kind === 'clear') this.#harness.forget?.();
    this.#announce();
    return { line, replayed: false };
  }

  #checkRoomForTurn(mutationId: string): void {
    if (this.journal.transcript.snapshot.length < MAX_TRANSCRIPT_MIB * 1024 * 1024) return;
    const message = `this session's history has reached ${MAX_TRANSCRIPT_MIB} MiB; start another`;
    throw mutationConflict(mutationId, message);
  }

  /** With a `refusal`, the turn fails for that reason and nothing runs. */
  #begin(input: TurnInput, mutation: Mutation | undefined, refusal?: string): Turn {
    const images = input.images?.map((image) => imageInHistory(this.directory, image));
    const message = { type: 'userMessage', text: input.text, images };
    return this.#open({ ...message, clientMutationId: mutation?.id }, mutation, async (...turn) => {
      // The harness starts a moment later, so that the caller has its answer before the first tool.
      await Promise.resolve();
      if (refusal) throw new Error(refusal);
      return this.#harness.runTurn(input, ...turn);
    });
  }

  #beginAgentsTurn(name: string, work: TurnWork): void {
    if (this.#active) return;
    this.#checkRoomForTurn('');
    const text = `${name} began this turn without a prompt.`;
    this.#open({ type: 'systemMessage', eventKind: 'background_work', text }, undefined, work);
  }

  #open(
    first: Partial<ThreadItem> & { type: string },
    mutation: Mutation | undefined,
    work: TurnWork,
  ): Turn {
    const { transcript } = this.journal;
    const id = transcript.nextTurnId;
    const turn: Turn = { id, itemsView: 'fragment', status: 'inProgress', startedAt: Date.now() };
    const items = [{ ...first, ...transcript.placeItem(id), status: 'completed' as const }];
    durably(mutation, () => this.journal.append({ turn, items, mutation }));

    const run = new TurnRun(turn, this.journal, this.approvals, this.publish);
    const interruption = new AbortController();
    const active: ActiveTurn = { run, interruption, hasPrompt: first.type === 'userMessage' };
    this.#active = active;
    this.#announce();
    active.ended = this.#run(run, work, interruption.signal);
    return turn;
  }

  /** If the turn's end cannot be written, the rejection ends the process, and so the turn too. */
  async #run(run: TurnRun, work: TurnWork, interrupted: AbortSignal): Promise<void> {
    let error: Turn['error'];
    let ownStatus: TurnEnding | 'failed' = 'failed';
    try {
      ownStatus = await work(run, interrupted);
    } catch (cause) {
      error = { message: this.journal.masks.current.text(describeFailure(cause)) };
    }
    const status = interrupted.aborted ? 'interrupted' : ownStatus;
    run.finish(status, this.#isLoss ? { message: PROCESS_ENDED } : error);
    this.#active = undefined;
    this.#failure = status === 'failed' ? headline(error?.message ?? '') : undefined;
    try {
      this.runQueue();
    } finally {
      // A queued turn that started has already announced the state, so the session never looks idle in between.
      if (!this.#active) this.#announce();
    }
  }

  #announce(): void {
    const agent = this.#describeAgent?.();
    this.summary = { ...this.summary, ...factsIn(this.journal), agent, updatedAt: Date.now() };
    try {
      writeStateFile(files.summaryPath(this.directory), this.summary);
    } catch (error) {
      // The transcript has the turn, and a stale row in a list is no reason to fail it.
      console.error(`cannot save the summary: ${(error as Error).message}`);
    }
    this.publish({ method: 'state', params: this.state });
  }
}

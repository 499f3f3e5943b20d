import type * as acp from '@agentclientprotocol/sdk';
import type { TurnEnding, TurnReport, TurnWork } from '#hub/harnesses/harness';
import { headline } from '#hub/history/text';
import { describeFailure } from '#hub/host/full-disk';
import type { KeyMasks } from '#hub/keys/masks';
import { textOf } from './content.ts';
import { SilenceTimer } from './silence-timer.ts';
import type { Replay } from './replay.ts';
import { ToolCalls } from './tool-calls.ts';
import { endedJobIn, isClaudeResult, markIn, type WorkMark } from './work-marks.ts';

/** How long the agent must be silent before a turn ends, depending on what it did last. */
const QUIET_MS = {
  /** OpenCode may respond to a prompt before it has sent all of its reply, or any of it. */
  afterReply: 150,
  afterNoReply: 500,
  afterInterrupt: 500,
  /** The error message may arrive after the failure is signalled. */
  afterFailure: 500,
  afterSpeech: 2000,
  /** The model has yet to read the result. */
  afterTool: 5000,
  /** For an agent that signals the end of its work (see work-marks.ts), in case the signal never comes. */
  beforeMark: 60_000,
  duringTool: 30 * 60_000,
};
const FIRST_OUTPUT_DELAY_MS = 2000;
const MAX_REMEMBERED_JOBS = 64;

export interface OpenTurn {
  report: TurnReport;
  interrupted: AbortSignal;
  /** Absent in a turn that the agent began. */
  prompt?: string;
  hasReply: boolean;
  silence: SilenceTimer;
  requests: number;
  wasToolLast?: boolean;
  mark?: WorkMark;
}

export interface TurnsOwner {
  masks: KeyMasks;
  /** Calls `work` at once, unless the session is in another turn. */
  beginTurn(work: TurnWork): void;
}

/** Decides which turn each update of one agent process belongs to, and when a turn is over. */
export class Turns {
  readonly tools: ToolCalls;
  current: OpenTurn | undefined;
  replay: Replay | undefined;
  /** Until it has been given work, an agent sends only greetings and old history. */
  #hasWorked = false;
  #isMarkedBusy = false;
  #marksEveryEnd = false;
  #endedJobs: string[] = [];
  #outputTimer: NodeJS.Timeout | undefined;
  #outputDelayMs = FIRST_OUTPUT_DELAY_MS;

  constructor(private readonly owner: TurnsOwner) {
    this.tools = new ToolCalls(owner.masks);
  }

  /** Runs a prompt's turn, including any text that arrives just after the agent's response. */
  async ofPrompt<Answer>(
    { report, interrupted, prompt }: Pick<OpenTurn, 'report' | 'interrupted' | 'prompt'>,
    send: () => Promise<Answer>,
  ): Promise<Answer> {
    clearTimeout(this.#outputTimer);
    [this.#outputTimer, this.#outputDelayMs] = [undefined, FIRST_OUTPUT_DELAY_MS];
    const turn = this.#open(report, interrupted, prompt);
    try {
      this.tools.showIn(report);
      // Waits after a failure too. Late text would otherwise begin a new turn, which would hide the failure.
      const answer = await send().finally(() => turn.silence.wait());
      const dropped = this.replay?.endPrompt();
      if (dropped && !turn.hasReply && !interrupted.aborted) this.#takeSpeech(dropped, true);
      return answer;
    } finally {
      this.replay?.endPrompt();
      this.#close(turn);
    }
  }

  /** The running turn, or else a new one that the agent begins. */
  ensure(): OpenTurn | undefined {
    if (!this.current) this.owner.beginTurn((report, signal) => this.#ofAgent(report, signal));
    return this.current;
  }

  /** Like `ensure`, but begins no turn until the agent has been given work. */
  ensureIfWorking(): OpenTurn | undefined {
    return this.#hasWorked ? this.ensure() : undefined;
  }

  /** Shows what an update adds to the conversation, if anything. */
  take(update: acp.SessionUpdate): void {
    if (this.replay?.isOld(update, this.current?.prompt) || !this.#hasWorked) return;
    const { sessionUpdate: kind } = update;
    if (kind === 'agent_message_chunk' || kind === 'agent_thought_chunk') {
      this.#takeSpeech(update, kind === 'agent_message_chunk');
    } else if (kind === 'tool_call' || kind === 'tool_call_update') {
      this.#takeCall(update, kind === 'tool_call');
    } else if (this.#isMarkedBusy && markIn(update) === 'failed') {
      // Work may fail before it has shown anything.
      this.ensure();
    }
  }

  /** Call this after the rest of the update is handled, because a mark may end the turn. */
  takeMarkIn(update: acp.SessionUpdate): void {
    this.#marksEveryEnd ||= isClaudeResult(update);
    const mark = markIn(update);
    if (mark) this.mark(mark);
  }

  mark(mark: WorkMark): void {
    this.#isMarkedBusy = mark === 'began';
    this.#hasWorked ||= this.#isMarkedBusy;
    const turn = this.current;
    if (!turn?.silence.isAwaited) return;
    turn.mark = mark;
    turn.silence.restart();
  }

  /** The turn stays open until the request is settled. */
  async whileAsking<Result>(turn: OpenTurn, ask: () => Promise<Result>): Promise<Result> {
    turn.requests += 1;
    goOn(turn, { wasToolLast: true });
    try {
      return await ask();
    } finally {
      turn.requests -= 1;
      turn.silence.restart();
    }
  }

  /** Shows what is still held back, and ends a turn that only waits for silence. */
  end(): void {
    this.#showHeldOutput();
    this.current?.silence.end();
  }

  #takeSpeech(chunk: acp.ContentChunk, isMessage: boolean): void {
    const text = textOf(chunk.content);
    const job = endedJobIn(chunk)?.concat(text).slice(0, 1024);
    if (job !== undefined && this.#endedJobs.includes(job)) return;
    const turn = text.trim() === '' ? this.current : this.ensure();
    if (!turn) return;
    if (text !== '') this.tools.finishEnded();
    if (job === undefined) {
      turn.report.say(isMessage ? 'agentMessage' : 'reasoning', text, chunk.messageId ?? undefined);
      turn.hasReply ||= isMessage && text !== '';
    } else {
      this.#endedJobs = [...this.#endedJobs, job].slice(-MAX_REMEMBERED_JOBS);
      turn.report.notice('background_work', headline(this.owner.masks.current.text(text)));
    }
    goOn(turn, { wasToolLast: false });
  }

  #takeCall(update: acp.ToolCallUpdate, isAnnouncement: boolean): void {
    if (!isAnnouncement) this.tools.reopenFor(update);
    if (this.tools.isRepeat(update, isAnnouncement)) return;
    if (!this.current && !isAnnouncement && this.tools.hold(update)) return this.#showOutputSoon();
    const turn = this.ensure();
    if (!turn) return;
    // A server that a call has started may never stop printing, and must not keep a turn open.
    const isProgress =
      isAnnouncement || (turn.prompt === undefined && !this.tools.isCarried(update));
    this.tools.apply(update, isAnnouncement);
    if (isProgress) goOn(turn, { wasToolLast: true });
  }

  /** The delay doubles, so that a talkative job does not begin a turn for each of its lines. */
  #showOutputSoon(): void {
    if (!this.tools.hasHeldOutput) return;
    this.#outputTimer ??= setTimeout(() => {
      this.#outputTimer = undefined;
      this.#outputDelayMs *= 2;
      this.#showHeldOutput();
    }, this.#outputDelayMs);
  }

  #showHeldOutput(): void {
    try {
      if (this.tools.hasHeldOutput) this.ensure();
    } catch (error) {
      console.error(`cannot record a job's output: ${describeFailure(error)}`);
    }
  }

  async #ofAgent(report: TurnReport, interrupted: AbortSignal): Promise<TurnEnding> {
    const turn = this.#open(report, interrupted);
    try {
      this.tools.showIn(report);
      await turn.silence.wait();
      return turn.mark === 'cancelled' ? 'interrupted' : 'completed';
    } finally {
      this.#close(turn);
    }
  }

  #open(report: TurnReport, interrupted: AbortSignal, prompt?: string): OpenTurn {
    const silence = new SilenceTimer(() => this.#quietMs(turn));
    const turn: OpenTurn = { report, interrupted, prompt, hasReply: false, silence, requests: 0 };
    interrupted.addEventListener('abort', () => silence.restart());
    this.#hasWorked = true;
    return (this.current = turn);
  }

  #close(turn: OpenTurn): void {
    this.current = undefined;
    this.tools.endTurn(turn.interrupted.aborted);
  }

  #quietMs(turn: OpenTurn): number | undefined {
    const { prompt, requests, mark, hasReply, interrupted, wasToolLast } = turn;
    if (requests > 0) return undefined;
    if (prompt !== undefined) {
      if (mark === 'began') return 0;
      return hasReply ? QUIET_MS.afterReply : QUIET_MS.afterNoReply;
    }
    if (mark === 'ended' || mark === 'cancelled') return 0;
    if (mark === 'failed') return QUIET_MS.afterFailure;
    if (interrupted.aborted) return QUIET_MS.afterInterrupt;
    const expectsMark = this.#isMarkedBusy || this.#marksEveryEnd;
    // For Claude Code, `pending` means that a call is running. Other agents leave a denied call `pending`.
    if (this.tools.isBusy({ orPending: expectsMark })) return QUIET_MS.duringTool;
    if (expectsMark) return QUIET_MS.beforeMark;
    return wasToolLast ? QUIET_MS.afterTool : QUIET_MS.afterSpeech;
  }
}

function goOn(turn: OpenTurn, { wasToolLast }: { wasToolLast: boolean }): void {
  Object.assign(turn, { wasToolLast, mark: undefined });
  turn.silence.restart();
}

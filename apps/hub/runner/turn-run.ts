import type { OverlayItem, ProgressStatus, Turn, Usage } from '#appwire/threads';
import type * as harness from '#hub/harnesses/harness';
import { addCost, type Cost, formatCost } from '#hub/history/agent-state';
import { head } from '#hub/history/text';
import { describeFailure } from '#hub/host/full-disk';
import type { Approvals } from './approvals.ts';
import type { Journal } from './journal.ts';
import { MaskedSpeech, type Passage } from './masked-speech.ts';
import { OutputAllowance } from './output-allowance.ts';
import type { Publish } from './protocol.ts';
import { SpeechRun } from './speech-run.ts';
import { ToolRun } from './tool-run.ts';

const MAX_TURN_MIB = 32;
const MAX_RUNNING_TOOLS = 128;
/** A longer message goes on in another item. */
const MAX_SPEECH_LENGTH = 128 * 1024;

/** What one turn has produced, on its way to subscribers and into history. */
export class TurnRun implements harness.TurnReport {
  readonly #startedAtByte: number;
  readonly #allowance = new OutputAllowance();
  readonly #said: MaskedSpeech;
  #tools: ToolRun[] = [];
  #speech: SpeechRun | undefined;
  #cost: Cost | undefined;

  constructor(
    readonly turn: Turn,
    private readonly journal: Journal,
    private readonly approvals: Approvals,
    private readonly publish: Publish,
  ) {
    this.#startedAtByte = journal.transcript.snapshot.length;
    this.#said = new MaskedSpeech(journal.masks, (passage, text) => this.#speak(passage, text));
  }

  get overlays(): OverlayItem[] {
    const running = this.#tools.filter((tool) => tool.isRunning);
    return [...running, this.#speech].flatMap((each) => each?.overlay ?? []);
  }

  startTool(call: harness.ToolCall): ToolRun {
    this.#tools = this.#tools.filter((tool) => tool.isRunning);
    if (this.#tools.length >= MAX_RUNNING_TOOLS) {
      throw new Error(`it had over ${MAX_RUNNING_TOOLS} tool calls running at once.`);
    }
    this.#said.flush();
    this.#beginItem();
    const tool = new ToolRun(call, this.turn, this.journal, this.#allowance, this.publish);
    this.#tools.push(tool);
    return tool;
  }

  say(type: harness.SpeechType, text: string, messageId?: string): void {
    this.#said.say({ type, messageId }, text);
  }

  notice(kind: harness.NoticeKind, text: string): void {
    this.#said.flush();
    this.#beginItem();
    this.journal.appendNotice(this.turn, kind, text);
  }

  ask(question: harness.Question, withdrawn: AbortSignal): Promise<harness.Verdict> {
    return this.approvals.ask(question, withdrawn);
  }

  /** The tokens go into history with the turn's next entry, so a turn that is lost keeps them. */
  spend({ usage, cost }: { usage?: Usage; cost?: Cost }): void {
    if (cost) this.#cost = addCost(this.#cost, cost);
    if (!usage) return;
    const { turn } = this;
    const isFirst = !turn.usage && !turn.drover?.isUsageUnknown;
    const isUsageUnknown = (usage.isPartial && !usage.totalTokens) || undefined;
    turn.usage = isUsageUnknown ? undefined : usage;
    const marks = Object.entries({ ...turn.drover, isUsageUnknown }).filter(([, mark]) => mark);
    turn.drover = marks.length > 0 ? Object.fromEntries(marks) : undefined;
    if (isFirst) this.journal.append({ turn, items: [] });
  }

  finish(status: Exclude<ProgressStatus, 'inProgress'>, error: Turn['error']): void {
    this.approvals.withdrawAll();
    try {
      this.#said.flush();
    } catch (cause) {
      // The last few characters took the turn past a limit. It must still end.
      [status, error] = ['failed', error ?? { message: describeFailure(cause) }];
    }
    this.#endSpeech(status === 'completed' ? status : 'interrupted');
    // A tool that never reported its end is not known to have succeeded.
    const outcome = { status: status === 'failed' ? status : 'interrupted' } as const;
    for (const tool of this.#tools.splice(0)) if (tool.isRunning) tool.finish(outcome);

    const completedAt = Date.now();
    const durationMs = completedAt - (this.turn.startedAt ?? completedAt);
    const cost = this.#cost && formatCost(this.#cost);
    const turn = { ...this.turn, status, error, completedAt, durationMs, cost };
    this.journal.append({ turn, items: [] });
  }

  #speak({ type, messageId }: Passage, text: string): void {
    for (let rest = text; rest !== '';) {
      const piece = head(rest, MAX_SPEECH_LENGTH);
      rest = rest.slice(piece.length);
      const speech = this.#speech;
      const isSame = speech?.type === type && (!messageId || messageId === speech.messageId);
      if (isSame && speech.length + piece.length <= MAX_SPEECH_LENGTH) speech.write(piece);
      else {
        this.#beginItem();
        this.#speech = new SpeechRun(type, messageId, piece, this.turn, this.journal, this.publish);
      }
    }
  }

  /** Items take their places in the order in which they began. */
  #beginItem(): void {
    this.#endSpeech('completed');
    const bytes = this.journal.transcript.snapshot.length - this.#startedAtByte;
    if (bytes <= MAX_TURN_MIB * 1024 * 1024) return;
    throw new Error(`this turn produced over ${MAX_TURN_MIB} MiB. Ask for less at a time.`);
  }

  #endSpeech(status: 'completed' | 'interrupted'): void {
    const speech = this.#speech;
    this.#speech = undefined;
    speech?.finish(status);
  }
}

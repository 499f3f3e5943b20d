import type * as acp from '@agentclientprotocol/sdk';
import type { Question, ToolReport, TurnReport } from '#hub/harnesses/harness';
import { headline } from '#hub/history/text';
import type { KeyMasks } from '#hub/keys/masks';
import { CallDetails } from './call-details.ts';
import {
  addsTo,
  callOf,
  type Ending,
  endingOf,
  type Facts,
  merge,
  NO_FACTS,
  pieceIn,
} from './call-facts.ts';
import { exitCodeIn } from './exit-code.ts';

const MAX_ID_LENGTH = 256;
const MAX_CARRIED_CALLS = 128;
const MAX_HELD_LENGTH = 1024 * 1024;
const MAX_REMEMBERED_CALLS = 4096;

interface OpenCall {
  facts: Facts;
  /** Its item in the running turn. */
  tool?: ToolReport;
  status?: acp.ToolCallStatus;
  /** Set once it has outlived a turn: the output that earlier turns have shown. */
  shownBefore?: string;
  /** Pieces of output that came between turns. */
  held: string;
  wasAsked?: boolean;
  /** Set once its status is final, while its terminal may have more to report. */
  isEnding?: boolean;
}

interface FinishedCall extends Ending {
  turn: number;
  status?: acp.ToolCallStatus;
}

/** The tool calls of one agent process. A call may outlive its turn, and go on in a later one. */
export class ToolCalls {
  readonly #open = new Map<string, OpenCall>();
  readonly #finished = new Map<string, FinishedCall>();
  readonly #details = new CallDetails();
  #report: TurnReport | undefined;
  #turn = 0;

  constructor(private readonly masks: KeyMasks) {}

  get hasHeldOutput(): boolean {
    return [...this.#open.values()].some(hasUnshownOutput);
  }

  /** Whether a call that began in this turn is running. */
  isBusy({ orPending }: { orPending: boolean }): boolean {
    return [...this.#open.values()].some(
      ({ shownBefore, status, isEnding }) =>
        shownBefore === undefined && !isEnding && (orPending || status === 'in_progress'),
    );
  }

  /** Whether this is about a call that an earlier turn left running. */
  isCarried(update: acp.ToolCallUpdate): boolean {
    return this.#open.get(idOf(update))?.shownBefore !== undefined;
  }

  showIn(report: TurnReport): void {
    this.#report = report;
    for (const call of this.#open.values()) if (hasUnshownOutput(call)) this.#show(call);
  }

  endTurn(wasInterrupted: boolean): void {
    for (const [id, call] of this.#open) {
      if (isFinal(call.status)) this.#finish(id, call, call.status);
      // After an interrupt, later updates about the cancelled call are ignored.
      else if (wasInterrupted && !call.facts.isStreamed) this.#forget(id, call);
      else if (this.#open.size > MAX_CARRIED_CALLS) this.#forget(id, call);
      else if (call.tool) Object.assign(call, { tool: undefined, shownBefore: outputOf(call) });
    }
    this.#report = undefined;
    this.#turn += 1;
  }

  /** Stops waiting for the exit of calls that have ended, since the agent has moved on. */
  finishEnded(): void {
    for (const [id, call] of this.#open) {
      if (call.isEnding && isFinal(call.status)) this.#finish(id, call, call.status);
    }
  }

  /** Output that arrives after a call's item has finished goes in a new item. */
  reopenFor(update: acp.ToolCallUpdate): void {
    const id = idOf(update);
    const ended = this.#open.has(id) ? undefined : this.#finished.get(id);
    if (!ended || !isFinal(ended.status) || !addsTo(ended, update)) return;
    if (update.title && headline(update.title) !== ended.title) return;
    const { name, kind, title, status } = ended;
    const facts = { ...NO_FACTS, name, kind, title };
    this.#open.set(id, { facts, status, shownBefore: '', held: '', isEnding: true });
  }

  /** Whether this update is about a call that has already ended. Some agents reuse ids. */
  isRepeat(update: acp.ToolCallUpdate, isAnnouncement: boolean): boolean {
    const open = this.#open.get(idOf(update));
    if (open?.isEnding && !isAnnouncement) return !addsTo(endingOf(open.facts), update);
    const ended = open ? undefined : this.#finished.get(idOf(update));
    if (!ended) return false;
    const isSame = !update.title || headline(update.title) === ended.title;
    if (isAnnouncement) return isSame && !this.#report && isFinal(update.status);
    return isSame || ended.turn === this.#turn;
  }

  /** Between turns, keeps a running call's progress for later. False if it needs a turn now. */
  hold(update: acp.ToolCallUpdate): boolean {
    const call = this.#open.get(idOf(update));
    if (!call || isFinal(update.status) || call.held.length > MAX_HELD_LENGTH) return false;
    if (call.isEnding && exitCodeIn(update, call.facts.kind) !== undefined) return false;
    this.#merge(call, update);
    return true;
  }

  /** Some agents update a call before they announce it, or never announce it. */
  apply(update: acp.ToolCallUpdate, isAnnouncement: boolean): Facts {
    const id = idOf(update);
    if (isAnnouncement || !this.#open.has(id)) this.finishEnded();
    if (isAnnouncement && this.isCarried(update)) this.#remove(id);
    const call = this.#open.get(id) ?? { facts: NO_FACTS, held: '' };
    this.#open.set(id, call);
    const { toolCallId, name, title, kind, rawInput } = update;
    const isOvertaken = isAnnouncement && isFinal(call.status);
    this.#merge(call, isOvertaken ? { toolCallId, name, title, kind, rawInput } : update);
    this.#show(call);
    // Without a title, its announcement may be yet to come.
    const isKnown = isAnnouncement || call.facts.title !== '';
    if (!isFinal(call.status) || !isKnown) return call.facts;
    if (call.facts.hasTerminal && !call.facts.hasExited) call.isEnding = true;
    else this.#finish(id, call, call.status);
    return call.facts;
  }

  /** Shows the call that a permission request is about, and says what it asks. */
  questionIn(request: acp.RequestPermissionRequest): Question {
    const { toolCall } = request;
    const id = idOf(toolCall);
    this.finishEnded();
    if (this.#open.get(id)?.wasAsked && this.isCarried(toolCall)) this.#remove(id);
    const facts = this.apply({ ...toolCall, status: 'pending' }, false);
    Object.assign(this.#open.get(id) ?? {}, { wasAsked: true });
    return this.masks.current.json({
      tool: callOf(facts).toolName,
      kind: facts.kind,
      ...this.#details.describe(id, request),
    });
  }

  #merge(call: OpenCall, update: acp.ToolCallUpdate): void {
    const { name, title, rawInput } = update;
    // The output is masked as it is written, since an update may end inside a key.
    const masked = { ...update, ...this.masks.current.json({ name, title, rawInput }) };
    call.facts = merge(call.facts, masked);
    if (!call.isEnding || isFinal(update.status)) call.status = update.status ?? call.status;
    call.held += pieceIn(update) ?? '';
    if (!isFinal(update.status)) this.#details.remember(idOf(update), update);
  }

  #show(call: OpenCall): void {
    const { facts, shownBefore, held } = call;
    const title = shownBefore === undefined ? facts.title : `${facts.title} (continued)`;
    const described = callOf({ ...facts, title });
    call.tool ??= this.#report?.startTool(described);
    call.held = '';
    call.tool?.restate(described, unshownPart(call));
    call.tool?.write(Buffer.from(held));
  }

  #finish(id: string, call: OpenCall, status: 'completed' | 'failed'): void {
    this.#forget(id, call);
    const { exitCode } = call.facts;
    // OpenCode calls a command completed whatever its exit code.
    call.tool?.finish({ status: exitCode ? 'failed' : status, exitCode, isAgentCall: true });
  }

  #forget(id: string, { facts, status, shownBefore }: OpenCall): void {
    this.#remove(id);
    const ending = endingOf(facts);
    // A call that was reopened has only its new facts.
    const earlier = shownBefore === undefined ? undefined : this.#finished.get(id);
    ending.exitCode ??= earlier?.exitCode;
    ending.lastPiece ??= earlier?.lastPiece;
    ending.hasOutput ||= earlier?.hasOutput ?? false;
    this.#finished.set(id, { ...ending, status, turn: this.#turn });
    const [oldest = ''] = this.#finished.keys();
    if (this.#finished.size > MAX_REMEMBERED_CALLS) this.#finished.delete(oldest);
  }

  #remove(id: string): void {
    this.#open.delete(id);
    this.#details.forget(id);
  }
}

function idOf({ toolCallId }: acp.ToolCallUpdate): string {
  return toolCallId.slice(-MAX_ID_LENGTH);
}

function isFinal(status: unknown): status is 'completed' | 'failed' {
  return status === 'completed' || status === 'failed';
}

function outputOf({ facts }: OpenCall): string {
  return facts.diff + facts.text;
}

function unshownPart(call: OpenCall): string {
  const [output, shown = ''] = [outputOf(call), call.shownBefore];
  return output.startsWith(shown) ? output.slice(shown.length) : output;
}

function hasUnshownOutput(call: OpenCall): boolean {
  return !call.tool && (call.held !== '' || unshownPart(call) !== '');
}

import type { Usage } from '#appwire/threads';
import type { Cost } from '#hub/history/agent-state';
import type { TurnInput } from '#hub/history/images';

/** Runs a session's turns. Whatever it starts must end when the session's process does. */
export interface Harness {
  /**
   * Settles once the turn's work has stopped, which must be soon after `interrupted` fires.
   * A rejection fails the turn with the error's message.
   */
  runTurn(input: TurnInput, report: TurnReport, interrupted: AbortSignal): Promise<TurnEnding>;
  /** Ends a turn that the agent began, to make way for a prompt. */
  giveWay?(): void;
  /** Does the start-up work early, so that a harness that cannot run fails before the first turn. */
  prepare?(): Promise<void>;
  setModel?(model: string): Promise<void>;
  /** Called when the session is cleared. */
  forget?(): void;
  close?(): Promise<void>;
}

export type TurnEnding = 'completed' | 'interrupted';
export type TurnWork = (report: TurnReport, interrupted: AbortSignal) => Promise<TurnEnding>;
export type NoticeKind = 'background_work' | 'warning' | 'model_switch' | 'approval_decision';
export type SpeechType = 'agentMessage' | 'reasoning';

/**
 * How a harness reports its progress. A call throws once the turn has produced too much. Keys are masked in messages
 * and tool output. The harness must mask all other text, before it truncates it.
 */
export interface TurnReport {
  startTool(call: ToolCall): ToolReport;
  /** Continues the previous message, unless the type or `messageId` differs. */
  say(type: SpeechType, text: string, messageId?: string): void;
  notice(kind: NoticeKind, text: string): void;
  /** Waits for a person, until `withdrawn` fires or the turn ends. */
  ask(question: Question, withdrawn: AbortSignal): Promise<Verdict>;
  spend(spent: { usage?: Usage; cost?: Cost }): void;
}

export interface Question {
  tool: string;
  kind: string;
  /** What the tool would do. */
  command: string;
  path: string;
  /** The change that it would make. */
  preview?: string;
  /** False where the only way to agree would also allow later calls. */
  canApprove: boolean;
}

export type Verdict = 'approved' | 'denied' | 'withdrawn';

export interface ToolCall {
  toolName: string;
  description: string;
  argumentsJson: string;
}

export interface ToolReport {
  /** Throws once the output cannot be kept, and the tool must then be stopped. */
  write(output: Buffer): void;
  /** For a tool whose every update repeats its whole description and output. */
  restate(call: ToolCall, output: string): void;
  finish(outcome: ToolOutcome): void;
}

export interface ToolOutcome {
  status: 'completed' | 'failed' | 'interrupted';
  exitCode?: number;
  /** An agent ran it, so its exit code says nothing of how the turn went. */
  isAgentCall?: true;
}

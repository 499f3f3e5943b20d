/** What does a session's work. Whatever it starts must end when the session's process does. */
export interface Harness {
  /**
   * Settles once the turn's work has stopped, which must be soon after `interrupted` fires.
   * A rejection fails the turn with the error's message.
   */
  runTurn(text: string, report: TurnReport, interrupted: AbortSignal): Promise<void>;
}

/** How a harness shows what it is doing. */
export interface TurnReport {
  startTool(call: ToolCall): ToolReport;
}

export interface ToolCall {
  toolName: string;
  description: string;
  argumentsJson: string;
}

export interface ToolReport {
  write(output: string): void;
  finish(outcome: ToolOutcome): void;
}

export interface ToolOutcome {
  status: 'completed' | 'failed' | 'interrupted';
  exitCode?: number;
}

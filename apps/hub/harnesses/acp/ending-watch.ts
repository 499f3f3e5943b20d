import type * as acp from '@agentclientprotocol/sdk';
import { firstSetting, settingAt } from '#hub/harnesses/agent-settings';
import type { TurnEnding, TurnReport } from '#hub/harnesses/harness';
import { clip, headline } from '#hub/history/text';
import type { Agent } from './agent.ts';
import { textOf } from './content.ts';
import { isRefusalAsReply, soundsLikeLogin, startsLikeRefusal } from './login.ts';

const MAX_KEPT_CHARACTERS = 16 * 1024;
const MAX_FAILURE_BYTES = 2000;
/** The thought that Gemini CLI sends before it retries a request. It sends none for the final failure. */
const RETRY = /^\[Retry \d+\/\d+\] ([^]*?)\.* Retrying in [\d.]+s/;

/** The stop reasons that leave the work undone. */
const FAILURES = new Map([
  ['max_tokens', 'reached its limit of tokens. Send another prompt to go on.'],
  ['max_turn_requests', 'reached its limit of model requests. Send another prompt to go on.'],
  ['refusal', 'refused to go on. Reword the prompt.'],
]);

/** Watches a turn's updates for what the stop reason does not report: a failure, or a denial that ended the turn. */
export class EndingWatch {
  /** The agent's latest message. */
  #words = '';
  #messageId: string | undefined;
  #isPassageOver = false;
  #hasSystemError = false;
  /** Why the latest request was retried. Cleared once a request succeeds. */
  #retriedFor: string | undefined;
  #hasActed = false;
  #denial: 'last' | 'earlier' | undefined;

  constructor(private readonly agent: Agent) {}

  observe(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        return this.#hear(textOf(update.content), update.messageId ?? undefined);
      case 'agent_thought_chunk':
        this.#retriedFor =
          RETRY.exec(textOf(update.content).slice(0, MAX_KEPT_CHARACTERS))?.[1] ?? this.#retriedFor;
        return;
      case 'tool_call':
        this.#words = '';
        return this.#noteAction();
      case 'session_info_update':
        return this.#takeStatus(update._meta);
      default:
    }
  }

  noteDenial(): void {
    this.#denial = 'last';
  }

  /** Throws if the turn has failed. */
  conclude(stopReason: string, report: TurnReport, interrupted: AbortSignal): TurnEnding {
    if (interrupted.aborted) return 'interrupted';
    const { name } = this.agent.launch;
    const isCancelled = stopReason === 'cancelled';
    const failure =
      FAILURES.get(stopReason) ??
      (isCancelled ? undefined : (this.#hiddenFailure() ?? this.#silence()));
    if (failure) throw new Error(`${name} ${failure}`);
    if (isCancelled ? this.#denial : this.#denial === 'last') {
      report.notice(
        'warning',
        `${name} ended the turn because a request was denied. Send a prompt to go on.`,
      );
    } else if (!isCancelled && stopReason !== 'end_turn') {
      report.notice('warning', `${name} stopped with the reason "${headline(stopReason)}".`);
    }
    return isCancelled ? 'interrupted' : 'completed';
  }

  /** For a turn that the agent began, which has no stop reason. */
  throwIfFailed(): void {
    const failure = this.#hiddenFailure('Send a prompt to go on.');
    if (failure) throw new Error(`${this.agent.launch.name} ${failure}`);
  }

  #hiddenFailure(next = 'Send the prompt again.'): string | undefined {
    const { agent } = this;
    const isRefusal = isRefusalAsReply(this.#words);
    if (!this.#hasSystemError && !isRefusal) {
      if (startsLikeRefusal(this.#words)) agent.restartIfHarmless();
      return undefined;
    }
    const words = this.#quote(this.#words) || 'it gave no reason';
    agent.noteFailure(words);
    return isRefusal || soundsLikeLogin(words)
      ? agent.loginProblem(words)
      : `failed: ${words}. ${next}`;
  }

  #silence(): string | undefined {
    const isSilent = this.agent.knownAs === 'gemini' && !this.#hasActed;
    if (this.#retriedFor === undefined && !isSilent) return undefined;
    const reason = this.#quote(this.#retriedFor ?? 'a safety filter may have blocked it');
    return `got no answer from its model: ${reason}. Reword the prompt, or send it again.`;
  }

  #quote(text: string): string {
    const masked = this.agent.launch.masks.current.text(text);
    return clip(masked.trim().replace(/\.$/, ''), MAX_FAILURE_BYTES);
  }

  #hear(text: string, messageId: string | undefined): void {
    if (text === '') return;
    if (this.#isPassageOver || messageId !== this.#messageId) this.#words = '';
    [this.#isPassageOver, this.#messageId] = [false, messageId];
    if (this.#words.length < MAX_KEPT_CHARACTERS) {
      this.#words += text.slice(0, MAX_KEPT_CHARACTERS);
    }
    if (text.trim() !== '') this.#noteAction();
  }

  #noteAction(): void {
    this.#hasActed = true;
    this.#retriedFor = undefined;
    this.#denial &&= 'earlier';
  }

  /** Codex sends the provider's error as an ordinary message, just before or just after this status. */
  #takeStatus(meta: unknown): void {
    const status = firstSetting([meta], 'codex.threadStatus.type');
    if (status === 'active') [this.#hasSystemError, this.#words] = [false, ''];
    if (status === 'systemError') [this.#hasSystemError, this.#isPassageOver] = [true, true];
    const reason = firstSetting([meta], 'codex.error.message');
    if (reason && settingAt(meta, 'codex.error.willRetry') === false) {
      this.#words = reason.slice(0, MAX_KEPT_CHARACTERS);
    }
  }
}

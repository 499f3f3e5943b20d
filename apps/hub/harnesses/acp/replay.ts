import type * as acp from '@agentclientprotocol/sdk';
import type { ThreadItem } from '#appwire/threads';
import { textOf } from './content.ts';
import { SilenceTimer } from './silence-timer.ts';

const UNFINISHED_QUIET_MS = 1000;
const FINISHED_QUIET_MS = 100;
const MAX_WAIT_MS = 10_000;
const MAX_MESSAGE_LENGTH = 16 * 1024;

/**
 * Recognises the history that an agent replays for `session/load`. The replay should come before the response, but
 * Gemini CLI has sent it afterwards. Agents may also skip parts, so a missing message does not prove that more is
 * coming.
 */
export class Replay {
  /** For each text in the history, how many copies have not been replayed yet. */
  readonly #awaited = new Map<string, number>();
  readonly #last: string | undefined;
  readonly #silence = new SilenceTimer(() =>
    this.#isOver ? FINISHED_QUIET_MS : UNFINISHED_QUIET_MS,
  );
  readonly #oldCalls = new Set<string>();
  /** A replayed message may arrive in pieces. */
  #pieces = '';
  #hasWaited = false;
  /** The replay may still be going on. A replayed prompt sets this again, even after a pause. */
  #hasBegun = false;
  #hasPrompted = false;
  /** The agent's latest message for the current prompt, if it was dropped as a replay. */
  #lastDropped: acp.ContentChunk | undefined;
  #isOver = false;
  /** The agent's latest update was part of the replay. */
  #isUnderWay = false;

  constructor(history: ThreadItem[]) {
    for (const { type, text, description } of history) {
      const key = (type === 'commandExecution' ? description : text)?.trim();
      if (!key || type === 'systemMessage') continue;
      this.#awaited.set(key, (this.#awaited.get(key) ?? 0) + 1);
      if (type !== 'userMessage') this.#last = key;
    }
  }

  /** Resolves once the replay seems to be over. */
  async wait(): Promise<void> {
    const deadline = setTimeout(() => this.#silence.end(), MAX_WAIT_MS);
    // An agent that is silent after its response has followed the protocol, so its replay is over.
    this.#hasBegun = false;
    await this.#silence.wait();
    clearTimeout(deadline);
    this.#hasWaited = true;
    this.#isUnderWay = false;
  }

  /** `prompt` is the prompt in progress, if any. The agent may echo it, or repeat an earlier answer to it. */
  isOld(update: acp.SessionUpdate, prompt: string | undefined): boolean {
    this.#hasPrompted ||= prompt !== undefined;
    const isOld = this.#judge(update, prompt);
    this.#silence.restart();
    if (prompt === undefined) return isOld;
    if (update.sessionUpdate === 'tool_call') this.#lastDropped = undefined;
    if (update.sessionUpdate === 'agent_message_chunk' && textOf(update.content).trim() !== '') {
      this.#lastDropped = isOld ? update : undefined;
      // The reply has begun, and the rest of it may well repeat earlier words.
      if (!isOld) this.#hasBegun = false;
    }
    return isOld;
  }

  /** Returns a message that was dropped as a replay. If the turn has no other reply, this one was real. */
  endPrompt(): acp.ContentChunk | undefined {
    const dropped = this.#lastDropped;
    this.#lastDropped = undefined;
    this.#hasBegun = this.#isUnderWay = false;
    this.#hasPrompted = true;
    return dropped;
  }

  #judge(update: acp.SessionUpdate, prompt: string | undefined): boolean {
    if (update.sessionUpdate === 'tool_call_update') return this.#oldCalls.has(update.toolCallId);
    if (update.sessionUpdate === 'tool_call') this.#oldCalls.delete(update.toolCallId);
    if (this.#isOver) return false;
    const mayBeOld = this.#hasBegun || !this.#hasPrompted;
    switch (update.sessionUpdate) {
      case 'user_message_chunk': {
        const text = textOf(update.content);
        this.#pieces = '';
        return text !== prompt && this.#claim(text);
      }
      case 'agent_message_chunk':
      case 'agent_thought_chunk': {
        const text = textOf(update.content);
        this.#pieces = this.#hasWaited ? '' : (this.#pieces + text).slice(-MAX_MESSAGE_LENGTH);
        const isOld = mayBeOld && (this.#claim(text) || this.#claim(this.#pieces));
        return (this.#isUnderWay = isOld);
      }
      case 'tool_call': {
        this.#pieces = '';
        // A replayed call may have a different title, but then it arrives already ended.
        const hasEnded = update.status === 'completed' || update.status === 'failed';
        const isSuspect = this.#isUnderWay || (mayBeOld && hasEnded);
        const isOld = isSuspect && (this.#claim(update.title) || (this.#isUnderWay && hasEnded));
        if (isOld && !hasEnded) this.#oldCalls.add(update.toolCallId);
        return (this.#isUnderWay = isOld);
      }
      default:
        return false;
    }
  }

  #claim(text: string): boolean {
    const key = text.trim();
    const count = this.#awaited.get(key);
    if (!count) return false;
    this.#awaited.set(key, count - 1);
    this.#pieces = '';
    this.#hasBegun = this.#isUnderWay = true;
    this.#isOver = key === this.#last && count === 1;
    return true;
  }
}

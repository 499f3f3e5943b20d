import type * as acp from '@agentclientprotocol/sdk';
import type { ThreadItem } from '#appwire/threads';
import { textOf } from './content.ts';
import { Lull } from './lull.ts';

const UNFINISHED_QUIET_MS = 1000;
const FINISHED_QUIET_MS = 100;
const MAX_WAIT_MS = 10_000;
const MAX_MESSAGE_LENGTH = 16 * 1024;

/**
 * Recognises the history that an agent sends again for `session/load`. That should all come before
 * its answer, but Gemini CLI, for one, has sent it afterwards. An agent may also leave out a part
 * of it, so a missing text is no proof that more is to come.
 */
export class Replay {
  /** How many times each text is in the history and has not yet come again. */
  readonly #awaited = new Map<string, number>();
  readonly #last: string | undefined;
  readonly #lull = new Lull(() => (this.#isOver ? FINISHED_QUIET_MS : UNFINISHED_QUIET_MS));
  readonly #oldCalls = new Set<string>();
  /** A message may come again in pieces. */
  #pieces = '';
  #hasWaited = false;
  /** More of it may come. An old prompt shows that again after any pause. */
  #hasBegun = false;
  #hasPrompted = false;
  /** The newest thing that the agent sent for a prompt, if that was a message and seemed old. */
  #lastDropped: acp.ContentChunk | undefined;
  #isOver = false;
  /** The last thing that the agent sent was old. */
  #isUnderWay = false;

  constructor(history: ThreadItem[]) {
    for (const { type, text, description } of history) {
      const key = (type === 'commandExecution' ? description : text)?.trim();
      if (!key || type === 'systemMessage') continue;
      this.#awaited.set(key, (this.#awaited.get(key) ?? 0) + 1);
      if (type !== 'userMessage') this.#last = key;
    }
  }

  /** Resolves once the agent seems to have sent it all. */
  async wait(): Promise<void> {
    const deadline = setTimeout(() => this.#lull.end(), MAX_WAIT_MS);
    // An agent that sends nothing after its answer has kept to the protocol, and has finished.
    this.#hasBegun = false;
    await this.#lull.wait();
    clearTimeout(deadline);
    this.#hasWaited = true;
    this.#isUnderWay = false;
  }

  /** `prompt` is the one that is out, if any. An agent may echo it, and may answer it as before. */
  isOld(update: acp.SessionUpdate, prompt: string | undefined): boolean {
    this.#hasPrompted ||= prompt !== undefined;
    const isOld = this.#judge(update, prompt);
    this.#lull.restart();
    if (prompt === undefined) return isOld;
    if (update.sessionUpdate === 'tool_call') this.#lastDropped = undefined;
    if (update.sessionUpdate === 'agent_message_chunk' && textOf(update.content).trim() !== '') {
      this.#lastDropped = isOld ? update : undefined;
      // The reply has begun, and the rest of it may well repeat earlier words.
      if (!isOld) this.#hasBegun = false;
    }
    return isOld;
  }

  /** Returns the message that was taken for old, but is the reply if the turn has no other. */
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
        // A call may come again under another title, but then as one that has ended.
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

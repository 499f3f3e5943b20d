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
 * its answer, but Gemini CLI, for one, has sent it afterwards.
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
  #hasBegun = false;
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
    await this.#lull.wait();
    clearTimeout(deadline);
    this.#hasWaited = true;
    this.#isUnderWay = false;
  }

  /** `prompt` is the one that is out, if any. An agent may echo it, and may answer it as before. */
  isOld(update: acp.SessionUpdate, prompt: string | undefined): boolean {
    const isOld = this.#judge(update, prompt);
    this.#lull.restart();
    return isOld;
  }

  #judge(update: acp.SessionUpdate, prompt: string | undefined): boolean {
    if (update.sessionUpdate === 'tool_call_update') return this.#oldCalls.has(update.toolCallId);
    if (update.sessionUpdate === 'tool_call') this.#oldCalls.delete(update.toolCallId);
    if (this.#isOver) return false;
    const mayBeOld = this.#hasBegun || prompt === undefined;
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

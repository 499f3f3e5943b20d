// Version 1 of the protocol has no way to say that work outside a prompt has begun or ended, so
// each agent that says it has a way of its own.
import type * as acp from '@agentclientprotocol/sdk';
import { isObject } from '#appwire/protocol';

export type WorkMark = 'began' | 'ended' | 'failed' | 'cancelled';

export const QWEN_START = '_qwencode/start_turn';
export const QWEN_END = '_qwencode/end_turn';

export function qwenEndIn(params: unknown): WorkMark {
  return isObject(params) && params.reason === 'cancelled' ? 'cancelled' : 'ended';
}

export function markIn(update: acp.SessionUpdate): WorkMark | undefined {
  if (isClaudeResult(update)) return 'ended';
  const codex = update.sessionUpdate === 'session_info_update' && update._meta?.codex;
  if (!isObject(codex) || !isObject(codex.threadStatus)) return undefined;
  const { type } = codex.threadStatus;
  return type === 'active' ? 'began' : type === 'systemError' ? 'failed' : 'ended';
}

/** Claude Code ends every piece of work with one of these, and marks no beginning. */
export function isClaudeResult(update: acp.SessionUpdate): boolean {
  return update.sessionUpdate === 'usage_update' && isObject(update._meta?.['_claude/origin']);
}

/** Qwen Code's word that a job has ended, which it gives twice. Returns what identifies the job. */
export function endedJobIn({ _meta: meta }: acp.ContentChunk): string | undefined {
  const isNews =
    meta?.source === 'background_task_completed' || meta?.source === 'background_notification';
  return isNews && isObject(meta.backgroundTask) ? String(meta.backgroundTask.taskId) : undefined;
}

// ACP version 1 cannot say that work outside a prompt has begun or ended. Some agents signal it in their own ways,
// which are called marks here.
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

/** Claude Code sends one of these at the end of every piece of work, and nothing at the start. */
export function isClaudeResult(update: acp.SessionUpdate): boolean {
  return update.sessionUpdate === 'usage_update' && isObject(update._meta?.['_claude/origin']);
}

/** Qwen Code reports each finished job twice. Returns a key that identifies the job. */
export function endedJobIn({ _meta: meta }: acp.ContentChunk): string | undefined {
  const isNews =
    meta?.source === 'background_task_completed' || meta?.source === 'background_notification';
  return isNews && isObject(meta.backgroundTask) ? String(meta.backgroundTask.taskId) : undefined;
}

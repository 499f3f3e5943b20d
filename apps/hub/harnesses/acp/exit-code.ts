import type * as acp from '@agentclientprotocol/sdk';
import { settingAt } from '#hub/harnesses/agent-settings';

/** ACP has no field for an exit code. These are where Codex, Qwen Code and OpenCode put it. */
const PATHS = [
  '_meta.terminal_exit.exit_code',
  'rawOutput.exit_code',
  'rawOutput.exitCode',
  'rawOutput.metadata.exit',
];
/** Claude Code gives one only for a failure, as the first line of the output. */
const STATED = /^Exit code (\d{1,3})(\n|$)/;

/** The exit code of the command that a tool call of this kind ran, if the update has it. */
export function exitCodeIn(update: acp.ToolCallUpdate, kind: string): number | undefined {
  const { status, rawOutput, _meta: meta } = update;
  // Other kinds of tool can return any fields, which could be mistaken for an exit code.
  if (kind !== 'execute' && !meta?.terminal_exit) return undefined;
  const text = status === 'failed' && typeof rawOutput === 'string' ? rawOutput : '';
  const codes = [...PATHS.map((path) => settingAt(update, path)), Number(STATED.exec(text)?.[1])];
  return codes.find((code): code is number => Number.isSafeInteger(code));
}

// Reads what the updates of a tool call say about it.
import { createHash } from 'node:crypto';
import type * as acp from '@agentclientprotocol/sdk';
import { isObject } from '#appwire/protocol';
import type { ToolCall } from '#hub/harnesses/harness';
import { clip, headline } from '#hub/history/text';
import { textOf, unifiedDiff } from './content.ts';
import { exitCodeIn } from './exit-code.ts';

const MAX_ARGUMENTS_BYTES = 64 * 1024;
/** Where agents that send no content put a command's output. */
const OUTPUT_FIELDS = ['formatted_output', 'aggregated_output', 'output', 'stdout', 'error'];

/** What is known of a call. An update replaces only the fields that it has. */
export interface Facts {
  name?: string;
  kind: string;
  title: string;
  argumentsJson: string;
  diff: string;
  text: string;
  exitCode?: number;
  /** Its output arrives in pieces, so any other content that it reports is not counted as output. */
  isStreamed?: boolean;
  /** A fingerprint of its newest piece of output. */
  lastPiece?: string;
  /** It runs in a terminal, which reports the exit code separately from the call's status. */
  hasTerminal?: boolean;
  hasExited?: boolean;
}

/** The little that is kept of a call that has ended. */
export type Ending = Pick<Facts, 'name' | 'kind' | 'title' | 'exitCode' | 'lastPiece'> & {
  hasOutput: boolean;
};

export const NO_FACTS: Facts = {
  kind: 'other',
  title: '',
  argumentsJson: '{}',
  diff: '',
  text: '',
};

export function callOf({ name, kind, title, argumentsJson }: Facts): ToolCall {
  return { toolName: name ?? kind, description: title, argumentsJson };
}

export function merge(earlier: Facts, update: acp.ToolCallUpdate): Facts {
  const { name, kind, title, rawInput, rawOutput, content } = update;
  const facts = { ...earlier, kind: kind ?? earlier.kind };
  facts.exitCode = exitCodeIn(update, facts.kind) ?? earlier.exitCode;
  if (name) facts.name = headline(name);
  if (title) facts.title = headline(title);
  if (rawInput !== undefined && rawInput !== null) facts.argumentsJson = argumentsOf(rawInput);
  const piece = pieceIn(update);
  if (piece) Object.assign(facts, { isStreamed: true, lastPiece: fingerprintOf(piece) });
  facts.hasTerminal ||= facts.isStreamed || content?.some(({ type }) => type === 'terminal');
  facts.hasExited ||= facts.exitCode !== undefined || isObject(update._meta?.terminal_exit);
  if (facts.isStreamed) return facts;
  const diffs = content?.filter((part) => part.type === 'diff') ?? [];
  // The last update of an edit often has a success message and no diff, so the earlier diff is kept.
  if (diffs.length > 0) facts.diff = unifiedDiff(diffs);
  const texts = content?.flatMap((part) => (part.type === 'content' ? textOf(part.content) : []));
  const text = texts?.join('\n') || (facts.diff ? undefined : outputIn(rawOutput));
  if (text !== undefined || content) facts.text = text ?? '';
  return facts;
}

/** Whether an update of a command that has ended brings output or an exit code that is new. */
export function addsTo(ending: Ending, update: acp.ToolCallUpdate): boolean {
  const piece = pieceIn(update);
  // An agent that ends a call twice sends the same piece twice.
  if (piece && !(update.status && fingerprintOf(piece) === ending.lastPiece)) return true;
  const { exitCode, text } = merge({ ...NO_FACTS, kind: ending.kind }, update);
  if (exitCode !== undefined && exitCode !== ending.exitCode) return true;
  return ending.kind === 'execute' && !ending.hasOutput && text !== '';
}

export function endingOf(facts: Facts): Ending {
  const { name, kind, title, exitCode, lastPiece, isStreamed, diff, text } = facts;
  const hasOutput = Boolean(isStreamed || diff || text);
  return { name, kind, title, exitCode, lastPiece, hasOutput };
}

function fingerprintOf(piece: string): string {
  return createHash('sha256').update(piece).digest('base64');
}

/** Codex sends a command's output only this way. */
export function pieceIn({ _meta: meta }: acp.ToolCallUpdate): string | undefined {
  const piece = meta?.terminal_output_delta ?? meta?.terminal_output;
  return isObject(piece) && typeof piece.data === 'string' ? piece.data : undefined;
}

/** Truncates long arguments but keeps them valid JSON, because clients parse them. */
function argumentsOf(input: unknown): string {
  const json = JSON.stringify(input);
  if (Buffer.byteLength(json) <= MAX_ARGUMENTS_BYTES) return json;
  return JSON.stringify({ truncated: clip(json, MAX_ARGUMENTS_BYTES / 2) });
}

function outputIn(output: unknown): string | undefined {
  if (output === undefined || output === null) return undefined;
  const fields = isObject(output) ? OUTPUT_FIELDS.map((field) => output[field]) : [output];
  return fields.find((value) => typeof value === 'string') ?? JSON.stringify(output);
}

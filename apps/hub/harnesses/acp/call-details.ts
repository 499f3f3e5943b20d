import type * as acp from '@agentclientprotocol/sdk';
import { isObject } from '#appwire/protocol';
import type { Asked } from '#hub/runner/approvals';
import { textOf, unifiedDiff } from './content.ts';

/** Shared by all the running calls of a turn. A single message from an agent can be 16 MiB. */
const MAX_KEPT_CHARACTERS = 64 * 1024 * 1024;

interface Details {
  title?: string;
  input?: unknown;
  paths?: string[];
  diffs?: acp.Diff[];
  texts?: string[];
}

/**
 * All that an agent has said about its running calls, uncut. A permission request may name only a
 * call's id, and leave the rest to the updates before it.
 */
export class CallDetails {
  readonly #calls = new Map<string, { details: Details; size: number; isWhole: boolean }>();

  remember(id: string, update: acp.ToolCallUpdate): void {
    const earlier = this.#calls.get(id);
    const details = { ...earlier?.details, ...detailsIn(update) };
    const size = JSON.stringify(details).length;
    this.#calls.delete(id);
    const others = [...this.#calls.values()].reduce((sum, call) => sum + call.size, 0);
    if (others + size > MAX_KEPT_CHARACTERS) {
      this.#calls.set(id, { details: {}, size: 0, isWhole: false });
    } else this.#calls.set(id, { details, size, isWhole: earlier?.isWhole ?? true });
  }

  forget(id: string): void {
    this.#calls.delete(id);
  }

  /** Everything that a person would agree to by approving this call. */
  describe(id: string, request: acp.RequestPermissionRequest): Omit<Asked, 'tool' | 'kind'> {
    const { details = {}, isWhole = false } = this.#calls.get(id) ?? {};
    const { title = '', input, diffs = [], texts = [] } = details;
    const paths = [...new Set([...(details.paths ?? []), ...diffs.map(({ path }) => path)])];
    const command = commandIn(input) ?? title;
    const questions = request.toolCall._meta?.qwenQuestions;
    const denyOnlyReason = isWhole
      ? whyNotApprovable(request.options, questions !== undefined)
      : 'The request is too large to show whole.';
    const sections = [
      title === command ? '' : title,
      paths.length > 1 ? listOf('Paths', paths) : '',
      ...texts,
      unifiedDiff(diffs),
      jsonOf('Input', otherThanCommand(input)),
      isObject(input) && 'questions' in input ? '' : jsonOf('Questions', questions),
      denyOnlyReason ? listOf('Options', request.options.map(labelOf)) : '',
    ];
    const lines = sections.filter(Boolean).map((text) => text.replace(/(?<!\n)$/, '\n'));
    return {
      command,
      path: paths[0] ?? '',
      preview: lines.join('\n') || undefined,
      canApprove: !denyOnlyReason,
      denyOnlyReason,
    };
  }
}

/** An update replaces only the fields that it has. */
function detailsIn({ title, rawInput, locations, content }: acp.ToolCallUpdate): Details {
  const details: Details = {};
  if (title) details.title = title;
  if (rawInput !== undefined && rawInput !== null) details.input = rawInput;
  if (locations?.length) details.paths = locations.map(({ path }) => path);
  const diffs = content?.filter((part) => part.type === 'diff');
  if (diffs?.length) details.diffs = diffs;
  const texts = content?.flatMap((part) => (part.type === 'content' ? textOf(part.content) : []));
  if (texts?.length) details.texts = texts;
  return details;
}

/** Qwen Code asks questions with a single option, Submit. Choosing it would send the model an empty answer. */
function whyNotApprovable(
  options: acp.PermissionOption[],
  asksQuestions: boolean,
): string | undefined {
  const choices = options.filter(({ kind }) => kind === 'allow_once').length;
  if (asksQuestions) return 'The agent asks a question, and approving would not answer it.';
  if (choices > 1) return `The agent offers ${choices} choices, and approving would not say which.`;
  return choices === 0 ? 'The agent offers no way to allow only this call.' : undefined;
}

function commandIn(input: unknown): string | undefined {
  const command = isObject(input) ? input.command : undefined;
  if (typeof command === 'string') return command;
  return Array.isArray(command) ? JSON.stringify(command) : undefined;
}

function otherThanCommand(input: unknown): unknown {
  return isObject(input) && commandIn(input) !== undefined
    ? { ...input, command: undefined }
    : input;
}

function labelOf({ name, kind }: acp.PermissionOption): string {
  return `${name} (${kind.replace('_', ' ')})`;
}

function listOf(heading: string, entries: string[]): string {
  return [`${heading}:`, ...entries].join('\n  ');
}

function jsonOf(heading: string, value: unknown): string {
  const json = value === undefined ? '{}' : JSON.stringify(value);
  return json === '{}' ? '' : `${heading}: ${json}`;
}

import type * as acp from '@agentclientprotocol/sdk';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { isObject } from '#appwire/protocol';
import type { Question, ToolCall, ToolReport, TurnReport } from '#hub/harnesses/harness';
import { clip, headline, tail } from '#hub/history/text';

const KIB = 1024;
const MAX_ARGUMENTS_BYTES = 64 * KIB;
const MAX_DIFF_BYTES = 128 * KIB;
/** More than a tool's item keeps, so that the cut and its notice are the item's. */
const MAX_TEXT_BYTES = 512 * KIB;
const MAX_QUESTION_BYTES = 4 * KIB;
const MAX_ID_LENGTH = 256;
const DIFF_TIMEOUT_MS = 500;
/** Where agents that send no content put a command's output. */
const OUTPUT_FIELDS = ['formatted_output', 'aggregated_output', 'output', 'stdout', 'error'];

/** What is known of a call. An update replaces only the fields that it has. */
interface Facts {
  name?: string;
  kind: string;
  title: string;
  argumentsJson: string;
  command?: string;
  path: string;
  diff: string;
  text: string;
}

const NO_FACTS: Facts = {
  kind: 'other',
  title: '',
  argumentsJson: '{}',
  path: '',
  diff: '',
  text: '',
};

/** The tool calls of one turn. */
export class ToolCalls {
  readonly #running = new Map<string, { facts: Facts; tool: ToolReport }>();
  readonly #finished = new Set<string>();

  constructor(private readonly report: TurnReport) {}

  /** Some agents use an id again, and some update a call that they never announced. */
  apply(update: acp.ToolCallUpdate, isAnnouncement: boolean): Facts {
    const id = update.toolCallId.slice(-MAX_ID_LENGTH);
    const known = this.#running.get(id);
    const facts = merge(known?.facts ?? NO_FACTS, update);
    if (!known && !isAnnouncement && this.#finished.has(id)) return facts;
    const tool = known?.tool ?? this.report.startTool(callOf(facts));
    tool.restate(callOf(facts), facts.diff + facts.text);
    if (update.status === 'completed' || update.status === 'failed') {
      this.#running.delete(id);
      this.#finished.add(id);
      tool.finish({ status: update.status });
    } else this.#running.set(id, { facts, tool });
    return facts;
  }

  /** Shows the call that a permission request is about, and says what it asks. */
  questionIn({ toolCall, options }: acp.RequestPermissionRequest): Question {
    const facts = this.apply({ ...toolCall, status: 'pending' }, true);
    return {
      tool: callOf(facts).toolName,
      kind: facts.kind,
      command: facts.command ?? facts.title,
      path: facts.path,
      preview: clip(facts.diff || previewOf(facts), MAX_QUESTION_BYTES) || undefined,
      canApprove: options.some(({ kind }) => kind === 'allow_once'),
    };
  }
}

/** What text can show of a block. */
export function textOf(block: acp.ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`;
  if (block.type !== 'resource') return `[${block.type}]`;
  return 'text' in block.resource ? block.resource.text : `[${block.resource.uri}]`;
}

function previewOf({ command, argumentsJson }: Facts): string {
  return command !== undefined || argumentsJson === '{}' ? '' : argumentsJson;
}

function callOf({ name, kind, title, argumentsJson }: Facts): ToolCall {
  return { toolName: name ?? kind, description: headline(title), argumentsJson };
}

function merge(earlier: Facts, update: acp.ToolCallUpdate): Facts {
  const { name, kind, title, rawInput, rawOutput, content, locations } = update;
  const facts = { ...earlier, kind: kind ?? earlier.kind };
  if (name) facts.name = headline(name);
  if (title) facts.title = clip(title, MAX_QUESTION_BYTES);
  if (rawInput !== undefined && rawInput !== null) {
    facts.argumentsJson = argumentsOf(rawInput);
    facts.command = commandIn(rawInput);
  }
  const diffs = content?.filter((part) => part.type === 'diff') ?? [];
  // The update that ends an edit often has only a word of success in place of its diff.
  if (diffs.length > 0) facts.diff = clip(unified(diffs), MAX_DIFF_BYTES);
  const path = locations?.[0]?.path ?? diffs[0]?.path;
  if (path !== undefined) facts.path = clip(path, MAX_QUESTION_BYTES);
  const texts = content?.flatMap((part) => (part.type === 'content' ? textOf(part.content) : []));
  const text = texts?.join('\n') || (facts.diff ? undefined : outputIn(rawOutput));
  if (text !== undefined || content) facts.text = tail(text ?? '', MAX_TEXT_BYTES);
  return facts;
}

/** Stays JSON when it is cut, since clients parse it. */
function argumentsOf(input: unknown): string {
  const json = JSON.stringify(input);
  if (Buffer.byteLength(json) <= MAX_ARGUMENTS_BYTES) return json;
  return JSON.stringify({ truncated: clip(json, MAX_ARGUMENTS_BYTES / 2) });
}

function commandIn(input: unknown): string | undefined {
  const command = isObject(input) ? input.command : undefined;
  if (typeof command === 'string') return clip(command, MAX_QUESTION_BYTES);
  return Array.isArray(command) ? clip(JSON.stringify(command), MAX_QUESTION_BYTES) : undefined;
}

function outputIn(output: unknown): string | undefined {
  if (output === undefined || output === null) return undefined;
  const fields = isObject(output) ? OUTPUT_FIELDS.map((field) => output[field]) : [output];
  return fields.find((value) => typeof value === 'string') ?? JSON.stringify(output);
}

function unified(diffs: acp.Diff[]): string {
  const until = performance.now() + DIFF_TIMEOUT_MS;
  const patches = diffs.map(({ path, oldText, newText }) => {
    const timeout = until - performance.now();
    const from = typeof oldText === 'string' ? path : '/dev/null';
    const options = { timeout, context: 3, headerOptions: FILE_HEADERS_ONLY };
    const patch =
      timeout > 0 &&
      createTwoFilesPatch(from, path, oldText ?? '', newText, undefined, undefined, options);
    return patch || `[the change to ${path} is too large to show]\n`;
  });
  return patches.join('');
}

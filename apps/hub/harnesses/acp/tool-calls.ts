import type * as acp from '@agentclientprotocol/sdk';
import { isObject } from '#appwire/protocol';
import type { Question, ToolCall, ToolReport, TurnReport } from '#hub/harnesses/harness';
import { clip, headline } from '#hub/history/text';
import type { KeyMasks } from '#hub/keys/masks';
import { CallDetails } from './call-details.ts';
import { textOf, unifiedDiff } from './content.ts';

const KIB = 1024;
const MAX_ARGUMENTS_BYTES = 64 * KIB;
const MAX_ID_LENGTH = 256;
/** Where agents that send no content put a command's output. */
const OUTPUT_FIELDS = ['formatted_output', 'aggregated_output', 'output', 'stdout', 'error'];

/** What is known of a call. An update replaces only the fields that it has. */
interface Facts {
  name?: string;
  kind: string;
  title: string;
  argumentsJson: string;
  diff: string;
  text: string;
  /** Its output comes in pieces, and what else it reports is then no part of that. */
  isStreamed?: boolean;
}

const NO_FACTS: Facts = {
  kind: 'other',
  title: '',
  argumentsJson: '{}',
  diff: '',
  text: '',
};

/** The tool calls of one turn. */
export class ToolCalls {
  readonly #running = new Map<string, { facts: Facts; tool: ToolReport }>();
  readonly #finished = new Set<string>();
  readonly #details = new CallDetails();

  constructor(
    private readonly report: TurnReport,
    private readonly masks: KeyMasks,
  ) {}

  /** Some agents use an id again, and some update a call that they never announced. */
  apply(update: acp.ToolCallUpdate, isAnnouncement: boolean): Facts {
    const id = update.toolCallId.slice(-MAX_ID_LENGTH);
    const known = this.#running.get(id);
    const { name, title, rawInput } = update;
    // The output is masked as it is written, since an update may end inside a key.
    const masked = { ...update, ...this.masks.current.json({ name, title, rawInput }) };
    const facts = merge(known?.facts ?? NO_FACTS, masked);
    if (!known && !isAnnouncement && this.#finished.has(id)) return facts;
    const tool = known?.tool ?? this.report.startTool(callOf(facts));
    tool.restate(callOf(facts), facts.diff + facts.text);
    tool.write(Buffer.from(pieceIn(update) ?? ''));
    if (update.status === 'completed' || update.status === 'failed') {
      this.#running.delete(id);
      this.#finished.add(id);
      this.#details.forget(id);
      tool.finish({ status: update.status });
    } else {
      this.#running.set(id, { facts, tool });
      this.#details.remember(id, update);
    }
    return facts;
  }

  /** Shows the call that a permission request is about, and says what it asks. */
  questionIn(request: acp.RequestPermissionRequest): Question {
    const { toolCall } = request;
    const facts = this.apply({ ...toolCall, status: 'pending' }, true);
    return this.masks.current.json({
      tool: callOf(facts).toolName,
      kind: facts.kind,
      ...this.#details.describe(toolCall.toolCallId.slice(-MAX_ID_LENGTH), request),
    });
  }
}

function callOf({ name, kind, title, argumentsJson }: Facts): ToolCall {
  return { toolName: name ?? kind, description: title, argumentsJson };
}

function merge(earlier: Facts, update: acp.ToolCallUpdate): Facts {
  const { name, kind, title, rawInput, rawOutput, content } = update;
  const facts = { ...earlier, kind: kind ?? earlier.kind };
  if (name) facts.name = headline(name);
  if (title) facts.title = headline(title);
  if (rawInput !== undefined && rawInput !== null) facts.argumentsJson = argumentsOf(rawInput);
  if (earlier.isStreamed || pieceIn(update)) return { ...facts, isStreamed: true };
  const diffs = content?.filter((part) => part.type === 'diff') ?? [];
  // The update that ends an edit often has only a word of success in place of its diff.
  if (diffs.length > 0) facts.diff = unifiedDiff(diffs);
  const texts = content?.flatMap((part) => (part.type === 'content' ? textOf(part.content) : []));
  const text = texts?.join('\n') || (facts.diff ? undefined : outputIn(rawOutput));
  if (text !== undefined || content) facts.text = text ?? '';
  return facts;
}

/** Codex sends a command's output only this way. */
function pieceIn({ _meta: meta }: acp.ToolCallUpdate): string | undefined {
  const piece = meta?.terminal_output_delta;
  return isObject(piece) && typeof piece.data === 'string' ? piece.data : undefined;
}

/** Stays JSON when it is cut, since clients parse it. */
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

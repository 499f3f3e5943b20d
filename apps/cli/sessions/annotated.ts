import { itemText, toolTitle } from '#appwire/items';
import type { OverlayItem, ThreadItem } from '#appwire/threads';
import { note } from '#cli/terminal/output';
import type { Rpc } from '#client/rpc';
import { type FeedOptions, type OpenFeed, SessionFeed } from '#sessions/feed';
import {
  remember,
  type SessionEvent,
  Transcript,
  type TranscriptEvent,
} from '#sessions/transcript';

const MAX_LINE_CHARACTERS = 200;
const SHOWN_NOTICES = [
  'warning',
  'error',
  'approval_decision',
  'model_switch',
  'background_work',
  'turn_limit',
  'loop_detection',
];

/** A line about the agent's work, as opposed to what the agent said. */
type Annotation = SessionEvent & {
  text: string;
  isAnnotation: true;
  /** From the hub, such as a warning or the decision on a request. */
  isNotice: boolean;
};

export function isAnnotation(event: SessionEvent): event is Annotation {
  return 'isAnnotation' in event;
}

function firstLine(text: string): string {
  return text.trim().slice(0, MAX_LINE_CHARACTERS).split('\n')[0] ?? '';
}

/** Adds what a person who watches an agent needs: its tools by name, its thoughts, and notices. */
export class AnnotatedTranscript extends Transcript {
  readonly #shown = new Map<string, true>();
  #input = '';

  override *applyItem(item: ThreadItem, turnId = item.turnId ?? ''): Generator<TranscriptEvent> {
    const { type, status, exitCode, error } = item;
    const text = itemText(item);
    if (type === 'userMessage') this.#input = text.trim();
    if (type === 'commandExecution') yield* this.#title(item, turnId);
    yield* super.applyItem(item, turnId);
    if (type === 'commandExecution' && exitCode) {
      if (!this.#isInput(item))
        yield* this.#once(item, turnId, `[the command exited with ${exitCode}]`);
    } else if (type === 'commandExecution' && status === 'failed') {
      yield* this.#once(item, turnId, `[the tool failed${error ? `: ${firstLine(error)}` : ''}]`);
    } else if (type === 'reasoning' && status !== 'inProgress' && text.trim() !== '') {
      yield* this.#once(item, turnId, `[thinking: ${firstLine(text)}]`);
    } else if (type === 'systemMessage' && SHOWN_NOTICES.includes(item.eventKind ?? '')) {
      yield* this.#once(item, turnId, `[${text}]`);
    }
  }

  override *applyOverlay(overlay: OverlayItem): Generator<TranscriptEvent> {
    const { kind, item, callId, turnId = item.turnId ?? '' } = overlay;
    if (kind === 'tool') yield* this.#title({ callId, ...item }, turnId);
    // Evener keeps most of its notices out of history.
    if (kind === 'notice') yield* this.applyItem(item, turnId);
    yield* super.applyOverlay(overlay);
  }

  *#title(item: ThreadItem, turnId: string): Generator<Annotation> {
    if (this.#isInput(item)) return;
    const { toolName = 'tool', description } = item;
    const title = toolTitle(item);
    const line = title === description && title ? title : `${toolName} ${title}`.trim();
    yield* this.#once(item, turnId, `* ${line}`);
  }

  /** A shell session's only tool call repeats the input, so it is not shown. */
  #isInput({ description = '' }: ThreadItem): boolean {
    return description !== '' && this.#input.startsWith(description.replace(/…$/, ''));
  }

  *#once(item: ThreadItem, turnId: string, text: string): Generator<Annotation> {
    const key = `${turnId} ${item.callId ?? item.id} ${text}`;
    if (this.#shown.has(key)) return;
    remember(this.#shown, key, true);
    yield {
      type: 'message',
      turnId,
      text,
      isAnnotation: true,
      isNotice: item.type === 'systemMessage',
    };
  }
}

export function openAnnotated(rpc: Rpc, ref: string, options: FeedOptions): Promise<OpenFeed> {
  const newTranscript = (): Transcript => new AnnotatedTranscript();
  return SessionFeed.open(rpc, ref, { newTranscript, onGap: note, ...options });
}

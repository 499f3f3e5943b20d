import type { OverlayItem, ThreadItem } from '#appwire/threads';
import { type SessionEvent, Transcript, type TranscriptEvent } from '#sessions/transcript';

const MAX_REMEMBERED = 4096;
const MAX_THOUGHT_CHARACTERS = 200;
const SHOWN_NOTICES = ['warning', 'error', 'approval_decision', 'model_switch'];

/** A line about the work, which is no part of what the agent said. */
type Annotation = SessionEvent & {
  text: string;
  isAnnotation: true;
  /** From the hub, such as a warning or the decision on a request. */
  isNotice: boolean;
};

export function isAnnotation(event: SessionEvent): event is Annotation {
  return 'isAnnotation' in event;
}

/** Adds what a person who watches an agent needs: its tools by name, its thoughts, and notices. */
export class AnnotatedTranscript extends Transcript {
  readonly #shown = new Set<string>();
  #input = '';

  override *applyItem(item: ThreadItem, turnId = item.turnId ?? ''): Generator<TranscriptEvent> {
    const { type, status, text = '' } = item;
    if (type === 'userMessage') this.#input = text.trim();
    if (type === 'commandExecution') yield* this.#title(item, turnId);
    yield* super.applyItem(item, turnId);
    if (type === 'commandExecution' && status === 'failed' && item.exitCode === undefined) {
      yield* this.#once(item, turnId, '[the tool failed]');
    } else if (type === 'reasoning' && status !== 'inProgress' && text.trim() !== '') {
      const [line = ''] = text.trim().slice(0, MAX_THOUGHT_CHARACTERS).split('\n');
      yield* this.#once(item, turnId, `[thinking: ${line}]`);
    } else if (type === 'systemMessage' && SHOWN_NOTICES.includes(item.eventKind ?? '')) {
      yield* this.#once(item, turnId, `[${text}]`);
    }
  }

  override *applyOverlay(overlay: OverlayItem): Generator<TranscriptEvent> {
    const { kind, item, callId, turnId = item.turnId ?? '' } = overlay;
    if (kind === 'tool') yield* this.#title({ callId, ...item }, turnId);
    yield* super.applyOverlay(overlay);
  }

  *#title(item: ThreadItem, turnId: string): Generator<Annotation> {
    const { toolName = 'tool', description = '' } = item;
    // A shell's one tool is the input over again.
    if (description !== '' && this.#input.startsWith(description)) return;
    yield* this.#once(item, turnId, `* ${description || toolName}`);
  }

  *#once(item: ThreadItem, turnId: string, text: string): Generator<Annotation> {
    const key = `${turnId} ${item.callId ?? item.id} ${text}`;
    if (this.#shown.has(key)) return;
    this.#shown.add(key);
    const [oldest = ''] = this.#shown;
    if (this.#shown.size > MAX_REMEMBERED) this.#shown.delete(oldest);
    yield {
      type: 'message',
      turnId,
      text,
      isAnnotation: true,
      isNotice: item.type === 'systemMessage',
    };
  }
}

// Output for an answer that cannot stream, and so has to fit in memory.
import { CUT_NOTICE } from '#appwire/output';
import type { Rpc } from '#client/rpc';
import { readSpan } from './output-reader.ts';
import type { OutputEvent, OutputSpan, SessionEvent, TranscriptEvent } from './transcript.ts';

/** What one REST answer reads of outputs that are longer than their items. */
export const MAX_ANSWER_OUTPUT_BYTES = 8 * 1024 * 1024;

/** Each output once, as it last stood, in the place where it began. */
function latestSpans(events: readonly TranscriptEvent[]): TranscriptEvent[] {
  const byKey = new Map<string | number, TranscriptEvent>();
  for (const [index, event] of events.entries())
    byKey.set(event.type === 'span' ? event.output.id : index, event);
  return [...byKey.values()];
}

function carriedBy({ turnId, text, output }: OutputSpan): OutputEvent {
  return { type: 'output', turnId, text, missingBytes: output.omittedBytes, source: output.id };
}

/** The events of a read, with as much of each output as its item carries. */
export function withCarriedOutput(events: readonly TranscriptEvent[]): SessionEvent[] {
  return latestSpans(events).map((event) => (event.type === 'span' ? carriedBy(event) : event));
}

/** The events of a read, with up to `maxBytes` more of its outputs. The newest bytes come first. */
export async function withOutput(
  rpc: Rpc,
  ref: string,
  events: readonly TranscriptEvent[],
  maxBytes: number,
): Promise<SessionEvent[]> {
  const newestFirst: SessionEvent[] = [];
  let left = maxBytes;
  for (const event of latestSpans(events).toReversed()) {
    if (event.type !== 'span') {
      newestFirst.push(event);
      continue;
    }
    const { start, end, omittedBytes = 0 } = event.output;
    const from = Math.max(start, end - left);
    const addsNothing = from >= start + omittedBytes;
    newestFirst.push(addsNothing ? carriedBy(event) : await tailOf(rpc, ref, event, from));
    if (!addsNothing) left -= end - from;
  }
  return newestFirst.toReversed();
}

async function tailOf(rpc: Rpc, ref: string, span: OutputSpan, from: number): Promise<OutputEvent> {
  let missingBytes = from - span.output.start;
  let text = missingBytes > 0 ? CUT_NOTICE : '';
  for await (const { event } of readSpan(rpc, ref, span, from)) {
    text += event.text;
    missingBytes += event.missingBytes ?? 0;
  }
  return { type: 'output', turnId: span.turnId, text, missingBytes, source: span.output.id };
}

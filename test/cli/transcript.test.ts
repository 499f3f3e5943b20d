import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import { Transcript, type TranscriptEvent } from '#sessions/transcript';
import { unseenPart } from '#appwire/unseen';

const NOTICE = '[earlier output dropped]\n';

function numbered(from: number, to: number): string {
  return Array.from({ length: to - from }, (_, index) => `line ${from + index}\n`).join('');
}

function textOf(...batches: Iterable<TranscriptEvent>[]): string {
  const events = batches.flatMap((batch) => [...batch]);
  return events.map((event) => (event.type === 'end' ? `<${event.status}>` : event.text)).join('');
}

function turnOf(status: Turn['status'], ...items: ThreadItem[]): Turn {
  return { id: 't1', itemsView: 'fragment', status, items };
}

describe('finding the unseen part of output from a hub that gives no offsets', () => {
  test('continues exactly wherever the hub cut the start, with or without a notice', () => {
    const size = fc.integer({ min: 0, max: 300 });
    fc.assert(
      fc.property(size, size, size, fc.boolean(), (dropped, shared, added, hasNotice) => {
        const seenUpTo = dropped + shared + 10;
        const kept = numbered(dropped, seenUpTo + added);
        const unseen = unseenPart(numbered(0, seenUpTo), (hasNotice ? NOTICE : '') + kept);
        expect(unseen).toBe(numbered(seenUpTo, seenUpTo + added));
      }),
    );
  });

  test("keeps the hub's notice where output was lost", () => {
    const current = NOTICE + numbered(500, 600);
    expect(unseenPart(numbered(0, 100), current)).toBe(current);
  });

  test('adds nothing when the final record has lost the output', () => {
    expect(unseenPart(numbered(0, 100), '')).toBe('');
  });
});

describe("an agent's turn", () => {
  const reply = (id: string, text: string): ThreadItem => ({
    type: 'agentMessage',
    id,
    text,
    roundId: 'r1',
    status: 'completed',
  });
  const stream = (text: string): OverlayItem => ({
    key: 'stream:r1/1:agentMessage',
    kind: 'stream',
    turnId: 't1',
    roundId: 'r1',
    item: { type: 'agentMessage', id: 'stream', status: 'inProgress', text },
  });

  test('a streamed reply is not repeated by the items that retire it', () => {
    const transcript = new Transcript();
    const whole = turnOf('completed', reply('a', 'One. '), reply('b', 'Two. Three.'));
    const text = textOf(
      transcript.applyOverlay(stream('One')),
      transcript.applyDelta(stream('').key, '. Two.'),
      transcript.applyTurns([whole]),
      transcript.applyTurns([whole]),
    );
    expect(text).toBe('One. Two. Three.<completed>');
  });

  test('a stream adds nothing once history has run ahead of it', () => {
    const transcript = new Transcript();
    const text = textOf(
      transcript.applyTurns([turnOf('inProgress', reply('a', 'One. Two.'))]),
      transcript.applyOverlay(stream('One')),
      transcript.applyDelta(stream('').key, '. Two.'),
    );
    expect(text).toBe('One. Two.');
  });

  test("a failed tool's status is not the turn's when a reply follows it", () => {
    const tool: ThreadItem = { type: 'commandExecution', id: 'c', status: 'failed', exitCode: 2 };
    const endOf = (turn: Turn): unknown => [...new Transcript().applyTurns([turn])].at(-1);
    expect(endOf(turnOf('completed', tool))).toMatchObject({ exitCode: 2 });
    expect(endOf(turnOf('completed', tool, reply('a', 'Fixed.')))).toMatchObject({
      exitCode: undefined,
    });
  });
});

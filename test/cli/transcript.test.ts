import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { OverlayItem, ThreadItem, Turn } from '#appwire/threads';
import { AnnotatedTranscript } from '#cli/sessions/annotated';
import { Transcript, type TranscriptEvent } from '#sessions/transcript';
import { unseenPart } from '#appwire/unseen';

const NOTICE = '[earlier output dropped]\n';

function numbered(from: number, to: number): string {
  return Array.from({ length: to - from }, (_, index) => `line ${from + index}\n`).join('');
}

function textOf(...batches: Iterable<TranscriptEvent>[]): string {
  const events = batches.flatMap((batch) => [...batch]);
  return events
    .map((event) =>
      'text' in event ? event.text : `<${event.type === 'end' ? event.status : event.type}>`,
    )
    .join('');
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
  const stream = (text: string, attempt = 1): OverlayItem => ({
    key: `stream:r1/${attempt}:agentMessage`,
    streamId: `r1/${attempt}`,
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

  test("whatever a model's retries say, and whichever frames are missed, the reader ends with the last", () => {
    const words = fc.array(fc.constantFrom('a', 'b'), { maxLength: 4 });
    const attempts = fc.array(fc.tuple(words, fc.boolean()), { minLength: 1, maxLength: 4 });
    const property = fc.property(attempts, words, (all, unstreamed) => {
      const transcript = new Transcript();
      const given = all.map(([[first, ...rest], hearsReset], index) =>
        textOf(
          index > 0 && (hearsReset || !first) ? transcript.applyReset(`r1/${index}`) : [],
          first ? transcript.applyOverlay(stream(first, index + 1)) : [],
          ...rest.map((word) => transcript.applyDelta(stream('', index + 1).key, word)),
        ),
      );
      const last = [...all.at(-1)![0], ...unstreamed].join('');
      const ended = turnOf('completed', ...(last ? [reply('a', last)] : []));
      const text = given.join('') + textOf(transcript.applyTurns([ended]));
      expect(text.split('<reset>').at(-1)).toBe(`${last}<completed>`);
    });
    const missedAll = fc.property(words, words, (first, second) => {
      fc.pre(second.length > 0 && !first.join('').startsWith(second.join('')));
      const transcript = new Transcript();
      const text = textOf(
        transcript.applyOverlay(stream(first.join(''))),
        transcript.applyItem(reply('a', second.join('')), 't1'),
      );
      expect(text.split('<reset>').at(-1)).toBe(second.join(''));
    });
    for (const each of [property, missedAll]) fc.assert<unknown>(each, { seed: 1, numRuns: 2000 });
  });

  test("a person sees Evener's commands, failures and notices", () => {
    const transcript = new AnnotatedTranscript();
    const tool = (id: string, given: object, fields: Partial<ThreadItem>): ThreadItem => {
      const argumentsJson = JSON.stringify(given);
      return { type: 'commandExecution', id, toolName: id, argumentsJson, ...fields };
    };
    const turn = turnOf(
      'inProgress',
      tool(
        'shell',
        { command: 'make' },
        { description: 'Build', status: 'completed', exitCode: 1 },
      ),
      tool('read_file', { file_path: 'a.ts' }, { status: 'failed', error: 'no such file' }),
    );
    const item = { type: 'systemMessage', id: 'n', eventKind: 'warning', description: 'Slow' };
    expect(
      textOf(
        transcript.applyTurns([turn]),
        transcript.applyOverlay({ key: 'notice:0', kind: 'notice', turnId: 't1', item }),
      ),
    ).toBe(
      '* shell make (Build)[the command exited with 1]* read_file a.ts[the tool failed: no such file][Slow]',
    );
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

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { compareLineage } from './lineage.ts';
import { Transcript } from './transcript.ts';

const at = (length: number, fields: object = {}) => ({
  bootGeneration: '2',
  snapshot: { incarnation: 'a', length },
  ...fields,
});
const item = (entry: number, fields: object = {}) => ({
  type: 'agentMessage',
  id: `i${entry}`,
  transcriptKey: `k${entry}`,
  turnId: 't',
  position: { entry, item: 0 },
  version: entry,
  status: 'completed',
  text: `m${entry}`,
  ...fields,
});
const turns = (items: object[]): any => [{ id: 't', status: 'inProgress', version: 1, items }];
const read = (items: object[], fields: object): any => ({
  thread: { turns: turns(items) },
  ...fields,
});
const stream = (text: string, attempt = 1) => ({
  key: `stream:r/${attempt}`,
  kind: 'stream',
  turnId: 't',
  roundId: 'r',
  streamId: `r/${attempt}`,
  item: { type: 'agentMessage', text },
});
const shown = (transcript: Transcript) =>
  transcript
    .rows()
    .map((row) => ('item' in row ? (row.item.output ?? row.item.text) : row.turn.status));

function holding(items: object[], fields: object = {}) {
  const transcript = new Transcript();
  transcript.applyRead(read(items, at(10, fields)));
  return transcript;
}

test.each([
  ['3', '3', 'same'],
  ['10', '9', 'older'],
  ['3', '4', 'other'],
  ['3@a', '2@a', 'older'],
  ['3@a', '2@b', 'other'],
  ['3', 'daemonless', 'other'],
  ['daemonless', '1', 'other'],
])('to a holder of boot %s, boot %s is %s', (held, given, expected) => {
  expect(compareLineage({ bootGeneration: held }, { bootGeneration: given })).toBe(expected);
});

describe('updates', () => {
  test.each([
    ['an older boot, whatever its epoch', { bootGeneration: '1', epoch: 9 }, true],
    ['an older epoch', { epoch: 0 }, true],
    ['a newer boot', { bootGeneration: '3', epoch: 0 }, false],
    ['a newer epoch', { epoch: 2 }, false],
    ['another incarnation', { epoch: 1, snapshot: { incarnation: 'b', length: 20 } }, false],
  ])('one of %s is not applied', (_name, lineage, staysValid) => {
    const transcript = holding([item(1)], { epoch: 1 });
    const update = { ...at(20, lineage), items: [item(2)] };
    expect(transcript.applyNotification('history/updated', update)).toBe(staysValid);
    expect(shown(transcript)).toEqual(['m1']);
  });

  test('after an invalidation they are dropped, and the next read replaces everything', () => {
    const transcript = holding([item(1), item(2)]);
    expect(transcript.applyNotification('evener/thread/resync', { epoch: 1 })).toBe(false);
    transcript.applyNotification('history/updated', { ...at(20), items: [item(3)] });
    expect(shown(transcript)).toEqual(['m1', 'm2']);
    transcript.applyRead(read([item(7)], at(5)));
    expect(shown(transcript)).toEqual(['m7']);
  });

  test('a bare resync asks for a read and keeps what is held', () => {
    const transcript = holding([item(1)], { epoch: 1 });
    expect(transcript.applyNotification('evener/thread/resync', {})).toBe(false);
    transcript.applyRead(read([item(2)], at(20, { epoch: 1 })));
    expect(shown(transcript)).toEqual(['m1', 'm2']);
  });

  test('in any order and with repeats, the highest versions end up in position order', () => {
    const change = fc.record({ entry: fc.integer({ min: 1, max: 6 }), version: fc.nat(5) });
    const property = fc.property(fc.array(change), (changes) => {
      const transcript = holding([]);
      const highest: number[] = [];
      for (const { entry, version } of changes) {
        highest[entry] = Math.max(highest[entry] ?? 0, version);
        const items = [item(entry, { version, text: `${entry}v${version}` })];
        transcript.applyNotification('history/updated', { ...at(20), items });
      }
      expect(shown(transcript)).toEqual(highest.flatMap((version, entry) => `${entry}v${version}`));
    });
    fc.assert(property, { seed: 11 });
  });

  test('a turn that fails ends with a row that says so', () => {
    const transcript = holding([item(1)], { overlay: [stream('lost')] });
    const failed = { id: 't', status: 'failed', version: 2 };
    transcript.applyNotification('history/updated', { ...at(20), turns: [failed] });
    expect(shown(transcript)).toEqual(['m1', 'failed']);
  });
});

describe('overlays', () => {
  const delta = (key: string, text: string, field = 'text') => ({ key, field, delta: text });

  test('a stream outlasts the end of its round, until history has it', () => {
    const transcript = holding([], { overlay: [stream('He')] });
    transcript.applyNotification('overlay/delta', delta('stream:r/1', 'llo'));
    transcript.applyNotification('overlay/end', { roundId: 'r' });
    expect(shown(transcript)).toEqual(['Hello']);
    const items = [item(1, { roundId: 'r', text: 'Hello!' })];
    transcript.applyNotification('history/updated', { ...at(20), items });
    expect(shown(transcript)).toEqual(['Hello!']);
  });

  test('a stream that history ran ahead of adds nothing', () => {
    const transcript = holding([item(1, { roundId: 'r' })]);
    transcript.applyNotification('overlay/upserted', { item: stream('m') });
    transcript.applyNotification('overlay/delta', delta('stream:r/1', '1'));
    expect(shown(transcript)).toEqual(['m1']);
  });

  test("a model's retry discards the first attempt", () => {
    const transcript = holding([], { overlay: [stream('wrong')] });
    transcript.applyNotification('overlay/reset', { streamId: 'r/1' });
    transcript.applyNotification('overlay/upserted', { item: stream('right', 2) });
    expect(shown(transcript)).toEqual(['right']);
  });

  test("a tool's output shows in its place, and a read restates it without a repeat", () => {
    const call = item(1, { type: 'commandExecution', status: 'inProgress' });
    const tool = (output: string) => [
      { key: 'x', kind: 'tool', historyKey: 'k1', item: { output } },
    ];
    const transcript = holding([call, item(2)], { overlay: tool('a') });
    transcript.applyNotification('overlay/delta', delta('x', 'b', 'output'));
    expect(shown(transcript)).toEqual(['ab', 'm2']);
    transcript.applyRead(read([call, item(2)], at(10, { overlay: tool('abc') })));
    expect(shown(transcript)).toEqual(['abc', 'm2']);
    const items = [{ ...call, version: 3, status: 'completed', output: 'abcd' }];
    transcript.applyNotification('history/updated', { ...at(20), items });
    expect(shown(transcript)).toEqual(['abcd', 'm2']);
  });

  test('a notice follows its anchor', () => {
    const notice = { key: 'n', kind: 'notice', anchor: item(1).position, item: { text: 'note' } };
    expect(shown(holding([item(1), item(2)], { overlay: [notice] }))).toEqual(['m1', 'note', 'm2']);
  });
});

describe('reads and pages', () => {
  test('a read shorter than what is held is discarded', () => {
    const transcript = holding([item(1)]);
    expect(transcript.applyRead(read([item(2)], at(9)))).toBe(false);
    expect(shown(transcript)).toEqual(['m1']);
  });

  test('a saved page replaces its range, and `changes` reach what is outside it', () => {
    const transcript = holding([item(1), item(2), item(3), item(4)]);
    const changes = { items: [item(1, { version: 9, text: 'new' })] };
    transcript.applyRead(read([item(2), item(4)], at(20, { authoritative: true, changes })));
    expect(shown(transcript)).toEqual(['new', 'm2', 'm4']);
  });

  test('an older page is taken only from the same history', () => {
    const transcript = holding([item(3)], { olderCursor: 'c3' });
    transcript.applyPage('c3', { ...at(10), data: turns([item(2)]), nextCursor: 'c2' });
    const foreign = at(10, { snapshot: { incarnation: 'b', length: 10 }, data: turns([item(1)]) });
    expect(transcript.applyPage('c2', foreign)).toBe(false);
    expect(shown(transcript)).toEqual(['m2', 'm3']);
  });

  test('what went by unseen is paged in, back to a call that was still running', () => {
    const transcript = holding([item(2, { status: 'inProgress' }), item(3)], { olderCursor: 'c2' });
    const newest = read([item(5)], at(20, { olderCursor: 'c5' }));
    const pages = [
      { ...at(20), data: turns([item(2, { version: 6, text: 'done' })]), nextCursor: 'c2' },
      { ...at(20), data: turns([item(3), item(4)]), nextCursor: 'c3' },
    ];
    expect(pages.map(({ data }) => transcript.isReachedBy(newest, data))).toEqual([true, false]);
    const foreign = [{ ...pages[0], bootGeneration: '3' }];
    expect(transcript.applyRead(newest, { pages: foreign, isCut: false })).toBe(false);
    transcript.applyRead(newest, { pages, isCut: false });
    expect(shown(transcript)).toEqual(['done', 'm3', 'm4', 'm5']);
    expect(transcript.olderCursor).toBe('c2');
  });
});

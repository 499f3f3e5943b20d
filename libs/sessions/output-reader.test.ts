import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { AppWireClient } from '#appwire/client';
import type { StoredOutput } from '#appwire/output';
import type { Rpc } from '#client/rpc';
import { bytesOf, OutputReader } from './output-reader.ts';
import { Position } from './position.ts';
import type { OutputSpan, TranscriptEvent } from './transcript.ts';

function readerOf(file: Buffer, pageBytes: number) {
  const request = (_method: string, { offset, maxBytes }: any) => {
    const page = file.subarray(offset, offset + Math.min(maxBytes, pageBytes));
    return Promise.resolve({ data: page.toString('base64'), totalBytes: file.length });
  };
  const withRetries = (attempt: any) => attempt({ request } as unknown as AppWireClient);
  return new OutputReader({ withRetries } as Rpc, 'box:1');
}

function spanOf(output: Partial<StoredOutput>, text = '', isFinal = false): OutputSpan {
  const stored = { id: 'a', start: 0, end: 0, isExact: false, ...output };
  return { type: 'span', turnId: 't', output: stored, text, isFinal };
}

async function eventsOf(reader: OutputReader, spans: OutputSpan[]) {
  const events = [];
  for (const span of spans) for await (const { event } of reader.read(span)) events.push(event);
  return events;
}

test('spans that overlap, lag and leave gaps give each byte once, in whole characters', async () => {
  const characters = Array.from('a€😀\né'.repeat(15_000));
  const file = Buffer.from(characters.join(''));
  const place = fc.integer({ min: 0, max: characters.length });
  const heard = fc.array(fc.tuple(place, place, fc.boolean()), { maxLength: 6 });
  const property = fc.asyncProperty(
    heard,
    fc.integer({ min: 999, max: 1e6 }),
    async (all, page) => {
      const spans = all.map(([from, to, isExact]) => {
        const end = Buffer.byteLength(characters.slice(0, to).join(''));
        return spanOf({ end, isExact }, characters.slice(from, to).join(''));
      });
      const events = await eventsOf(readerOf(file, page), [...spans, spanOf({ end: file.length })]);
      expect(Buffer.concat(events.map(bytesOf)).equals(file)).toBe(true);
      expect(events.some(({ base64 }) => base64)).toBe(false);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a follower is not given again what a replaced output repeats, and a latecomer is', async () => {
  const file = Buffer.from('one\nwait\none\ntwo\n');
  const replaced = spanOf({ start: 9, end: 13, repeatedBytes: 4 });
  const later = [replaced, spanOf({ start: 9, end: 17, isExact: true }, 'two\n')];
  const textOf = async (spans: OutputSpan[]) =>
    (await eventsOf(readerOf(file, 100), spans)).map(({ text }) => text).join('');
  expect(await textOf([spanOf({ end: 9 }), ...later])).toBe('one\nwait\ntwo\n');
  expect(await textOf(later)).toBe('one\ntwo\n');
});

test('a position leaves out finished outputs, and keeps those that ran beside a message', () => {
  const message = (text: string) => ({ type: 'message', turnId: 't', text }) as const;
  const [done, running, next] = ['done', 'running', 'next'].map((id) => spanOf({ id, end: 9 }));
  const position = new Position('t');
  for (const event of [running!, done!, message('Hel')]) position.pass(event);
  position.offsets.set('running', 4).delete('done');

  const resumed = Position.parse(position.toString());
  const history: TranscriptEvent[] = [running!, done!, message('Hello'), next!, running!];
  expect([...resumed.offsets]).toEqual([['running', 4]]);
  expect(resumed.remainderOf(history)).toEqual([running, message('lo'), next, running]);
  expect(resumed.remainderOf(history.slice(1))).toBeUndefined();
});

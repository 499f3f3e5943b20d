import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Receiver } from 'ws';
import { ByteBudget } from '#appwire/budget';
import { readEnvelope } from '#appwire/envelope';
import { parseFrame } from '#appwire/frames';
import { BIG_FRAME_BYTES, Intake } from '#appwire/intake';
import { intakeLines } from '#appwire/line-intake';
import { Members } from '#appwire/members';
import { pack } from '#appwire/packet';
import { MAX_DEPTH, scan, type Shape } from '#appwire/scan';
import { parseBounded, type Parts, splice } from '#appwire/splice';
import { finish } from '#appwire/work';

const RUNS = { seed: 20_260_101, numRuns: 1000 };

const space = fc.constantFrom('', '', ' ', '\n', '\t\r ');
const escaped = (text: string) =>
  text
    .split('')
    .map((c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');
const spelled = (text: string) => fc.constantFrom(JSON.stringify(text), `"${escaped(text)}"`);
const key = fc.constantFrom('ref', 'child', 'other', 're"f', 'é', '').chain(spelled);
const scalar = fc.oneof(
  fc
    .string({ unit: fc.constantFrom('"', '\\', '/', '\n', '}', ']', ',', 'ref', 'é', '😀') })
    .chain(spelled),
  fc.constantFrom('true', 'false', 'null', '0', '-0', '1.5e+3', '-2E-2', '18446744073709551615'),
);

/** JSON text with odd spacing, escapes and duplicate keys, which `JSON.stringify` never writes. */
const { value: jsonText, object: objectText } = fc.letrec<
  Record<'value' | 'array' | 'object', string>
>((tie) => ({
  value: fc
    .tuple(space, fc.oneof({ maxDepth: 6 }, scalar, tie('array'), tie('object')), space)
    .map((parts) => parts.join('')),
  array: fc.array(tie('value'), { maxLength: 4 }).map((items) => `[${items.join(',')}]`),
  object: fc
    .array(fc.tuple(space, key, space, fc.constant(':'), tie('value')), { maxLength: 5 })
    .map((members) => `{${members.map((member) => member.join('')).join(',')}}`),
}));

const SHAPE: Shape<'ref'> = {};
Object.assign(SHAPE, {
  elements: SHAPE,
  fields: [
    ['ref', { tag: 'ref' }],
    ['child', SHAPE],
  ],
});
const wrap = (_tag: string, value: Buffer) => `["was",${value.toString()}]`;

/** What splicing with `SHAPE` and `wrap` must amount to. */
function expected(value: any): any {
  if (Array.isArray(value)) return value.map(expected);
  if (typeof value !== 'object' || value === null) return value;
  return {
    ...value,
    ...('ref' in value && { ref: ['was', value.ref] }),
    ...('child' in value && { child: expected(value.child) }),
  };
}

const textOf = (parts: Parts) => Buffer.concat(parts).toString();
const spliced = (text: string) => textOf(finish(splice(Buffer.from(text), SHAPE, wrap)));
const check = (text: string) => finish(scan(Buffer.from(text), {}, () => {}));

function succeeds(run: () => unknown) {
  try {
    run();
    return true;
  } catch {
    return false;
  }
}

describe('splicing', () => {
  test('agrees with a parse, wherever a slice ends, and leaves no newline', () => {
    const padding = fc.oneof(fc.constant(0), fc.integer({ min: 32_700, max: 32_768 }));
    fc.assert(
      fc.property(jsonText, padding, (text, length) => {
        const padded = `["${'x'.repeat(length)}",${text}]`;
        const result = spliced(padded);
        expect(JSON.parse(result)).toEqual(expected(JSON.parse(padded)));
        expect(result).not.toContain('\n');
      }),
      RUNS,
    );
  });

  test('keeps every byte that it does not replace', () => {
    const text = '{ "n": 18446744073709551615, "ref" : 1.0, "s":"\\u00e9\\/", "other":{"ref":2} }';
    expect(spliced(text)).toBe(text.replace('1.0', '["was",1.0]'));
  });

  test('accepts exactly the texts that a parse accepts', () => {
    const damage = fc.constantFrom('', ...'"\\{}[],:0-.eEu+ tn\x00\x1f'.split(''));
    fc.assert(
      fc.property(jsonText, fc.nat(), fc.nat(2), damage, (text, position, cut, inserted) => {
        const at = position % (text.length + 1);
        const damaged = text.slice(0, at) + inserted + text.slice(at + cut);
        expect(succeeds(() => check(damaged))).toBe(succeeds(() => JSON.parse(damaged)));
      }),
      { ...RUNS, numRuns: 5000 },
    );
  });

  test('follows nesting to the limit, and refuses more', () => {
    const nested = (depth: number, inside: string) =>
      `${'{"child":'.repeat(depth)}${inside}${'}'.repeat(depth)}`;
    fc.assert(
      fc.property(fc.integer({ min: 0, max: MAX_DEPTH - 1 }), (depth) => {
        expect(spliced(nested(depth, '{"ref":1}'))).toBe(nested(depth, '{"ref":["was",1]}'));
      }),
      { ...RUNS, numRuns: 20 },
    );
    expect(() => check(nested(MAX_DEPTH, '[]'))).toThrow('nested deeper');
  });

  test('reads keys as Go does, without regard to case', () => {
    expect(spliced('{"REF":1,"\\u0052ef":2}')).toBe('{"REF":["was",1],"\\u0052ef":["was",2]}');
  });

  test('many edits leave few parts', () => {
    const parts = finish(splice(Buffer.from(`[${'{"ref":1},'.repeat(50_000)}0]`), SHAPE, wrap));
    expect(parts.length).toBeLessThan(1000);
    expect(textOf(parts)).toBe(`[${'{"ref":["was",1]},'.repeat(50_000)}0]`);
  });

  test.each([
    ['a string', `"${'x'.repeat(2 ** 22)}"`],
    ['objects', `[${'{},'.repeat(2 ** 22 / 3)}0]`],
    ['spaces', `${' '.repeat(2 ** 22)}0`],
  ])('4 MiB of %s is scanned in slices', (_name, text) => {
    expect([...scan(Buffer.from(text), {}, () => {})].length).toBeGreaterThan(100);
  });

  test('a parse that would take long is refused', () => {
    expect(() => finish(parseBounded(Buffer.from(`[${'{},'.repeat(400_000)}0]`)))).toThrow(
      'values',
    );
  });

  test("an object's members survive being taken apart", () => {
    fc.assert(
      fc.property(objectText, (text) => {
        const members = finish(Members.of(Buffer.from(text))).with({ other: undefined, added: 1 });
        const { other: _other, ...kept } = JSON.parse(text);
        expect(JSON.parse(textOf(finish(members.splice(SHAPE, wrap))))).toEqual({
          ...expected(kept),
          added: 1,
        });
      }),
      RUNS,
    );
  });

  test('an envelope is read as a parse reads it', () => {
    const name = fc
      .constantFrom('id', 'method', 'params', 'result', 'jsonrpc', 'extra')
      .chain(spelled);
    fc.assert(
      fc.property(fc.array(fc.tuple(name, jsonText), { maxLength: 5 }), (members) => {
        const text = `{${members.map((member) => member.join(':')).join(',')}}`;
        const read = () => finish(readEnvelope(Buffer.from(text)));
        if (!succeeds(() => parseFrame(text))) {
          expect(read).toThrow('invalid frame');
          return;
        }
        const parsed = Object.entries(read()).map(([field, value]) => [
          field,
          Buffer.isBuffer(value) ? JSON.parse(value.toString()) : value,
        ]);
        const frame: any = parseFrame(text);
        expect(Object.fromEntries(parsed)).toEqual({ ...frame, params: frame.params ?? undefined });
      }),
      RUNS,
    );
  });
});

describe('framing', () => {
  function reader(budget = new ByteBudget(2 ** 30), maxBytes?: number) {
    const state = { lines: [] as string[], paused: false };
    const source = {
      sender: 'host' as const,
      pause: () => (state.paused = true),
      resume: () => (state.paused = false),
      fail: (error: unknown) => state.lines.push(String(error)),
    };
    const intake = new Intake(source, budget);
    const onLine = function* (line: Buffer) {
      yield;
      state.lines.push(line.toString());
    };
    const ended = () => new Promise<void>((resolve) => intake.close(resolve));
    return { state, ended, feed: intakeLines(intake, onLine, (_, start) => start, maxBytes) };
  }

  test('any chunking gives the same lines in the same order', async () => {
    const line = fc
      .oneof(jsonText, fc.constant('é'.repeat(1500)))
      .map((text) => text.replaceAll('\n', ' '));
    const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 4 });
    await fc.assert(
      fc.asyncProperty(fc.array(line), sizes, async (lines, chunkSizes) => {
        const { state, feed, ended } = reader();
        const stream = Buffer.from(lines.map((text) => `${text}\n`).join(''));
        for (let at = 0, turn = 0; at < stream.length; turn++) {
          feed(stream.subarray(at, (at += chunkSizes[turn % chunkSizes.length]!)));
        }
        await ended();
        expect(state.lines).toEqual(lines);
      }),
      { ...RUNS, numRuns: 200 },
    );
  });

  test('a line over the limit is refused before it ends, and bad UTF-8 is mended', async () => {
    const { state, feed, ended } = reader(undefined, 10);
    feed(Buffer.from([0x22, 0xff, 0x22, 0x0a]));
    expect(() => feed(Buffer.alloc(11, 'x'))).toThrow('larger than 10 bytes');
    await ended();
    expect(state.lines).toEqual(['"\ufffd"']);
  });

  test('over the budget, big frames take turns and small ones pass', async () => {
    const budget = new ByteBudget(3 * BIG_FRAME_BYTES);
    const [first, second, third] = [reader(budget), reader(budget), reader(budget)];
    first.feed(Buffer.alloc(2 * BIG_FRAME_BYTES, 'a'));
    second.feed(Buffer.alloc(2 * BIG_FRAME_BYTES, 'b'));
    third.feed(Buffer.from('small\n'));
    await expect.poll(() => third.state).toEqual({ lines: ['small'], paused: false });
    expect([first.state.paused, second.state.paused]).toEqual([false, true]);

    first.feed(Buffer.from('\n'));
    await first.ended();
    expect(second.state.paused).toBe(false);
    await second.ended();
  });

  test("requests that fill the budget hold up other requests, and not a host's answer", async () => {
    const budget = new ByteBudget(3 * BIG_FRAME_BYTES);
    const unanswered = budget.claim('client', () => {});
    unanswered.grow(4 * BIG_FRAME_BYTES);
    unanswered.complete();
    const toldToGoOn: boolean[] = [];
    budget.claim('client', (allowed) => toldToGoOn.push(allowed)).grow(2 * BIG_FRAME_BYTES);
    const [first, second] = [reader(budget), reader(budget)];
    for (const { feed } of [first, second]) feed(Buffer.alloc(2 * BIG_FRAME_BYTES, 'a'));
    expect([first.state.paused, second.state.paused]).toEqual([false, true]);

    first.feed(Buffer.from('\n'));
    await first.ended();
    expect([second.state.paused, toldToGoOn]).toEqual([false, [false]]);
    unanswered.release();
    expect(toldToGoOn).toEqual([false, true]);
    await second.ended();
  });

  test('packets are what a WebSocket client reads', async () => {
    const size = fc.oneof(fc.nat(300), fc.constantFrom(125, 126, 16_384, 16_385, 65_535, 65_536));
    await fc.assert(
      fc.asyncProperty(fc.array(size, { maxLength: 20 }), async (sizes) => {
        const messages = sizes.map((length, index) => String(index % 10).repeat(length));
        const received: string[] = [];
        const receiver = new Receiver().on('message', (data: Buffer) =>
          received.push(data.toString()),
        );
        const packets = messages.map((text) =>
          pack([Buffer.from(text.slice(0, 9)), Buffer.from(text.slice(9))]),
        );
        for (const { slab, start, end, rest = [] } of packets) {
          receiver.write(Buffer.concat([slab.subarray(start, end), ...rest]));
        }
        await nextTurn();
        expect(received).toEqual(messages);
      }),
      { ...RUNS, numRuns: 100 },
    );
  });
});

import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { fingerprintsOf, type NamedKey } from './key-patterns.ts';
import { maskFrame } from './masked-frame.ts';
import { Masker, MaskingStream } from './masker.ts';
import { finish } from './work.ts';

const KEY = 'sk-ant-api03-Zq81mXw4TtLk09bbYcE7';
const MASK = '[masked anthropic key]';
const named = (value: string): NamedKey => ({ provider: 'anthropic', value });

function inChunks(masker: Masker, bytes: Buffer, size: number): Buffer {
  const stream = new MaskingStream(() => masker);
  const parts: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += size) {
    parts.push(stream.write(bytes.subarray(at, at + size)));
  }
  return Buffer.concat([...parts, stream.end()]);
}

describe.each([
  ['known keys', (...keys: string[]) => new Masker(keys.map(named))],
  ['fingerprints', (...keys: string[]) => new Masker([], keys.map(named).flatMap(fingerprintsOf))],
])('a masker of %s', (_name, maskerOf) => {
  test.each([
    ['repeated keys', [KEY], `é${KEY}${KEY} sk-${KEY} sk-ant`, `é${MASK}${MASK} sk-${MASK} sk-ant`],
    ['a key that begins another', [KEY, `${KEY}-2`], `${KEY}-2 ${KEY}-`, `${MASK} ${MASK}-`],
    [
      'keys that begin alike',
      [KEY, `sk-antX${KEY.slice(7)}`],
      `sk-antX${KEY.slice(7)} ${KEY} sk-antY`,
      `${MASK} ${MASK} sk-antY`,
    ],
    ['keys that overlap', ['abcdefgh12', 'gh12345678'], '<abcdefgh12345678>', `<${MASK}>`],
    ['a key that overlaps itself', ['aaaaaaaa'], `<${'a'.repeat(30)}>`, `<${MASK}>`],
    ['an escaped key', ['pass"word\\1'], JSON.stringify(['pass"word\\1']), `["${MASK}"]`],
    ['a placeholder', ['none'], 'none of it', 'none of it'],
    [
      'the secret in a JSON key',
      ['{"project": "my-project", "private_key": "line one\\nline two"}'],
      'my-project: line one\nline two',
      `my-project: ${MASK}`,
    ],
  ])('gives the same for %s wherever the chunks end', (_case, keys, text, expected) => {
    const masker = maskerOf(...keys);
    expect(masker.text(text)).toBe(expected);
    for (let size = 1; size <= text.length; size++) {
      expect(inChunks(masker, Buffer.from(text), size).toString()).toBe(expected);
    }
  });

  test('passes binary data unchanged', () => {
    const [before, after] = [randomBytes(1 << 20), randomBytes(1 << 20)];
    const masked = inChunks(maskerOf(KEY), Buffer.concat([before, Buffer.from(KEY), after]), 4099);
    expect(masked.equals(Buffer.concat([before, Buffer.from(MASK), after]))).toBe(true);
  });

  test('holds back only what could become a key', () => {
    const masker = maskerOf(KEY);
    const stream = new MaskingStream(() => masker);
    expect(stream.writeText('use sk-ant-api03 keys\n')).toBe('use sk-ant-api03 keys\n');
    expect(stream.writeText('Progress')).toBe('Progres');
    expect(stream.release().toString()).toBe('s');
    expect(stream.writeText(KEY.slice(1, 20))).toBe('');
    expect(stream.release().toString()).toBe('');
    expect(stream.writeText(`${KEY.slice(20)}.`)).toBe(`${MASK}.`);
    expect(stream.writeText('Paste it: sk-ant-')).toBe('Paste it: ');
    expect(stream.release().toString()).toBe('sk-ant-');
  });

  test('masks an excerpt that ends inside a key, and no other', () => {
    const masker = maskerOf(KEY);
    expect(masker.excerpt(`${KEY} ${KEY.slice(0, 28)}…`)).toBe(`${MASK} ${MASK}`);
    for (const text of ['use sk-ant-api03-…', `${KEY.slice(0, 14)}${'x'.repeat(14)}`]) {
      expect(masker.excerpt(text)).toBe(text);
    }
  });

  test('masks only whole characters of the strings in a frame', () => {
    const masker = maskerOf(KEY, '1234567890', 'nvapi-0123', 'a<b>"c"&d');
    const mask = (json: string) => finish(maskFrame(masker, Buffer.from(json))).toString();
    const spared = String.raw`{"at": 1234567890, "text": "\nvapi-0123 \"sk-ant\""}`;
    expect(mask(spared)).toBe(spared);
    expect(mask(String.raw`["\\", "a\u003cb\u003e\"c\"\u0026d"]`)).toBe(`["\\\\", "${MASK}"]`);
    for (let before = 16_340; before < 16_390; before++) {
      const value = [
        1234567890,
        `${'\n'.repeat(before >> 1)}${'.'.repeat(before & 1)}${KEY}${KEY}`,
      ];
      expect(JSON.parse(mask(JSON.stringify(value)))).toEqual(masker.json(value));
    }
  });

  test('can keep the length of what it masks, however that is cut or spelled', () => {
    const values = [KEY, `${KEY.slice(-4)}overlaps`, 'a"b"c"d"é'];
    const fingerprints = values.flatMap((value) =>
      fingerprintsOf({ provider: 'anthropic', value }),
    );
    const masker = new Masker([], fingerprints, { keepsLength: true });
    const text = `<${KEY}overlaps> ${values[2]}.`;
    const masked = `<${MASK.padEnd(KEY.length + 8, '*')}> [masked]**.`;
    for (let cut = 0; cut < text.length; cut++) {
      const stream = new MaskingStream(() => masker);
      const first = stream.writeText(text.slice(0, cut));
      expect(first + stream.end(Buffer.from(text.slice(cut))).toString()).toBe(masked);
    }
    expect(finish(maskFrame(masker, Buffer.from(JSON.stringify(text)))).toString()).toBe(
      `"${masked}"`,
    );
  });

  test('masks the strings of a JSON value', () => {
    const masked = maskerOf(KEY).json({ list: [1, null, { [KEY]: `is ${KEY}` }] });
    expect(masked).toEqual({ list: [1, null, { [MASK]: `is ${MASK}` }] });
  });
});

test('a fingerprint holds only the first bytes of its key', () => {
  const [fingerprint] = fingerprintsOf(named(KEY));
  expect(Buffer.from(fingerprint!.head, 'hex').toString()).toBe('sk-ant-a');
  expect(JSON.stringify(fingerprint)).not.toContain(KEY.slice(8, 16));
});

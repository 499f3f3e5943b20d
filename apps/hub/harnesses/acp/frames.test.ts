import { expect, test } from 'vitest';
import { FrameFinder } from './frames.ts';

const frame = (text: string) => JSON.stringify({ jsonrpc: '2.0', method: 'm', params: { text } });
const [A, B] = [frame('a "} {'), frame('b\\')];
const SENT = '{"jsonrpc":"2.0","id":0,"result":{}}';

test.for<[string, string[], string[]]>([
  ['a window title', [`\x1b]0;app: ready\x07${A}`], [A]],
  ['colours around it', [`\x1b[32m${A}\x1b[0m\r`], [A]],
  ['a byte order mark', [`\uFEFF${A}`], [A]],
  ['words without a newline', [`Loading {"id": ${A} done`], [A]],
  ['another frame', [A + B], [A, B]],
  ['the same frame again', [A, A, `\x1b[K${A}`], [A, A, A]],
  ['a log of itself', [`sending: ${A}`, A, B, `sent: ${B}`], [A, B]],
  ['a log of what was sent', [`received: ${SENT}`, A], [A]],
  ['a JSON log', [`{"level":30,"frame":${B}}`, A], [A]],
  ['many false starts', ['{"id":'.repeat(200_000), A], [A]],
])('a frame is found once beside %s', ([, lines, expected]) => {
  const finder = new FrameFinder(() => {});
  finder.noteSent(SENT);
  const found = lines.flatMap((line) => [...finder.framesIn(line)]);
  expect(found.map((each) => JSON.stringify(each))).toEqual(expected);
});

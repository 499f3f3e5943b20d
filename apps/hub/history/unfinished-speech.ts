// The message that an agent is in the middle of, kept on disk in case its session's process dies.
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isObject } from '#appwire/protocol';
import type { ThreadItem } from '#appwire/threads';
import { parseJson } from '#hub/host/files';

/** In UTF-8, a character that is split between two pieces would be lost. */
const ENCODING = 'utf16le';

export type SpeechHead = Pick<ThreadItem, 'type' | 'turnId' | 'roundId' | 'startedAt'>;

export const speechPath = (directory: string): string => join(directory, 'speech.partial');

export function beginSpeech(directory: string, head: SpeechHead, opening: string): void {
  const content = `${JSON.stringify(head)}\n${opening}`;
  writeFileSync(speechPath(directory), content, { encoding: ENCODING, mode: 0o600 });
}

export function continueSpeech(directory: string, text: string): void {
  appendFileSync(speechPath(directory), text, { encoding: ENCODING, mode: 0o600 });
}

export function forgetSpeech(directory: string): void {
  rmSync(speechPath(directory), { force: true });
}

export function readSpeech(directory: string): (SpeechHead & { text: string }) | undefined {
  if (!existsSync(speechPath(directory))) return undefined;
  const content = readFileSync(speechPath(directory), ENCODING);
  const headEnd = content.indexOf('\n');
  const head = parseJson(content.slice(0, Math.max(headEnd, 0)));
  if (!isObject(head)) return undefined;
  return { ...(head as SpeechHead), text: content.slice(headEnd + 1) };
}

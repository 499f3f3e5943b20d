// How a turn ends in history when the process that ran it could not record its end.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROCESS_ENDED } from '#appwire/last-turn';
import type { ThreadItem, Turn } from '#appwire/threads';
import { DISK_FULL } from '#hub/host/full-disk';
import { cutShort, outputPath } from './output.ts';
import type { Entry, Transcript } from './transcript.ts';
import { readSpeech, speechPath } from './unfinished-speech.ts';

/** An empty file that records that the last write failed. Even a full disk has room for it. */
export const fullDiskPath = (directory: string): string => join(directory, 'disk-full');

export function abandonedEnding(directory: string): Pick<Turn, 'status' | 'error'> {
  return existsSync(fullDiskPath(directory))
    ? { status: 'failed', error: { message: DISK_FULL } }
    : { status: 'interrupted', error: { message: PROCESS_ENDED } };
}

/** The entry that ends the turn which a dead process left running, if there is one. */
export function abandonment(transcript: Transcript): Entry | undefined {
  const turn = transcript.lastTurn;
  if (turn?.status !== 'inProgress') return undefined;
  const directory = dirname(transcript.path);
  const ending = abandonedEnding(directory);
  const tools = runningItems(transcript).map((item) => ({
    ...cutShort(item, directory),
    completedAtEntry: transcript.nextVersion,
  }));
  return {
    turn: { ...turn, ...ending },
    items: [...tools, ...unfinishedMessage(transcript, turn)],
  };
}

/** The files besides the transcript that `abandonment` reads. */
export function abandonmentSources(transcript: Transcript): string[] {
  const directory = dirname(transcript.path);
  const ids = runningItems(transcript).flatMap((item) => item.drover?.output?.id ?? []);
  const outputs = ids.map((id) => outputPath(directory, id));
  return [fullDiskPath(directory), speechPath(directory), ...outputs];
}

function runningItems({ items }: Transcript): ThreadItem[] {
  return items.filter((item) => item.status === 'inProgress');
}

function unfinishedMessage(transcript: Transcript, turn: Turn): ThreadItem[] {
  const speech = readSpeech(dirname(transcript.path));
  if (speech?.turnId !== turn.id) return [];
  // The process may have died between recording the message and removing the file.
  if (transcript.items.some(({ roundId }) => roundId === speech.roundId)) return [];
  return [{ ...speech, ...transcript.placeItem(turn.id), status: 'interrupted' }];
}

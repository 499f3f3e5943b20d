import { join } from 'node:path';
import { readStateFile } from '#hub/host/files';

/** session.json, which only the hub writes. */
export interface SessionRecord {
  harness: string;
  cwd: string;
  /** Unix milliseconds. */
  createdAt: number;
  name?: string;
}

/** summary.json, which only the session's process writes. It spares a list the transcript. */
export interface SessionSummary {
  /** How many processes the session has had. */
  boots: number;
  preview: string;
  turnCount: number;
  /** Unix milliseconds. */
  updatedAt: number;
}

export const SOCKET_NAME = 'socket';

export const recordPath = (directory: string): string => join(directory, 'session.json');
export const summaryPath = (directory: string): string => join(directory, 'summary.json');
export const transcriptPath = (directory: string): string => join(directory, 'transcript.jsonl');
export const lockPath = (directory: string): string => join(directory, 'session.lock');
export const logPath = (directory: string): string => join(directory, 'session.log');

export function readRecord(directory: string): SessionRecord | undefined {
  return readStateFile<SessionRecord>(recordPath(directory));
}

export function readSummary(directory: string): SessionSummary {
  const unused = { boots: 0, preview: '', turnCount: 0, updatedAt: 0 };
  return readStateFile<SessionSummary>(summaryPath(directory)) ?? unused;
}

import { basename, join } from 'node:path';
import type { Usage } from '#appwire/threads';
import { readStateFile } from '#hub/host/files';
import type { AgentSummary } from './agent-state.ts';

/** The one harness that is not an agent. */
export const SHELL = 'shell';

/** session.json, which only the hub writes. */
export interface SessionRecord {
  harness: string;
  cwd: string;
  /** Unix milliseconds. */
  createdAt: number;
  name?: string;
  forkedFromId?: string;
  /** Nobody is there to approve anything. */
  nonInteractive?: boolean;
  /** Set by a force stop, and lifted only by `thread/resume`. */
  resumeRequired?: boolean;
  /** When it was created or last stopped. A turn that began before then needs nobody's attention. */
  attendedAt?: number;
  /** What was still queued when it was last stopped. Its next process removes these from the queue. */
  droppedQueueIds?: string[];
}

export interface QueueSummary {
  revision: number;
  entries: { id: string; text: string; clientMutationId: string }[];
}

/** summary.json, which only the session's process writes. Lists read this instead of the transcript. */
export interface SessionSummary {
  /** How many processes the session has had. */
  boots: number;
  preview: string;
  turnCount: number;
  /** Unix milliseconds. */
  updatedAt: number;
  /** These three repeat what the ledger says. Earlier hubs did not write them. */
  instanceId?: string;
  note?: string;
  queue?: QueueSummary;
  usage?: Usage;
  /** Unix milliseconds. */
  lastTurnEndedAt?: number;
  agent?: AgentSummary;
  /** This is the current process only if `boot` equals `boots`, because older hubs do not update it. */
  process?: { boot: number; pid: number; startedAt: string };
}

export const SOCKET_NAME = 'socket';

export const recordPath = (directory: string): string => join(directory, 'session.json');
export const summaryPath = (directory: string): string => join(directory, 'summary.json');
export const ledgerPath = (directory: string): string => join(directory, 'ledger.jsonl');
export const lockPath = (directory: string): string => join(directory, 'session.lock');
export const logPath = (directory: string): string => join(directory, 'session.log');

/** A session's first instance has the id of its directory. Each clear begins another. */
export function transcriptPath(directory: string, instanceId: string): string {
  const isFirst = instanceId === basename(directory);
  return join(directory, isFirst ? 'transcript.jsonl' : `transcript-${instanceId}.jsonl`);
}

export function readRecord(directory: string): SessionRecord | undefined {
  return readStateFile<SessionRecord>(recordPath(directory));
}

export function readSummary(directory: string): SessionSummary {
  const unused = { boots: 0, preview: '', turnCount: 0, updatedAt: 0 };
  return readStateFile<SessionSummary>(summaryPath(directory)) ?? unused;
}

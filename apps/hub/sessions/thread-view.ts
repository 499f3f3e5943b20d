import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import {
  isLive,
  type Thread,
  type ThreadCapabilities,
  type ThreadStatusType,
} from '#appwire/threads';
import type { QueueSummary, SessionRecord, SessionSummary } from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import { BUILD_VERSION } from '#hub/host/build';
import { projectKeyOf } from './project.ts';

export interface SessionFacts {
  id: string;
  record: SessionRecord;
  summary: SessionSummary;
  status: ThreadStatusType;
  activeTurnId?: string;
}

interface QueueState {
  revision: number;
  depth?: number;
  ids?: string[];
  clientMutationIds?: string[];
  preview?: string[];
  texts?: string[];
}

export type HubThread = Thread & {
  projectId: string;
  projectPath: string;
  forkedFromId?: string;
  evener: { queue: QueueState; humanNote?: string; resumeRequired?: boolean };
};

export function threadOf(facts: SessionFacts): HubThread {
  const { id, record, summary, status, activeTurnId } = facts;
  const instanceId = summary.instanceId ?? id;
  return {
    id: instanceId,
    sessionId: instanceId,
    projectId: projectKeyOf(record.cwd),
    projectPath: record.cwd,
    forkedFromId: record.forkedFromId,
    name: record.name,
    preview: summary.preview,
    ephemeral: false,
    modelProvider: record.harness,
    createdAt: Math.floor(record.createdAt / 1000),
    updatedAt: Math.floor(Math.max(record.createdAt, summary.updatedAt) / 1000),
    status: { type: status },
    cwd: record.cwd,
    cliVersion: BUILD_VERSION,
    source: LOCAL_SOURCE,
    evener: {
      ref: formatRef(LOCAL_SOURCE, id),
      instanceId,
      turnCount: summary.turnCount,
      activeTurnId,
      capabilities: capabilitiesOf(facts),
      queue: queueOf(summary.queue),
      humanNote: summary.note || undefined,
      resumeRequired: record.resumeRequired,
    },
  };
}

function queueOf({ revision, entries }: QueueSummary = { revision: 0, entries: [] }): QueueState {
  if (entries.length === 0) return { revision };
  return {
    revision,
    depth: entries.length,
    ids: entries.map(({ id }) => id),
    clientMutationIds: entries.map(({ clientMutationId }) => clientMutationId),
    preview: entries.map(({ text }) => headline(text)),
    texts: entries.map(({ text }) => text),
  };
}

function capabilitiesOf({ record, summary, status }: SessionFacts): ThreadCapabilities {
  const takesMutations = status !== 'restartRequired' && !record.resumeRequired;
  const isFree = takesMutations && status !== 'active';
  return {
    send: isFree,
    clear: isFree && !summary.queue?.entries.length,
    queue: takesMutations,
    sharedNotes: takesMutations,
    interrupt: status === 'active',
    shutdown: isLive(status),
    forkFromTurn: true,
    rename: true,
    pageBefore: true,
    steer: false,
    compact: false,
    changeModel: false,
    changeVisionModel: false,
    goal: false,
  };
}

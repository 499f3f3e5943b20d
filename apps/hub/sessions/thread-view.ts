import type { LastTurn } from '#appwire/last-turn';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { formatRef } from '#appwire/refs';
import {
  type DroverCapabilities,
  isLive,
  type Thread,
  type ThreadCapabilities,
  type ThreadStatusType,
  type Usage,
} from '#appwire/threads';
import { formatCost, type PlanProgress } from '#hub/history/agent-state';
import {
  type QueueSummary,
  type SessionRecord,
  type SessionSummary,
  SHELL,
} from '#hub/history/session-files';
import { headline } from '#hub/history/text';
import { BUILD_VERSION } from '#hub/host/build';
import { cutApproval, markIfRestIsLost } from '#hub/runner/cut-approval';
import type { PendingApproval } from '#hub/runner/protocol';
import { projectKeyOf } from './project.ts';

export interface SessionFacts {
  id: string;
  record: SessionRecord;
  summary: SessionSummary;
  status: ThreadStatusType;
  activeTurnId?: string;
  approvals?: PendingApproval[];
  failure?: string;
  lastTurn?: LastTurn;
  capabilities?: DroverCapabilities;
}

interface QueueState {
  revision: number;
  depth?: number;
  ids?: string[];
  clientMutationIds?: string[];
  preview?: string[];
  texts?: string[];
}

interface AgentFields {
  /** The harness. */
  profile?: string;
  tasks?: PlanProgress;
  usage?: Usage;
  cost?: string;
  contextUsed?: number;
  contextWindow?: number;
  contextRemaining?: number;
  contextPressure?: number;
}

export type HubThread = Thread & {
  projectId: string;
  projectPath: string;
  forkedFromId?: string;
  drover: { lastTurn?: LastTurn };
  evener: AgentFields & {
    queue: QueueState;
    humanNote?: string;
    resumeRequired?: boolean;
    failure?: { title: string };
  };
};

export function threadOf(facts: SessionFacts): HubThread {
  const { id, record, summary, status, activeTurnId, approvals = [], failure } = facts;
  const ref = formatRef(LOCAL_SOURCE, id);
  const model = summary.agent?.model;
  const instanceId = summary.instanceId ?? id;
  const escalations = approvals.map((request) => ({
    threadId: instanceId,
    ref,
    ...markIfRestIsLost(request),
  }));
  return {
    id: instanceId,
    sessionId: instanceId,
    projectId: projectKeyOf(record.cwd),
    projectPath: record.cwd,
    forkedFromId: record.forkedFromId,
    name: record.name,
    preview: summary.preview,
    ephemeral: false,
    modelProvider: model === undefined ? record.harness : `${record.harness}/${model}`,
    createdAt: Math.floor(record.createdAt / 1000),
    updatedAt: Math.floor(Math.max(record.createdAt, summary.updatedAt) / 1000),
    status: { type: status },
    cwd: record.cwd,
    cliVersion: BUILD_VERSION,
    source: LOCAL_SOURCE,
    drover: { lastTurn: facts.lastTurn, capabilities: facts.capabilities },
    evener: {
      ref,
      instanceId,
      turnCount: summary.turnCount,
      lastTurnEndedAt: summary.lastTurnEndedAt,
      activeTurnId,
      capabilities: capabilitiesOf(facts),
      queue: queueOf(stillQueued(facts)),
      humanNote: summary.note || undefined,
      resumeRequired: record.resumeRequired,
      pendingEscalations: escalations.length > 0 ? escalations : undefined,
      failure: failure ? { title: failure } : undefined,
      ...agentFieldsOf(facts),
    },
  };
}

/** A thread as a row of a list, which must stay small. */
export function rowOf(thread: Thread): Thread {
  const pendingEscalations = thread.evener.pendingEscalations?.map(cutApproval);
  return { ...thread, evener: { ...thread.evener, pendingEscalations } };
}

function agentFieldsOf({ record, summary: { agent, usage } }: SessionFacts): AgentFields {
  if (!agent) return {};
  const { tasks, cost, context } = agent;
  const fields = { profile: record.harness, tasks, usage, cost: cost && formatCost(cost) };
  if (!context) return fields;
  return {
    ...fields,
    contextUsed: context.used,
    contextWindow: context.size,
    contextRemaining: Math.max(0, context.size - context.used),
    contextPressure: Math.min(1, context.used / context.size),
  };
}

/** After a stop, the summary still lists the dropped turns until the session has a new process. */
function stillQueued({ record, summary }: Pick<SessionFacts, 'record' | 'summary'>): QueueSummary {
  const { revision = 0, entries: listed = [] } = summary.queue ?? {};
  const entries = listed.filter(({ id }) => !record.droppedQueueIds?.includes(id));
  return { revision: revision + listed.length - entries.length, entries };
}

function queueOf({ revision, entries }: QueueSummary): QueueState {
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
    clear: isFree && stillQueued({ record, summary }).entries.length === 0,
    queue: takesMutations,
    sharedNotes: takesMutations,
    interrupt: status === 'active',
    shutdown: isLive(status),
    forkFromTurn: record.harness === SHELL,
    rename: true,
    pageBefore: true,
    steer: false,
    compact: false,
    changeModel: takesMutations && summary.agent?.hasModels === true,
    changeVisionModel: false,
    goal: false,
  };
}

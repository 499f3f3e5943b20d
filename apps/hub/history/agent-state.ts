import { join } from 'node:path';
import { readStateFile, writeStateFile } from '#hub/host/files';

export interface Model {
  id: string;
  name: string;
}

export interface SlashCommand {
  name: string;
  description: string;
  argumentHint?: string;
}

export interface PlanItem {
  description: string;
  status: 'open' | 'in_progress' | 'done';
}

export interface Cost {
  amount: number;
  currency: string;
}

export interface PlanProgress {
  total: number;
  done: number;
  remaining: number;
  current?: { id: number; description: string };
}

/** agent.json, which only the session's process writes: what the agent has said about itself. */
export interface AgentState {
  /** The instance of the session that `conversation` belongs to. */
  instanceId?: string;
  takesImages?: boolean;
  models?: Model[];
  model?: string;
  /** Set again whenever the agent starts. */
  chosenModel?: string;
  /** Absent until the agent reports them. In AppWire, that differs from an empty list. */
  commands?: SlashCommand[];
  conversation?: Conversation;
}

/** The state that is reset when the session is cleared. */
export interface Conversation {
  /** The agent's own id for it, once it has had a prompt. */
  contextId?: string;
  tasks?: PlanItem[];
  context?: { used: number; size: number };
  /** The running total that the agent last reported. It restarts with each new conversation. */
  reportedCost?: number;
  cost?: Cost;
}

/** The part that is small enough for every row of a list. */
export interface AgentSummary extends Pick<Conversation, 'context' | 'cost'> {
  takesImages: boolean;
  hasModels: boolean;
  model?: string;
  tasks?: PlanProgress;
}

const statePath = (directory: string): string => join(directory, 'agent.json');

export function readAgentState(directory: string, instanceId: string): AgentState {
  const state = readStateFile<AgentState>(statePath(directory)) ?? {};
  const conversation = state.instanceId === instanceId ? state.conversation : undefined;
  return { ...state, instanceId, conversation };
}

export function writeAgentState(directory: string, state: AgentState): void {
  writeStateFile(statePath(directory), state);
}

export function summariseAgent(state: AgentState): AgentSummary {
  const { takesImages = false, models = [], model, conversation = {} } = state;
  const { context, cost, tasks } = conversation;
  const hasModels = models.length > 0;
  return { takesImages, hasModels, model, context, cost, tasks: tasks && planProgressOf(tasks) };
}

/** Formats a cost as Evener does, but keeps fractions of a cent, since a short turn costs less than one. */
export function formatCost({ amount, currency }: Cost): string {
  const figure = amount.toFixed(4).replace(/0{1,2}$/, '');
  return currency === 'USD' ? `~$${figure}` : `~${figure} ${currency}`;
}

/** Amounts in different currencies cannot be added, so the later one replaces the earlier. */
export function addCost(earlier: Cost | undefined, more: Cost): Cost {
  const amount = more.amount + (earlier?.currency === more.currency ? earlier.amount : 0);
  return { amount, currency: more.currency };
}

function planProgressOf(tasks: PlanItem[]): PlanProgress {
  const done = tasks.filter(({ status }) => status === 'done').length;
  const index = tasks.findIndex(({ status }) => status === 'in_progress');
  const running = tasks[index];
  const current = running && { id: index + 1, description: running.description };
  return { total: tasks.length, done, remaining: tasks.length - done, current };
}

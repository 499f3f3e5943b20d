import { isDeepStrictEqual } from 'node:util';
import type * as acp from '@agentclientprotocol/sdk';
import {
  addCost,
  type AgentState,
  type Conversation,
  type Cost,
  readAgentState,
  writeAgentState,
} from '#hub/history/agent-state';
import { clip, headline, within } from '#hub/history/text';

const MAX_TASK_BYTES = 1024;
const TASK_STATUS = { pending: 'open', in_progress: 'in_progress', completed: 'done' } as const;

/** What a session keeps about its agent, from one process to the next. */
export class AgentMemory {
  #state: AgentState;

  constructor(
    private readonly directory: string,
    instanceId: string,
    private readonly onChange: (state: AgentState) => void,
  ) {
    this.#state = readAgentState(directory, instanceId);
  }

  get state(): Readonly<AgentState> {
    return this.#state;
  }

  amend(change: AgentState): void {
    const state = { ...this.#state, ...change };
    if (isDeepStrictEqual(state, this.#state)) return;
    writeAgentState(this.directory, state);
    this.#state = state;
    this.onChange(state);
  }

  amendConversation(change: Conversation): void {
    this.amend({ conversation: { ...this.#state.conversation, ...change } });
  }

  /** Nothing is written, because a conversation from before a clear is never read back. */
  forget(instanceId: string): void {
    this.#state = { ...this.#state, instanceId, conversation: undefined };
  }

  setPlan(entries: acp.PlanEntry[]): void {
    const tasks = entries.map(({ content, status }) => ({
      description: clip(content, MAX_TASK_BYTES),
      status: TASK_STATUS[status],
    }));
    this.amendConversation({ tasks: within(tasks) });
  }

  setCommands(available: acp.AvailableCommand[]): void {
    const commands = available.map(({ name, description, input }) => ({
      name: headline(name),
      description: headline(description),
      argumentHint: input ? headline(input.hint) : undefined,
    }));
    this.amend({ commands: within(commands) });
  }

  /** For a cost that the agent's running total leaves out. */
  addCost(spent: Cost): Cost {
    this.amendConversation({ cost: addCost(this.#state.conversation?.cost, spent) });
    return spent;
  }

  /** Returns what has been spent since the last report. */
  setUsage({ used, size, cost }: acp.UsageUpdate): Cost | undefined {
    // Evener's clients decode these as integers.
    const isWhole = [used, size].every((count) => Number.isSafeInteger(count) && count >= 0);
    const context = isWhole && size > 0 ? { context: { used, size } } : {};
    if (!cost || !(cost.amount >= 0) || !/^[A-Z]{3}$/.test(cost.currency)) {
      this.amendConversation(context);
      return undefined;
    }
    const { reportedCost = 0, cost: total } = this.#state.conversation ?? {};
    // Some agents restart their total with each process, so a lower total is all new spending.
    const amount = cost.amount < reportedCost ? cost.amount : cost.amount - reportedCost;
    const spent = { amount, currency: cost.currency };
    this.amendConversation({ ...context, reportedCost: cost.amount, cost: addCost(total, spent) });
    return spent;
  }
}

import type { AgentSession } from '#hub/harnesses/acp/harness';
import type { Harness } from '#hub/harnesses/harness';
import { type AgentSummary, summariseAgent } from '#hub/history/agent-state';
import type { Journal } from './journal.ts';

type SessionParts = Omit<AgentSession, 'directory' | 'memory' | 'instanceId' | 'history'> & {
  journal: Journal;
  onChange: () => void;
};

/** A shell session does not pay for loading the SDK. */
export async function loadAgentHarness({
  journal,
  onChange,
  ...session
}: SessionParts): Promise<{ harness: Harness; describe: () => AgentSummary }> {
  const { AgentHarness } = await import('#hub/harnesses/acp/harness');
  const { AgentMemory } = await import('#hub/harnesses/acp/memory');
  const { directory } = journal;
  const memory = new AgentMemory(directory, journal.ledger.instanceId, onChange);
  const harness = new AgentHarness({
    ...session,
    directory,
    memory,
    instanceId: () => journal.ledger.instanceId,
    history: () => journal.transcript.items,
  });
  return { harness, describe: () => summariseAgent(memory.state) };
}

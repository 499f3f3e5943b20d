import { homedir } from 'node:os';
import type { AgentLaunch } from '#hub/harnesses/catalog';
import type { Model } from '#hub/history/agent-state';
import { Agent } from './agent.ts';
import { modelChoiceIn } from './answers.ts';
import { CANCELLED } from './permissions.ts';

/**
 * An agent lists its models only within a session, so this opens one and sends no prompt. It runs in the home
 * directory, because a read-only caller must not be able to start an agent in a project.
 */
export async function probeModels(launch: AgentLaunch): Promise<Model[]> {
  // It gets no prompt, so its mode does not matter.
  const agent = new Agent({ ...launch, mode: undefined }, homedir(), {
    onUpdate() {},
    onPermission: () => Promise.resolve(CANCELLED),
  });
  const { answer } = await agent.open();
  await agent.stop();
  return modelChoiceIn(answer)?.models ?? [];
}

import { expect } from 'vitest';
import type { Thread, Turn } from '#appwire/threads';
import { agentTable, script } from '#test/support/scripted-agent';
import type { Client, Host } from './fixture.ts';

interface AgentSetUp {
  features?: string[];
  /** Further lines of the harness's table. */
  settings?: string;
  params?: object;
}

export async function startAgent(host: Host, client: Client, setUp: AgentSetUp = {}) {
  host.configure(agentTable('scripted', host.home, setUp.features) + (setUp.settings ?? ''));
  const params = { cwd: host.home, harness: 'scripted', ...setUp.params };
  return (await client.call('thread/start', params)).thread as Thread;
}

export async function endedTurn(client: Client, thread: Thread): Promise<Turn> {
  await client.outcome(thread);
  return (await client.lastTurn(thread))!;
}

export async function play(client: Client, thread: Thread, ...steps: object[]): Promise<Turn> {
  await client.send(thread, script(...steps));
  return endedTurn(client, thread);
}

export function textsOf({ items = [] }: Turn, type: string) {
  return items.filter((item) => item.type === type).map((item) => item.text);
}

/** What the agent says of its own process. */
export async function report(client: Client, thread: Thread) {
  const turn = await play(client, thread, { report: true });
  expect(turn.error).toBeUndefined();
  return { ...JSON.parse(textsOf(turn, 'agentMessage').join('')), turn };
}

import { fileURLToPath } from 'node:url';

const AGENT = fileURLToPath(new URL('fixtures/agent.mjs', import.meta.url));

export function agentCommand(home: string, features: string[] = []) {
  return [process.execPath, AGENT, home, ...features];
}

/** The table of hub.toml that makes the scripted agent a harness. More settings may follow it. */
export function agentTable(name: string, home: string, features: string[] = []) {
  return `[harnesses.${name}]\ncommand = ${JSON.stringify(agentCommand(home, features))}\n`;
}

/** A prompt that has the scripted agent take these steps. */
export function script(...steps: object[]) {
  return JSON.stringify(steps);
}

export function update(sessionUpdate: string, fields: object) {
  return { update: { sessionUpdate, ...fields } };
}

export function toolText(text: string) {
  return [{ type: 'content', content: { type: 'text', text } }];
}

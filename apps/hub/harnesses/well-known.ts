import { basename } from 'node:path';
import {
  type AgentStart,
  type Asking,
  claudeAsking,
  codexAsking,
  geminiAsking,
  openCodeAsking,
  qwenAsking,
} from './asking.ts';

export interface WellKnownAgent {
  label: string;
  /** As the agent's own documentation gives it. */
  command: [string, ...string[]];
  npmPackage: string;
  /** The name that it reports in ACP, if that differs from its package's name. */
  ownName?: string;
  /** The provider whose pushed key signs it in. Without one, it gets every pushed key. */
  provider?: string;
  /** The way of signing in that uses a key from the environment, where it has to be chosen. */
  authMethod?: string;
  asking(start: AgentStart): Asking;
}

export const WELL_KNOWN = new Map<string, WellKnownAgent>(
  Object.entries<WellKnownAgent>({
    claude: {
      label: 'Claude Code',
      command: ['claude-agent-acp'],
      npmPackage: '@agentclientprotocol/claude-agent-acp',
      provider: 'anthropic',
      asking: claudeAsking,
    },
    codex: {
      label: 'Codex',
      command: ['codex-acp'],
      npmPackage: '@agentclientprotocol/codex-acp',
      provider: 'openai',
      authMethod: 'api-key',
      asking: codexAsking,
    },
    gemini: {
      label: 'Gemini CLI',
      command: ['gemini', '--acp'],
      npmPackage: '@google/gemini-cli',
      ownName: 'gemini-cli',
      provider: 'google',
      asking: geminiAsking,
    },
    opencode: {
      label: 'OpenCode',
      command: ['opencode', 'acp'],
      npmPackage: 'opencode-ai',
      ownName: 'OpenCode',
      asking: openCodeAsking,
    },
    qwen: {
      label: 'Qwen Code',
      command: ['qwen', '--acp'],
      npmPackage: '@qwen-code/qwen-code',
      ownName: 'qwen-code',
      provider: 'openai',
      asking: qwenAsking,
    },
  }),
);

/** Which well-known agent a harness runs. Behind a wrapper script, only `ownName` can identify it. */
export function knownNameOf(
  { name, program, args }: { name: string; program: string; args: string[] },
  ownName?: string,
): string | undefined {
  const agents = [...WELL_KNOWN];
  const behind = agentBehind(name, [program, ...args]);
  const self = agents.find(([, agent]) => (agent.ownName ?? agent.npmPackage) === ownName);
  return (self ?? agents.find(([, agent]) => agent === behind))?.[0];
}

/** Which well-known agent a harness runs. A harness of any name may have one as its command. */
export function agentBehind(name: string, words: string[]): WellKnownAgent | undefined {
  const program = basename(words[0] ?? '');
  const packages = words.map((word) => word.replace(/(?<=.)@[^/]*$/, ''));
  return (
    WELL_KNOWN.get(name) ??
    [...WELL_KNOWN.values()].find(
      ({ command, npmPackage }) => command[0] === program || packages.includes(npmPackage),
    )
  );
}

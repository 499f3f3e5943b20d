export interface WellKnownAgent {
  label: string;
  /** As the agent's own documentation gives it. */
  command: [string, ...string[]];
  npmPackage: string;
  /** The provider whose pushed key signs it in. */
  provider?: string;
  /** The way of signing in that uses a key from the environment, where it has to be chosen. */
  authMethod?: string;
}

export const WELL_KNOWN = new Map<string, WellKnownAgent>(
  Object.entries<WellKnownAgent>({
    claude: {
      label: 'Claude Code',
      command: ['claude-agent-acp'],
      npmPackage: '@agentclientprotocol/claude-agent-acp',
      provider: 'anthropic',
    },
    codex: {
      label: 'Codex',
      command: ['codex-acp'],
      npmPackage: '@agentclientprotocol/codex-acp',
      provider: 'openai',
      authMethod: 'api-key',
    },
    gemini: {
      label: 'Gemini CLI',
      command: ['gemini', '--acp'],
      npmPackage: '@google/gemini-cli',
      provider: 'google',
    },
    opencode: { label: 'OpenCode', command: ['opencode', 'acp'], npmPackage: 'opencode-ai' },
    qwen: {
      label: 'Qwen Code',
      command: ['qwen', '--acp'],
      npmPackage: '@qwen-code/qwen-code',
      provider: 'openai',
    },
  }),
);

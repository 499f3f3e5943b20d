import type { ToolUse } from './dialects.ts';

export interface PublishedAgent {
  npmPackage: string;
  /** The Node that it needs, where that is later than 20. */
  needsNode?: number;
  /** A script under node_modules, without which the agent does not run. */
  postinstall?: string;
  /** Whose key it is pushed. */
  provider: string;
  /** The `env` of its harness. It has no `command`, so the hub has to find it. */
  env(modelUrl: string): Record<string, string>;
  /** Files for its home directory. */
  files?(modelUrl: string): Record<string, string>;
  /** Where its user has saved a login of their own, which must stay as it is. */
  login?: [path: string, content: string];
  write(path: string, content: string): ToolUse;
  run(command: string): ToolUse;
  /** Starts a subagent, and waits for it. */
  delegate?: ToolUse;
}

const ERRAND = { description: 'Look', prompt: 'Look around.' };

function codexCommand(cmd: string): ToolUse {
  const input = { cmd, sandbox_permissions: 'require_escalated', justification: 'To write.' };
  return { name: 'exec_command', input };
}

export const PUBLISHED = new Map<string, PublishedAgent>(
  Object.entries<PublishedAgent>({
    claude: {
      npmPackage: '@agentclientprotocol/claude-agent-acp@0.101.0',
      needsNode: 22,
      provider: 'anthropic',
      env: (url) => ({ ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' }),
      delegate: {
        name: 'Agent',
        input: { ...ERRAND, subagent_type: 'general-purpose', run_in_background: false },
      },
      run: (command) => ({ name: 'Bash', input: { command } }),
      write: (file_path, content) => ({ name: 'Write', input: { file_path, content } }),
    },
    codex: {
      npmPackage: '@agentclientprotocol/codex-acp@2.13.0',
      provider: 'openai',
      env: () => ({}),
      files: (url) => ({
        '.codex/config.toml': `model = "scripted"\nopenai_base_url = "${url}/v1"\n[analytics]\nenabled = false\n`,
      }),
      login: ['.codex/auth.json', '{"auth_mode":"apikey","OPENAI_API_KEY":"sk-the-users-own"}'],
      run: codexCommand,
      write: (path, content) => codexCommand(`echo ${content.trim()} > ${path}`),
    },
    gemini: {
      npmPackage: '@google/gemini-cli@0.72.0',
      provider: 'google',
      env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_MODEL: 'gemini-2.5-pro' }),
      files: () => ({ '.gemini/settings.json': '{"privacy":{"usageStatisticsEnabled":false}}' }),
      run: (command) => ({ name: 'run_shell_command', input: { command } }),
      write: (file_path, content) => ({ name: 'write_file', input: { file_path, content } }),
    },
    opencode: {
      npmPackage: 'opencode-ai@1.19.5',
      postinstall: 'opencode-ai/postinstall.mjs',
      provider: 'anthropic',
      env: () => ({ OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1' }),
      files: (url) => ({
        '.config/opencode/opencode.json': JSON.stringify({
          enabled_providers: ['anthropic'],
          provider: { anthropic: { options: { baseURL: `${url}/v1` } } },
        }),
      }),
      delegate: { name: 'task', input: { ...ERRAND, subagent_type: 'general' } },
      run: (command) => ({ name: 'bash', input: { command, description: 'List them' } }),
      write: (filePath, content) => ({ name: 'write', input: { filePath, content } }),
    },
    qwen: {
      npmPackage: '@qwen-code/qwen-code@0.24.4',
      needsNode: 22,
      provider: 'openai',
      env: (url) => ({ OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: 'scripted' }),
      files: () => ({ '.qwen/settings.json': '{"privacy":{"usageStatisticsEnabled":false}}' }),
      run: (command) => ({ name: 'run_shell_command', input: { command, is_background: false } }),
      write: (file_path, content) => ({ name: 'write_file', input: { file_path, content } }),
    },
  }),
);

// Makes each well-known agent ask before it edits a file or runs a command, unless the host has chosen another mode. A
// project's settings cannot choose the mode, because they come with the repository.
import { join } from 'node:path';
import { isObject } from '#appwire/protocol';
import { codexHome } from '#hub/keys/codex';
import { firstSetting, inHome, parseSettings, readSettings, settingAt } from './agent-settings.ts';

export interface AgentStart {
  args: string[];
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** What it takes to make the agent ask. It is empty where the host has chosen another mode. */
export interface Asking {
  /** The ACP mode to set whenever a conversation is opened. */
  mode?: string;
  env?: Record<string, string>;
}

const CODEX_MODE = /^(workspace-write|agent|agent-full-access|permission-profile:.+)$/;
const OPENCODE_FILES = ['opencode.jsonc', 'opencode.json'];

export function claudeAsking({ env }: AgentStart): Asking {
  const files = [
    join(systemDirectory('claude-code', 'ClaudeCode'), 'managed-settings.json'),
    join(env.CLAUDE_CONFIG_DIR || inHome(env, '.claude'), 'settings.json'),
  ];
  const chosen = firstSetting(files.map(readSettings), 'permissions.defaultMode');
  return modeUnless(chosen === 'manual' ? 'default' : chosen, 'default');
}

export function codexAsking({ env }: AgentStart): Asking {
  // Codex treats a misspelt mode as `agent`, which the host did not choose.
  if (env.INITIAL_AGENT_MODE) {
    return CODEX_MODE.test(env.INITIAL_AGENT_MODE) ? {} : { mode: 'read-only' };
  }
  const layers = [
    parseSettings(env.CODEX_CONFIG),
    readSettings(join(codexHome(env), 'config.toml')),
  ];
  const policy = firstSetting(layers, 'approval_policy');
  if (policy === 'untrusted') return { mode: 'read-only' };
  const sandbox = firstSetting(layers, 'default_permissions', 'sandbox_mode')?.replace(/^:/, '');
  return modeUnless(sandbox ?? (policy === 'never' ? policy : undefined), 'read-only');
}

export function geminiAsking({ args, env }: AgentStart): Asking {
  const system = systemDirectory('gemini-cli', 'GeminiCli');
  const files = [
    env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(system, 'settings.json'),
    join(env.GEMINI_CLI_HOME || inHome(env), '.gemini/settings.json'),
    env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(system, 'system-defaults.json'),
  ];
  const paths = ['general.defaultApprovalMode', 'tools.approvalMode'];
  return modeUnless(modeIn(args) ?? firstSetting(files.map(readSettings), ...paths), 'default');
}

export function qwenAsking({ args, env }: AgentStart): Asking {
  const system = systemDirectory('qwen-code', 'QwenCode');
  const files = [
    env.QWEN_CODE_SYSTEM_SETTINGS_PATH || join(system, 'settings.json'),
    join(env.QWEN_HOME?.replace(/^~/, inHome(env)) || inHome(env, '.qwen'), 'settings.json'),
    env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(system, 'system-defaults.json'),
  ];
  const paths = ['tools.approvalMode', 'approvalMode'];
  return modeUnless(modeIn(args) ?? firstSetting(files.map(readSettings), ...paths), 'default');
}

/** OpenCode has no mode that asks. It has a rule for each tool, and the host may have set some. */
export function openCodeAsking({ env, cwd }: AgentStart): Asking {
  const global = join(env.XDG_CONFIG_HOME || inHome(env, '.config'), 'opencode');
  const directories = [global, inHome(env, '.opencode'), env.OPENCODE_CONFIG_DIR ?? []].flat();
  const files = [env.OPENCODE_CONFIG, join(global, 'config.json'), ...openCodeFilesIn(directories)];
  const given = parseSettings(env.OPENCODE_PERMISSION);
  const layers = [...files.map(readSettings), parseSettings(env.OPENCODE_CONFIG_CONTENT)];
  const hostRules = [...layers.map((settings) => settingAt(settings, 'permission')), given];
  const projectRules = openCodeFilesIn([cwd, join(cwd, '.opencode')]).map((file) =>
    settingAt(readSettings(file), 'permission'),
  );

  const added = ['edit', 'bash']
    .filter((tool) => hostRules.every((rules) => ruleFor(tool, rules) === undefined))
    .map((tool) => {
      // The variable overrides the project's rules, so it must keep their denials.
      const isDenied = projectRules.some((rules) => ruleFor(tool, rules) === 'deny');
      return [tool, isDenied ? 'deny' : 'ask'];
    });
  const goingOn = goOnAfterDenial(layers, env.OPENCODE_CONFIG_CONTENT);
  if (added.length === 0) return { env: goingOn };
  const rules = { ...(isObject(given) ? given : {}), ...Object.fromEntries(added) };
  return { env: { ...goingOn, OPENCODE_PERMISSION: JSON.stringify(rules) } };
}

/** By default, OpenCode ends its turn at a denial. */
function goOnAfterDenial(layers: unknown[], content: string | undefined): Record<string, string> {
  const path = 'experimental.continue_loop_on_deny';
  const given = content ? parseSettings(content) : {};
  if (!isObject(given) || layers.some((layer) => settingAt(layer, path) !== undefined)) return {};
  const others = isObject(given.experimental) ? given.experimental : {};
  const experimental = { ...others, continue_loop_on_deny: true };
  return { OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...given, experimental }) };
}

function openCodeFilesIn(directories: string[]): string[] {
  return directories.flatMap((directory) => OPENCODE_FILES.map((name) => join(directory, name)));
}

function ruleFor(tool: string, rules: unknown): unknown {
  return isObject(rules) ? (rules[tool] ?? rules['*']) : rules;
}

/** The asking mode is set even if the host chose it, because a resumed agent may be in another mode. */
function modeUnless(chosen: string | undefined, mode: string): Asking {
  return chosen === undefined || chosen === mode ? { mode } : {};
}

/** Gemini CLI and Qwen Code have the same flags. */
function modeIn(args: string[]): string | undefined {
  const words = args.flatMap((arg) => arg.split('='));
  const at = words.indexOf('--approval-mode');
  if (at >= 0) return words[at + 1];
  return args.includes('--yolo') || args.includes('-y') ? 'yolo' : undefined;
}

function systemDirectory(onLinux: string, onMacOs: string): string {
  const isMacOs = process.platform === 'darwin';
  return isMacOs ? join('/Library/Application Support', onMacOs) : join('/etc', onLinux);
}

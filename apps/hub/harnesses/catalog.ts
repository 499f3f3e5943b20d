import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as Type from 'typebox';
import { Check } from 'typebox/schema';
import { isObject, type JsonObject } from '#appwire/protocol';
import { SHELL } from '#hub/history/session-files';
import { currentSettings, keepSettings } from '#hub/host/last-good';
import { codexHome, removeCodexCopies, setUpCodex } from '#hub/keys/codex';
import { KeyMasks } from '#hub/keys/masks';
import { PROVIDERS } from '#hub/keys/providers';
import { KeyStore } from '#hub/keys/store';
import { actionUnavailable } from '#hub/refusals';
import { settingAt } from './agent-settings.ts';
import { agentBehind, WELL_KNOWN } from './well-known.ts';

/** The harness name with which Evener's clients ask for the hub's default. */
const HUBS_CHOICE = 'evener';
const NAME = /^[\w.-]{1,64}$/;
const DAY_SECONDS = 24 * 3600;
const WEEK_SECONDS = 7 * DAY_SECONDS;
const PROVIDER_IDS = PROVIDERS.map(({ id }) => id);

const Word = Type.String({ pattern: '^[^\\u0000]*$' });
const SETTINGS = {
  command: [Type.Array(Word, { minItems: 1 }), 'a list of strings, such as ["my-agent", "--acp"]'],
  env: [Type.Record(Type.String(), Word), 'a table of strings'],
  providers: [Type.Array(Type.Enum(PROVIDER_IDS)), `a list of any of ${PROVIDER_IDS.join(', ')}`],
  auth_method: [Type.String(), 'a string'],
  auto_approve: [Type.Boolean(), 'true or false'],
  approval_timeout_seconds: [
    Type.Integer({ minimum: 1, maximum: WEEK_SECONDS }),
    `a whole number from 1 to ${WEEK_SECONDS}`,
  ],
} as const;

type Settings = { [Key in keyof typeof SETTINGS]?: Type.Static<(typeof SETTINGS)[Key][0]> };

/** All that it takes to start an agent. */
export interface AgentLaunch {
  name: string;
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  authMethod?: string;
  /** The mode in which it asks for permission, unless the host has chosen another. */
  mode?: string;
  autoApprove: boolean;
  approvalTimeoutSeconds: number;
  masks: KeyMasks;
  /** False once a pushed key that it gets has been added, replaced or cleared. */
  hasCurrentKeys(): boolean;
  /** Deletes the agent's saved copies of keys that were replaced or cleared while it ran. */
  removeOldKeys(): void;
}

/** The harnesses of this host. Each call reads hub.toml and the keys, so neither needs a restart. */
export class Catalog {
  readonly keys: KeyStore;
  readonly masks: KeyMasks;
  /** What `review` last found: the settings as JSON, or the warning. */
  #reviewed: string | undefined;

  constructor(
    private readonly configPath: string,
    private readonly stateRoot: string,
  ) {
    this.keys = new KeyStore(stateRoot);
    this.masks = new KeyMasks(this.keys);
  }

  /** Saves a copy of valid settings, or logs and returns a warning. Only the hub's process may call this. */
  review(): string | undefined {
    let warning: string | undefined;
    try {
      const { table, mistake } = this.#current();
      if (mistake)
        warning = `${mistake}. The hub keeps its last good settings until that is corrected.`;
      const found = warning ?? JSON.stringify(table);
      if (found === this.#reviewed) return warning;
      this.#reviewed = found;
      if (warning) console.error(warning);
      else keepSettings(this.configPath, this.stateRoot, table);
    } catch {
      // With no saved copy, each call that needs the settings fails with this error.
    }
    return warning;
  }

  /** The default comes first. */
  list(): { id: string; label: string }[] {
    const { tables, defaultName } = this.#read();
    const installed = [...WELL_KNOWN].filter(([, { command }]) => findProgram(command[0]));
    const names = new Set([SHELL, ...tables.keys(), ...installed.map(([name]) => name)]);
    return [...names]
      .sort((a, b) => Number(b === defaultName) - Number(a === defaultName))
      .map((id) => ({ id, label: WELL_KNOWN.get(id)?.label ?? id }));
  }

  /** The name of the harness that a request means. */
  choose(requested: string | undefined): string {
    const name = !requested || requested === HUBS_CHOICE ? this.#read().defaultName : requested;
    if (name === SHELL || WELL_KNOWN.has(name) || this.#read().tables.has(name)) return name;
    const known = this.list().map(({ id }) => id);
    const { mistake } = this.#current();
    if (mistake) {
      throw actionUnavailable(
        `${mistake}. The last good settings have no harness ${JSON.stringify(name)}`,
      );
    }
    throw actionUnavailable(
      `this hub has no harness ${JSON.stringify(name)}; use one of ${known.join(', ')}, ` +
        `or define it in ${this.configPath}`,
    );
  }

  launchOf(name: string, cwd = homedir()): AgentLaunch {
    const wellKnown = WELL_KNOWN.get(name);
    const settings = this.#settingsOf(this.choose(name));
    const [word, ...args] = settings.command ?? wellKnown?.command ?? [];
    if (word === undefined) throw this.#badSetting(`harnesses.${name} needs a command`);
    const agent = agentBehind(name, [word, ...args]);
    const ids = settings.providers ?? (agent?.provider ? [agent.provider] : PROVIDER_IDS);
    const given = PROVIDERS.filter(
      ({ id, envVar }) => ids.includes(id) && settings.env?.[envVar] === undefined,
    );
    const keysNow = (): Record<string, string> => this.keys.environment(given);
    const keys = keysNow();
    const env = { ...environmentFor(ids), ...keys, ...settings.env };
    const program = findProgram(word, env.PATH);
    if (program === undefined) {
      const where = word.includes('/') ? 'an executable file' : `on the hub's PATH (${env.PATH})`;
      const install = settings.command ? '' : ` with \`npm install -g ${wellKnown?.npmPackage}\``;
      throw actionUnavailable(
        `${name} cannot start: ${word} is not ${where}. Install it on the host${install}, ` +
          `or give its full path as the command of [harnesses.${name}] in ${this.configPath}.`,
      );
    }
    const asking = agent?.asking({ args, env, cwd });
    const authMethod = settings.auth_method ?? agent?.authMethod;
    const usesPushedKey = 'OPENAI_API_KEY' in keys && authMethod === agent?.authMethod;
    const codex =
      agent === WELL_KNOWN.get('codex')
        ? setUpCodex({ program, args, env, usesPushedKey }, this.stateRoot)
        : undefined;
    return {
      name,
      program,
      args,
      env: { ...env, ...asking?.env, ...codex?.env },
      authMethod: codex?.maySignIn === false ? undefined : authMethod,
      mode: asking?.mode,
      autoApprove: settings.auto_approve ?? false,
      approvalTimeoutSeconds: settings.approval_timeout_seconds ?? DAY_SECONDS,
      masks: this.masks,
      hasCurrentKeys() {
        try {
          return isDeepStrictEqual(keys, keysNow());
        } catch {
          // The next launch reports the damaged file.
          return false;
        }
      },
      removeOldKeys() {
        if (!codex) return;
        const current = Object.values(keysNow());
        const old = Object.values(keys).filter((key) => !current.includes(key));
        removeCodexCopies(codexHome(env), old);
      },
    };
  }

  /** Deletes any copies of a key that harnesses have saved. */
  removeCopiesOf(key: string): void {
    let tables: unknown[] = [];
    try {
      tables = [...this.#read().tables.values()];
    } catch {
      // A mistake in hub.toml must not hold up a revoke.
    }
    const homes = [{}, ...tables].flatMap((table) => {
      const own = settingAt(table, 'env') ?? {};
      return Check(SETTINGS.env[0], own) ? codexHome({ ...process.env, ...own }) : [];
    });
    for (const home of new Set(homes)) removeCodexCopies(home, [key]);
  }

  /** A mistake in one table does not affect the other harnesses. */
  #settingsOf(name: string): Settings {
    const table = this.#read().tables.get(name) ?? {};
    if (!isObject(table)) throw this.#badSetting(`harnesses.${name} must be a table`);
    for (const [key, value] of Object.entries(table)) {
      const place = `harnesses.${name}.${key}`;
      if (!Object.hasOwn(SETTINGS, key)) {
        throw this.#badSetting(`${place} is none of ${Object.keys(SETTINGS).join(', ')}`);
      }
      const [schema, expected] = SETTINGS[key as keyof Settings];
      if (!Check(schema, value)) throw this.#badSetting(`${place} must be ${expected}`);
    }
    return table;
  }

  #current(): ReturnType<typeof currentSettings> {
    try {
      return currentSettings(this.configPath, this.stateRoot, (table) => this.#read(table));
    } catch (error) {
      throw actionUnavailable((error as Error).message);
    }
  }

  #read(table: JsonObject = this.#current().table): {
    tables: Map<string, unknown>;
    defaultName: string;
  } {
    const { harnesses = {}, default_harness: defaultName = SHELL } = table;
    if (!isObject(harnesses)) throw this.#badSetting('harnesses must hold [harnesses.NAME] tables');
    if (typeof defaultName !== 'string') throw this.#badSetting('default_harness must be a string');
    for (const name of Object.keys(harnesses)) {
      if (NAME.test(name) && name !== SHELL && name !== HUBS_CHOICE) continue;
      const rule = `up to 64 letters, digits, ".", "_" and "-", except ${SHELL} and ${HUBS_CHOICE}`;
      throw this.#badSetting(`${JSON.stringify(name)} cannot name a harness; use ${rule}`);
    }
    return { tables: new Map(Object.entries(harnesses)), defaultName };
  }

  #badSetting(problem: string): Error {
    return actionUnavailable(`config file ${this.configPath}: ${problem}`);
  }
}

/** The hub's environment, with the API keys of only these providers. */
function environmentFor(ids: string[]): NodeJS.ProcessEnv {
  const others = PROVIDERS.filter(({ id }) => !ids.includes(id)).map(({ envVar }) => envVar);
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !others.includes(name)));
}

/** Relative PATH entries are skipped, so that a session's directory cannot supply the program. */
function findProgram(word: string, searchPath = process.env.PATH ?? ''): string | undefined {
  const candidates = word.includes('/')
    ? [word.startsWith('~/') ? join(homedir(), word.slice(2)) : word]
    : searchPath.split(delimiter).map((directory) => join(directory, word));
  return candidates.find((path) => isAbsolute(path) && isExecutableFile(path));
}

function isExecutableFile(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

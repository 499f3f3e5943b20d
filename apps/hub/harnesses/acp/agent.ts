import { existsSync } from 'node:fs';
import * as acp from '@agentclientprotocol/sdk';
import type { AgentLaunch } from '#hub/harnesses/catalog';
import { knownNameOf, WELL_KNOWN } from '#hub/harnesses/well-known';
import { clip } from '#hub/history/text';
import { BUILD_VERSION } from '#hub/host/build';
import { describeFailure } from '#hub/host/full-disk';
import { type Abilities, abilitiesIn, contextIdIn, modeIn, type ModelChoice } from './answers.ts';
import { AUTH_REQUIRED, shouldRestart, isForbidden, needsLogin, soundsLikeLogin } from './login.ts';
import { OpenCodeServer } from './opencode-server.ts';
import { AgentProcess } from './process.ts';
import { LimitExceeded, wireTo } from './wire.ts';
import { QWEN_END, QWEN_START, qwenEndIn, type WorkMark } from './work-marks.ts';

const METHOD_NOT_FOUND = -32601;
const START_SECONDS = 60;
const SET_MODEL_SECONDS = 10;
const MAX_REFUSAL_BYTES = 2000;

export interface AgentListener {
  /** If this throws, the agent is stopped. */
  onUpdate(notification: acp.SessionNotification): void;
  onMark?(mark: WorkMark): void;
  onClose?(): void;
  onPermission(
    request: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionOutcome>;
}

export interface OpenedContext {
  contextId: string;
  abilities: Abilities;
  /** The agent's response to the request that opened the conversation. */
  answer: unknown;
}

/** One run of an agent's program. Every failure is an error that a user can act on. */
export class Agent {
  readonly server: OpenCodeServer | undefined;
  readonly #process: AgentProcess;
  readonly #connection: acp.ClientConnection;
  /** Set if the hub stopped the agent, to the reason why. */
  #stoppedFor: string | undefined;
  #knownAs: string | undefined;
  #canRestore = false;
  #mayHaveStaleLogin = false;

  constructor(
    readonly launch: AgentLaunch,
    private readonly cwd: string,
    listener: AgentListener,
  ) {
    if (!existsSync(cwd)) throw new Error(`${cwd} no longer exists. Create it and try again.`);
    this.#knownAs = knownNameOf(launch);
    this.server = this.#knownAs === 'opencode' ? OpenCodeServer.for(launch) : undefined;
    this.#process = new AgentProcess(this.server?.launch ?? launch, cwd);
    // Files and terminals are not offered, so the SDK refuses those requests.
    this.#connection = acp
      .client()
      .onNotification('session/update', ({ params }) => {
        try {
          listener.onUpdate(params);
        } catch (error) {
          void this.stop(`was stopped: ${describeFailure(error)}`);
        }
      })
      .onRequest('session/request_permission', async ({ params, signal }) => ({
        outcome: await listener.onPermission(params, signal),
      }))
      .onRequest(QWEN_START, asItIs, () => {
        listener.onMark?.('began');
        return { accepted: true };
      })
      .onNotification(QWEN_START, asItIs, () => listener.onMark?.('began'))
      .onNotification(QWEN_END, asItIs, ({ params }) => listener.onMark?.(qwenEndIn(params)))
      .connect(wireTo(this.#process));
    void this.#connection.closed.then(() => {
      listener.onClose?.();
      return this.#process.stop();
    });
    this.#process.ended
      .then(() => launch.removeOldKeys())
      .catch((error: Error) => console.error(`cannot delete a copy of a key: ${error.message}`));
  }

  /** Which well-known agent it is, if any. */
  get knownAs(): string | undefined {
    return this.#knownAs;
  }

  get isOpen(): boolean {
    return !this.#connection.signal.aborted;
  }

  get hasCrashed(): boolean {
    return !this.isOpen && this.#stoppedFor === undefined;
  }

  /** Whether its login may have expired. Agents read a login only at start-up, so a renewed one needs a restart. */
  get mayHaveStaleLogin(): boolean {
    return this.#mayHaveStaleLogin;
  }

  noteFailure(words: string): void {
    this.#mayHaveStaleLogin = shouldRestart(words, this.#canRestore);
  }

  /** Asks for a restart in case the login is stale, but only if the agent can restore its conversation. */
  restartIfHarmless(): void {
    this.#mayHaveStaleLogin ||= this.#canRestore;
  }

  /** The part of an error message that follows the agent's name. */
  loginProblem(reason: string): string {
    const provider = WELL_KNOWN.get(this.launch.name)?.provider ?? 'PROVIDER';
    return (
      `needs a login: ${reason}. Give the host a key with ` +
      `\`drover credential set ${provider}\` and \`drover credential push\`, ` +
      "or sign in with the agent's own command there."
    );
  }

  /** An error that says why the connection to the agent closed. */
  explainEnd(): Promise<Error> {
    return this.#explain(this.#connection.signal.reason, 'ended', 'The next turn starts it again.');
  }

  /** Resolves once all of its processes have gone. `why` follows the agent's name in an error. */
  async stop(why = 'was stopped'): Promise<void> {
    if (this.isOpen) this.#stoppedFor = why;
    this.#connection.close();
    await this.#process.stop();
  }

  /** Resumes the conversation `earlier` if the agent can, and otherwise begins a new one. */
  async open(earlier?: string, onRestoring?: (method: string) => void): Promise<OpenedContext> {
    const deadline = setTimeout(() => {
      void this.stop(`was not ready within ${START_SECONDS} s. ${this.#tryIt}`);
    }, START_SECONDS * 1000);
    let [what, next] = ['could not start', this.#tryIt];
    try {
      const abilities = await this.#greet();
      this.#canRestore = abilities.restoreMethod !== undefined;
      const context = await this.#openContext(abilities, earlier, onRestoring);
      what = `was stopped, because it did not take the mode "${this.launch.mode}", in which it asks for permission`;
      next = 'Update the agent, or choose a mode in its own settings on the host.';
      await this.#setMode(context);
      return context;
    } catch (error) {
      const failure = await this.#explain(error, what, next);
      await this.stop();
      throw failure;
    } finally {
      clearTimeout(deadline);
    }
  }

  async prompt(sessionId: string, prompt: acp.ContentBlock[]): Promise<unknown> {
    try {
      return await this.#request('session/prompt', { sessionId, prompt });
    } catch (error) {
      const retry = isForbidden(this.#wordsOf(error))
        ? 'Check that its key or login allows this, and send the prompt again.'
        : 'Send the prompt again.';
      const next = this.isOpen ? retry : 'The next turn starts it again.';
      const failure = await this.#explain(error, 'failed', next);
      if (error instanceof acp.RequestError) this.noteFailure(this.#wordsOf(error));
      // Stopped so that the next turn starts a new process, which picks up any new login.
      if (needsLogin(error)) await this.stop();
      throw failure;
    }
  }

  cancel(sessionId: string): void {
    this.#connection.agent.notify('session/cancel', { sessionId }).catch(() => {});
  }

  /** Calls an agent-specific method that is not part of ACP. */
  query(method: string, params: object, cancellationSignal: AbortSignal): Promise<unknown> {
    return this.#request(method, params, { cancellationSignal, stopWaitingOnCancel: true });
  }

  async setModel(sessionId: string, { optionId }: ModelChoice, model: string): Promise<void> {
    const cancellationSignal = AbortSignal.timeout(SET_MODEL_SECONDS * 1000);
    const [method, choice] = optionId
      ? ['session/set_config_option', { configId: optionId, value: model }]
      : ['session/set_model', { modelId: model }];
    try {
      const options = { cancellationSignal, stopWaitingOnCancel: true };
      await this.#request(method, { sessionId, ...choice }, options);
    } catch (error) {
      throw await this.#explain(error, `did not change to ${model}`, 'Try again, or try another.');
    }
  }

  get #tryIt(): string {
    const command = [this.launch.program, ...this.launch.args.slice(0, 1)].join(' ');
    return `Check on the host that ${clip(command, 300)} runs, and that it speaks ACP.`;
  }

  async #request(
    method: string,
    params: object,
    options?: acp.SendRequestOptions,
  ): Promise<unknown> {
    const answer: unknown = await this.#connection.agent.request(method, params, options);
    return this.launch.masks.current.json(answer);
  }

  async #greet(): Promise<Abilities> {
    const abilities = abilitiesIn(
      await this.#request('initialize', {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: { fs: { readTextFile: false, writeTextFile: false }, terminal: false },
        clientInfo: { name: 'drover', version: BUILD_VERSION },
      }),
    );
    this.#knownAs = knownNameOf(this.launch, abilities.ownName);
    if (abilities.protocolVersion === acp.PROTOCOL_VERSION) return abilities;
    throw new Error(`it does not speak version ${acp.PROTOCOL_VERSION} of the protocol`);
  }

  async #openContext(
    abilities: Abilities,
    earlier?: string,
    onRestoring?: (method: string) => void,
  ): Promise<OpenedContext> {
    const place = { cwd: this.cwd, mcpServers: [] };
    if (earlier !== undefined && abilities.restoreMethod) {
      onRestoring?.(abilities.restoreMethod);
      try {
        const params = { ...place, sessionId: earlier };
        const answer = await this.#signedIn(abilities.restoreMethod, params);
        return { contextId: earlier, abilities, answer };
      } catch (error) {
        if (!this.isOpen || needsLogin(error)) throw error;
      }
    }
    const answer = await this.#signedIn('session/new', place);
    const contextId = contextIdIn(answer);
    if (contextId === undefined) throw new Error('its new session has no usable id');
    return { contextId, abilities, answer };
  }

  /** Most agents forget their mode when they resume, so it is set each time. */
  async #setMode({ contextId: sessionId, answer }: OpenedContext): Promise<void> {
    const { mode } = this.launch;
    if (mode === undefined) return;
    const current = modeIn(answer);
    const [method, choice] = current?.optionId
      ? ['session/set_config_option', { configId: current.optionId, value: mode }]
      : ['session/set_mode', { modeId: mode }];
    try {
      await this.#request(method, { sessionId, ...choice });
    } catch (error) {
      const hasNoModes = !current && (error as acp.RequestError).code === METHOD_NOT_FOUND;
      if (!this.isOpen || !(hasNoModes || current?.mode === mode)) throw error;
    }
  }

  async #signedIn(method: string, params: object): Promise<unknown> {
    const { authMethod: methodId } = this.launch;
    try {
      return await this.#request(method, params);
    } catch (refusal) {
      if (!needsLogin(refusal) || methodId === undefined) throw refusal;
      await this.#request('authenticate', { methodId }).catch((error: Error) => {
        throw new acp.RequestError(AUTH_REQUIRED, error.message);
      });
      return this.#request(method, params);
    }
  }

  async #explain(error: unknown, what: string, next: string): Promise<Error> {
    const { name } = this.launch;
    let problem = `${what}: ${this.#describe(error)}. ${next}`;
    if (!this.isOpen) {
      const how = await this.#process.ended;
      problem =
        this.#stoppedFor ?? `${error instanceof LimitExceeded ? error.message : how}. ${next}`;
    } else if (needsLogin(error) || soundsLikeLogin(this.#wordsOf(error))) {
      problem = this.loginProblem(this.#describe(error));
    }
    return this.#process.explain(`${name} ${problem}`);
  }

  /** Gemini CLI gives the provider's HTTP status as the code. */
  #wordsOf(error: unknown): string {
    return error instanceof acp.RequestError ? `${error.code} ${this.#describe(error)}` : '';
  }

  /** Agents often say only "Internal error", and leave the cause in the data. */
  #describe(error: unknown): string {
    const { message, data } = error as acp.RequestError;
    const details = data === undefined || data === null ? '' : ` ${JSON.stringify(data)}`;
    return clip(this.#process.redact(message.replace(/\.$/, '') + details), MAX_REFUSAL_BYTES);
  }
}

function asItIs(params: unknown): unknown {
  return params;
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type * as acp from '@agentclientprotocol/sdk';
import type { ThreadItem } from '#appwire/threads';
import type { Catalog } from '#hub/harnesses/catalog';
import type { Harness, NoticeKind, TurnEnding, TurnReport, TurnWork } from '#hub/harnesses/harness';
import { imagesPath, type TurnInput } from '#hub/history/images';
import type { SessionRecord } from '#hub/history/session-files';
import { describeFailure } from '#hub/host/full-disk';
import { invalidParams } from '#hub/refusals';
import { Agent } from './agent.ts';
import { type ModelChoice, modelChoiceIn, stopReasonIn } from './answers.ts';
import { EndingWatch } from './ending-watch.ts';
import type { AgentMemory } from './memory.ts';
import { CANCELLED, decide, outcomeOf } from './permissions.ts';
import { Replay } from './replay.ts';
import { Turns } from './turns.ts';
import { UsageMeter } from './usage-meter.ts';

const CANCEL_GRACE_MS = 5000;
const KEY_CHECK_MS = 1000;

/** What an agent's harness needs of its session. */
export interface AgentSession {
  directory: string;
  record: SessionRecord;
  catalog: Catalog;
  memory: AgentMemory;
  instanceId(): string;
  /** Whether any turn has ended since the session was created or last cleared. */
  hasHistory(): boolean;
  history(): ThreadItem[];
  /** Starts a turn that has no prompt and calls `work` at once, unless a turn is running. */
  beginTurn(work: TurnWork): void;
  /** Adds a notice to the running turn, or else to the end of the last one. */
  notice(kind: NoticeKind, text: string): void;
}

interface Run {
  agent: Agent;
  /** Resolves with the agent's id for the conversation. */
  ready: Promise<string>;
  contextId?: string;
  choice?: ModelChoice;
  turns: Turns;
  meter: UsageMeter;
  /** Watches the newest turn. */
  watch?: EndingWatch;
}

/** Each turn is a prompt to an Agent Client Protocol agent, which is started when needed. */
export class AgentHarness implements Harness {
  readonly #name: string;
  readonly #memory: AgentMemory;
  #run: Run | undefined;
  #isInTurn = false;
  /** Resolves once the previous agent process has exited. Codex lets only one process open a conversation. */
  #stopped: Promise<unknown> = Promise.resolve();

  constructor(private readonly session: AgentSession) {
    this.#name = session.record.harness;
    this.#memory = session.memory;
    setInterval(() => this.#stopIfKeysChanged(), KEY_CHECK_MS).unref();
  }

  async prepare(): Promise<void> {
    await this.#stopped;
    await this.#ensureRun().ready;
  }

  async runTurn(
    input: TurnInput,
    report: TurnReport,
    interrupted: AbortSignal,
  ): Promise<TurnEnding> {
    this.#stopIfKeysChanged();
    if (this.#run?.agent.mayHaveStaleLogin) void this.close();
    this.#isInTurn = true;
    try {
      await this.#stopped;
      return interrupted.aborted ? 'interrupted' : await this.#prompt(input, report, interrupted);
    } finally {
      this.#isInTurn = false;
    }
  }

  async #prompt(
    input: TurnInput,
    report: TurnReport,
    interrupted: AbortSignal,
  ): Promise<TurnEnding> {
    const run = this.#ensureRun();
    return this.#interruptibly(run, interrupted, async () => {
      const contextId = await run.ready;
      await run.meter.prepare(contextId);
      if (interrupted.aborted) return 'interrupted';
      const blocks = this.#blocksOf(input);
      this.#memory.amendConversation({ contextId });
      const watch = (run.watch = new EndingWatch(run.agent));
      const answer = await run.meter.follow(report, () =>
        run.turns.ofPrompt({ report, interrupted, prompt: input.text }, () =>
          run.meter.measure(contextId, interrupted, () => run.agent.prompt(contextId, blocks)),
        ),
      );
      return watch.conclude(stopReasonIn(answer), report, interrupted);
    });
  }

  #beginAgentsTurn(run: Run, work: TurnWork): void {
    if (run !== this.#run) return;
    this.session.beginTurn((report, interrupted) =>
      this.#interruptibly(run, interrupted, async () => {
        const watch = (run.watch = new EndingWatch(run.agent));
        const ending = await run.meter.follow(report, () => work(report, interrupted));
        if (run === this.#run && !run.agent.isOpen) throw await run.agent.explainEnd();
        if (ending === 'completed' && !interrupted.aborted) watch.throwIfFailed();
        return ending;
      }),
    );
  }

  giveWay(): void {
    this.#run?.turns.end();
  }

  async #interruptibly(
    run: Run,
    interrupted: AbortSignal,
    work: () => Promise<TurnEnding>,
  ): Promise<TurnEnding> {
    let patience: NodeJS.Timeout | undefined;
    const cancel = (): void => {
      if (!run.turns.current || run.contextId === undefined) return void run.agent.stop();
      run.agent.cancel(run.contextId);
      const why = `went on for ${CANCEL_GRACE_MS / 1000} s after the interrupt, and was stopped.`;
      patience = setTimeout(() => void run.agent.stop(why), CANCEL_GRACE_MS);
    };
    interrupted.addEventListener('abort', cancel);
    try {
      return await work();
    } finally {
      interrupted.removeEventListener('abort', cancel);
      clearTimeout(patience);
    }
  }

  /** If the agent is not running, the model is set when it next starts. */
  async setModel(model: string): Promise<void> {
    const { models = [] } = this.#memory.state;
    if (!models.some(({ id }) => id === model)) {
      const problem = `${this.#name} has no model ${JSON.stringify(model)}`;
      const some = models.slice(0, 20).map(({ id }) => id);
      const next = some.length > 0 ? `it has ${some.join(', ')}` : 'it offers no choice';
      throw invalidParams(`${problem}; ${next}${some.length < models.length ? ' and more' : ''}`);
    }
    const run = this.#run;
    const isChange = model !== this.#memory.state.model;
    if (run?.agent.isOpen && run.contextId !== undefined && run.choice) {
      await run.agent.setModel(run.contextId, run.choice, model);
    }
    this.#memory.amend({ model, chosenModel: model });
    if (isChange) this.session.notice('model_switch', `The model is now ${model}.`);
  }

  forget(): void {
    void this.#stop();
    this.#memory.forget(this.session.instanceId());
  }

  close(): Promise<void> {
    this.#run?.turns.end();
    return this.#stop();
  }

  async #stop(): Promise<void> {
    const run = this.#run;
    this.#run = undefined;
    if (run) this.#stopped = run.agent.stop();
    await this.#stopped;
  }

  /** An agent reads its keys as it starts. The next turn starts it again, with its context. */
  #stopIfKeysChanged(): void {
    if (this.#isInTurn || this.#run?.contextId === undefined || this.#run.turns.current) return;
    if (!this.#run.agent.launch.hasCurrentKeys()) void this.close();
  }

  #ensureRun(): Run {
    if (this.#run?.agent.isOpen) return this.#run;
    const { catalog, record } = this.session;
    const agent = new Agent(catalog.launchOf(this.#name, record.cwd), record.cwd, {
      onUpdate: (notification) => this.#onUpdate(run, notification),
      onPermission: (request, withdrawn) => this.#onPermission(run, request, withdrawn),
      onMark: (mark) => turns.mark(mark),
      onClose: () => turns.end(),
    });
    const turns = new Turns({
      masks: catalog.masks,
      beginTurn: (work) => this.#beginAgentsTurn(run, work),
    });
    const meter = new UsageMeter(agent, this.#memory);
    const run: Run = { agent, turns, meter, ready: Promise.resolve().then(() => this.#start(run)) };
    return (this.#run = run);
  }

  async #start(run: Run): Promise<string> {
    const earlier = this.#memory.state.conversation?.contextId;
    let wasRestoring = false;
    try {
      const { contextId, abilities, answer } = await run.agent.open(earlier, (method) => {
        wasRestoring = true;
        if (method === 'session/load') run.turns.replay = new Replay(this.session.history());
      });
      if (contextId === earlier) await run.turns.replay?.wait();
      else run.turns.replay = undefined;
      run.choice = modelChoiceIn(answer);
      const { models, model } = run.choice ?? {};
      this.#memory.amend({ takesImages: abilities.takesImages, models, model });
      if (contextId !== earlier) this.#noteNewContext();
      await this.#restoreModel(run, contextId);
      return (run.contextId = contextId);
    } catch (error) {
      // A conversation that crashes the agent as it loads would make the session useless.
      if (wasRestoring && run.agent.hasCrashed)
        this.#memory.amendConversation({ contextId: undefined });
      await run.agent.stop();
      throw error;
    }
  }

  #noteNewContext(): void {
    if (!this.session.hasHistory()) return;
    this.#memory.amend({ conversation: { cost: this.#memory.state.conversation?.cost } });
    const text = `${this.#name} has a new context: it remembers nothing of the earlier turns.`;
    this.session.notice('warning', text);
  }

  async #restoreModel({ agent, choice }: Run, contextId: string): Promise<void> {
    const { chosenModel } = this.#memory.state;
    if (!choice || chosenModel === undefined || chosenModel === choice.model) return;
    try {
      await agent.setModel(contextId, choice, chosenModel);
      this.#memory.amend({ model: chosenModel });
    } catch (error) {
      if (!agent.isOpen) throw error;
      this.session.notice(
        'warning',
        `${this.#name} refused ${chosenModel} and uses ${choice.model}.`,
      );
    }
  }

  #blocksOf({ text, images = [] }: TurnInput): acp.ContentBlock[] {
    if (images.length > 0 && !this.#memory.state.takesImages) {
      throw new Error(`${this.#name} takes no images. Send the text alone.`);
    }
    const folder = imagesPath(this.session.directory);
    const pictures = images.map(({ sha, mediaType: mimeType }): acp.ContentBlock => {
      return { type: 'image', mimeType, data: readFileSync(join(folder, sha), 'base64') };
    });
    return text.trim() === '' ? pictures : [{ type: 'text', text }, ...pictures];
  }

  #onUpdate(run: Run, { sessionId, update }: acp.SessionNotification): void {
    if (run.contextId !== undefined && sessionId !== run.contextId) return;
    run.turns.take(update);
    if (run.meter.needsTurnFor(update)) run.turns.ensureIfWorking();
    run.watch?.observe(update);
    run.meter.observe(update);
    this.#remember(run, update);
    run.turns.takeMarkIn(update);
  }

  #remember(run: Run, update: acp.SessionUpdate): void {
    const masker = this.session.catalog.masks.current;
    switch (update.sessionUpdate) {
      case 'plan':
        return this.#memory.setPlan(masker.json(update.entries));
      case 'available_commands_update':
        return this.#memory.setCommands(masker.json(update.availableCommands));
      case 'usage_update': {
        const cost = this.#memory.setUsage(update);
        const turn = cost?.amount ? run.turns.ensureIfWorking() : run.turns.current;
        return turn?.report.spend({ cost });
      }
      case 'config_option_update': {
        const choice = modelChoiceIn(masker.json(update));
        if (!choice) return;
        run.choice = choice;
        return this.#memory.amend({ models: choice.models, model: choice.model });
      }
      default:
    }
  }

  async #onPermission(
    { agent, turns, contextId, watch }: Run,
    request: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionOutcome> {
    const policy = { ...agent.launch, nonInteractive: this.session.record.nonInteractive ?? false };
    try {
      const turn = contextId === undefined ? undefined : turns.ensure();
      if (!turn || turn.interrupted.aborted) return CANCELLED;
      const verdict = await turns.whileAsking(turn, () =>
        decide(turns.tools.questionIn(request), policy, turn.report, withdrawn),
      );
      if (verdict === 'denied') watch?.noteDenial();
      return outcomeOf(verdict, request.options);
    } catch (error) {
      void agent.stop(`was stopped: ${describeFailure(error)}`);
      return CANCELLED;
    }
  }
}

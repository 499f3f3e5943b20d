import { rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename } from 'node:path';
import { NoReply } from '#appwire/errors';
import type { LastTurn } from '#appwire/last-turn';
import type { Escalation, Snapshot, ThreadStatusType } from '#appwire/threads';
import { type AgentState, readAgentState } from '#hub/history/agent-state';
import { storeImages } from '#hub/history/images';
import { LastTurnCache } from '#hub/history/last-turn';
import { checkInstance, type IncomingMutation } from '#hub/history/mutation';
import { type Changes, changesSince, type PageQuery, readPage } from '#hub/history/pages';
import type { SavedTranscripts } from '#hub/history/saved';
import * as files from '#hub/history/session-files';
import type { Transcript } from '#hub/history/transcript';
import { writeStateFile } from '#hub/host/files';
import { actionUnavailable, invalidParams, mutationConflict, notFound } from '#hub/refusals';
import { denyOnly, notPending } from '#hub/runner/approvals';
import {
  CAPABILITIES,
  type HistoryView,
  type MutationOutcome,
  type SessionCalls,
  type SessionEvent,
} from '#hub/runner/protocol';
import { announceApprovals, announceChanges, announceStatus } from './announcements.ts';
import { Audience, type Subscriber } from './audience.ts';
import { checkIdentity, type DaemonIdentity, identityIn, killProcess } from './daemon.ts';
import { launchSession, type LaunchSettings } from './launch.ts';
import { SessionLink } from './link.ts';
import { type HubThread, type SessionFacts, threadOf } from './thread-view.ts';

/** Longer than an agent is given to start and to set its model. */
const PREPARE_TIMEOUT_MS = 90_000;

export interface SessionView {
  isLive: boolean;
  history?: HistoryView & { changes?: Changes };
}

/** A session as the hub sees it, whether or not it has a running process. */
export class HostedSession {
  /** The id in its ref, which a clear does not change. */
  readonly id: string;
  readonly audience: Audience;
  #record: files.SessionRecord;
  #summary: files.SessionSummary;
  #link: SessionLink | undefined;
  /** What subscribers were last told. */
  #announced: HubThread | undefined;
  readonly #lastTurns = new LastTurnCache();
  #isLaunching = false;
  /** Its link has broken, and whether its process lives is not yet known. */
  #isInDoubt = false;
  #isDeleted = false;
  #forceStoppedAt = -Infinity;
  #queue: Promise<unknown> = Promise.resolve();

  /** `admitLaunch` throws if the hub has no room for another process. */
  constructor(
    readonly directory: string,
    record: files.SessionRecord,
    private readonly saved: SavedTranscripts,
    private readonly admitLaunch: () => LaunchSettings,
  ) {
    this.id = basename(directory);
    this.#record = record;
    this.#summary = files.readSummary(directory);
    this.audience = new Audience(this.id, this.instanceId);
  }

  get record(): Readonly<files.SessionRecord> {
    return this.#record;
  }

  get instanceId(): string {
    return this.#summary.instanceId ?? this.id;
  }

  get link(): SessionLink | undefined {
    return this.#link;
  }

  get hasProcess(): boolean {
    return this.#link !== undefined || this.#isLaunching;
  }

  get status(): ThreadStatusType {
    if (!this.#link) return 'notLoaded';
    if (this.#link.isOutdated) return 'restartRequired';
    return this.#link.state?.status ?? 'systemError';
  }

  get thread(): HubThread {
    const capabilities = this.#link ? this.#link.state?.capabilities : CAPABILITIES;
    return threadOf({ ...this.#facts, lastTurn: this.#lastTurn, capabilities });
  }

  get #lastTurn(): LastTurn | undefined {
    if (this.status === 'active')
      return { id: this.#link?.state?.activeTurnId, outcome: 'running' };
    const path = files.transcriptPath(this.directory, this.instanceId);
    return this.#lastTurns.get(path, this.record, this.#link !== undefined || this.#isInDoubt);
  }

  get agentState(): AgentState {
    return readAgentState(this.directory, this.instanceId);
  }

  get #facts(): SessionFacts {
    const { id, record, status } = this;
    const { activeTurnId, approvals, failure } = this.#link?.state ?? {};
    return { id, record, summary: this.#summary, status, activeTurnId, approvals, failure };
  }

  /** Connects to the session's process if it has one. */
  async find(): Promise<void> {
    await this.#exclusively(() => this.#connect());
  }

  checkNotBarred(caller: Subscriber): void {
    if (caller.openedAt > this.#forceStoppedAt) return;
    throw actionUnavailable(
      'this session was force stopped after this connection opened; resume it on a new connection',
    );
  }

  /** Starts a process unless there is one. */
  wake(caller: Subscriber, { subscribe = false, isResume = false } = {}): Promise<SessionLink> {
    return this.#exclusively(async () => {
      this.checkNotBarred(caller);
      if (this.#isDeleted) throw notFound('this session was deleted');
      if (this.record.resumeRequired && !isResume) {
        throw actionUnavailable('this session was force stopped; send thread/resume first');
      }
      const running = await this.#connect();
      const link = running ?? (await this.#launch());
      if (this.record.resumeRequired) this.#amend({ resumeRequired: undefined });
      if (subscribe) this.audience.addIfAbsent(caller);
      if (!running) {
        this.#announced = this.thread;
        this.audience.announce('thread/started', { thread: this.#announced });
      }
      return link;
    });
  }

  /** Subscribes the caller, and starts the agent and any turns that were left queued. */
  async resume(caller: Subscriber): Promise<void> {
    const link = await this.wake(caller, { subscribe: true, isResume: true });
    if (this.record.harness !== files.SHELL) {
      await link.call('prepare', {}, { timeoutMs: PREPARE_TIMEOUT_MS });
    }
    if (link.state?.summary.queue?.entries.length) await link.call('runQueue', {});
  }

  /** `atCut` is called after the events that its view includes, and before any later ones. */
  async read(
    query: (PageQuery & { heldSnapshot?: Snapshot }) | undefined,
    atCut: (view: SessionView) => void,
  ): Promise<void> {
    const onAnswer = ({ history }: SessionCalls['read']['result']): void =>
      atCut({ isLive: true, history });
    await this.#againIfProcessEnds(() =>
      this.#liveOrSaved<unknown>(
        (link) => link.call('read', { query }, { onAnswer }),
        async () => {
          if (!query) return atCut({ isLive: false });
          const transcript = await this.loadTranscript();
          const page = readPage(transcript, query);
          const held = query.heldSnapshot;
          const changes = held && changesSince(transcript, held, page, query.excluded);
          const history = { ...page, changes, bootGeneration: 'daemonless', overlay: [] };
          atCut({ isLive: false, history });
        },
      ),
    );
  }

  /** The history as it is on disk, where a turn that is still running looks interrupted. */
  loadTranscript(): Promise<Transcript> {
    return this.saved.load(this.directory);
  }

  /** Wakes the session for a mutation. Of these, only starting a turn subscribes the caller. */
  mutate<Method extends 'startTurn' | 'queue' | 'cancel' | 'setNote' | 'clear' | 'setModel'>(
    caller: Subscriber,
    method: Method,
    params: SessionCalls[Method]['params'],
  ): Promise<SessionCalls[Method]['result']> {
    return this.#againIfProcessEnds(async () => {
      const link = await this.wake(caller, { subscribe: method === 'startTurn' });
      return link.call(method, params);
    });
  }

  /** Stores the images of a turn that is about to be sent. */
  keepImages(images: ReadonlyMap<string, Buffer>): void {
    if (images.size > 0 && !this.#summary.agent?.takesImages) {
      throw invalidParams(`${this.record.harness} takes no images; send the text alone`);
    }
    storeImages(this.directory, images);
  }

  /** A request with nothing left out. */
  readApproval(escalationId: string): Promise<Escalation> {
    return this.#withApproval(escalationId, async (link, request) =>
      request.drover?.isCut
        ? {
            threadId: request.threadId,
            ref: request.ref,
            ...(await link.call('readApproval', { escalationId })),
          }
        : request,
    );
  }

  async answer(escalationId: string, approve: boolean): Promise<void> {
    await this.#withApproval(escalationId, async (link, { drover }) => {
      if (approve && drover?.denyOnlyReason) throw denyOnly(drover.denyOnlyReason);
      return link.call('answer', { escalationId, approve });
    });
  }

  #withApproval<Result>(
    escalationId: string,
    use: (link: SessionLink, request: Escalation) => Promise<Result>,
  ): Promise<Result> {
    return this.#liveOrSaved(
      (link) => {
        const pending = this.thread.evener.pendingEscalations;
        const request = pending?.find((each) => each.escalationId === escalationId);
        return request ? use(link, request) : Promise.reject(notPending());
      },
      () => Promise.reject(notPending()),
    );
  }

  interrupt(mutation: IncomingMutation): Promise<MutationOutcome> {
    return this.#againIfProcessEnds(() =>
      this.#liveOrSaved(
        (link) => link.call('interrupt', { mutation }),
        async () => {
          const transcript = await this.loadTranscript();
          const turn = transcript.turnMutatedBy(mutation);
          if (turn) return { turn, replayed: true };
          checkInstance(mutation, transcript.instanceId);
          throw mutationConflict(mutation.id, 'no turn is running');
        },
      ),
    );
  }

  /** The process answers by ending, so the second attempt finds the session saved. */
  shutdown(): Promise<void> {
    this.#noteAttended();
    return this.#againIfProcessEnds(() =>
      this.#liveOrSaved<void>(
        (link) => link.call('shutdown', {}),
        () => Promise.resolve(this.#dropQueue()),
      ),
    );
  }

  /** Kills the process. Connections that are already open cannot wake the session again. */
  async forceStop(expected: DaemonIdentity | undefined): Promise<void> {
    await this.#exclusively(async () => {
      const link = await this.#connect();
      const identity = link && identityIn(this.directory);
      if (expected) checkIdentity(expected, identity);
      this.#forceStoppedAt = performance.now();
      this.#noteAttended();
      // The kill comes first, so that a full disk cannot prevent it.
      if (link && identity) await killProcess(link, identity);
      this.#dropQueue();
      this.#amend({ resumeRequired: true });
    });
    // Subscribers hear of the end before the caller does.
    await this.#queue;
  }

  /** False means that the session has a process. */
  deleteIfSaved(): Promise<boolean> {
    return this.#exclusively(async () => {
      if (await this.#connect()) return false;
      // The record goes first: without it the directory is not a session, even if the removal stops halfway.
      rmSync(files.recordPath(this.directory), { force: true });
      this.#isDeleted = true;
      await rm(this.directory, { recursive: true, force: true });
      return true;
    });
  }

  rename(name: string): void {
    this.#amend({ name });
    this.audience.announce('evener/thread/name/changed', { name });
  }

  /** A full disk must not prevent a stop. The hub then remembers this only while it runs. */
  #noteAttended(): void {
    if (this.#isDeleted) return;
    this.#record = { ...this.#record, attendedAt: Date.now() };
    try {
      this.#amend({});
    } catch (error) {
      console.error(`cannot save a session's record: ${(error as Error).message}`);
    }
  }

  /** Drops the queue when no process did. If that cannot be saved, the stop reports it. */
  #dropQueue(): void {
    if (this.#isDeleted) return;
    this.#summary = files.readSummary(this.directory);
    const droppedQueueIds = this.#summary.queue?.entries.map(({ id }) => id) ?? [];
    if (droppedQueueIds.length > 0) this.#amend({ droppedQueueIds });
  }

  #amend(change: Partial<files.SessionRecord>): void {
    const record = { ...this.#record, ...change };
    writeStateFile(files.recordPath(this.directory), record);
    this.#record = record;
  }

  /** A process may exit, for example when idle, just as a call is sent. These calls are safe to repeat. */
  async #againIfProcessEnds<Result>(attempt: () => Promise<Result>): Promise<Result> {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof NoReply && error.reason === 'closed') return attempt();
      throw error;
    }
  }

  /** No process is launched while `saved` runs, so it cannot mistake a new turn for a dead one. */
  async #liveOrSaved<Result>(
    live: (link: SessionLink) => Promise<Result>,
    saved: () => Promise<Result>,
  ): Promise<Result> {
    const found = await this.#exclusively(
      async () => (await this.#connect()) ?? { result: await saved() },
    );
    return found instanceof SessionLink ? live(found) : found.result;
  }

  #exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #connect(): Promise<SessionLink | undefined> {
    this.#link ??= await SessionLink.dial(this.directory, {
      onEvent: (event) => this.#onEvent(event),
      onLost: (link) => this.#onLost(link),
    });
    return this.#link;
  }

  async #launch(): Promise<SessionLink> {
    const settings = this.admitLaunch();
    this.#isLaunching = true;
    try {
      return await launchSession(this.directory, settings, () => this.#connect());
    } finally {
      this.#isLaunching = false;
    }
  }

  #onEvent(event: SessionEvent): void {
    if (event.method !== 'state') return this.audience.relay(event);
    const { summary, status, activeTurnId, approvals } = event.params;
    this.#summary = summary;
    this.#lastTurns.forget();
    // The status comes from the event, because a process sends its first one before its link is stored.
    const thread = threadOf({ ...this.#facts, status, activeTurnId, approvals });
    announceChanges(this.audience, this.#announced, thread);
    this.#announced = thread;
  }

  #onLost(link: SessionLink): void {
    if (link !== this.#link) return;
    this.#link = undefined;
    this.#isInDoubt = true;
    void this.#exclusively(async () => {
      // A process drops a hub that has fallen behind, so a lost link need not mean that it ended.
      const isAlive = await this.#connect().catch(() => undefined);
      this.#isInDoubt = false;
      this.#lastTurns.forget();
      if (isAlive || link.state?.activeTurnId) this.audience.announce('evener/thread/resync', {});
      if (isAlive) return;
      const closed = threadOf({ ...this.#facts, status: 'closed' });
      announceApprovals(this.audience, this.#announced, closed);
      this.#announced = undefined;
      announceStatus(this.audience, closed);
      this.audience.announce('thread/closed', {});
      this.audience.clear();
    });
  }
}

import { basename } from 'node:path';
import { NoReply } from '#appwire/errors';
import type { Thread, ThreadStatusType } from '#appwire/threads';
import { type PageQuery, readPage } from '#hub/history/pages';
import * as files from '#hub/history/session-files';
import { type Mutation, Transcript } from '#hub/history/transcript';
import { writeStateFile } from '#hub/host/files';
import { mutationConflict } from '#hub/refusals';
import type { HistoryView, MutationOutcome, SessionEvent } from '#hub/runner/protocol';
import { Audience, type Subscriber } from './audience.ts';
import { launchSession, type LaunchSettings } from './launch.ts';
import { SessionLink } from './link.ts';
import { capabilitiesOf, threadOf } from './thread-view.ts';

export interface SessionView {
  isLive: boolean;
  history?: HistoryView;
}

/** A session as the hub sees it, whether or not a process stands behind it. */
export class HostedSession {
  readonly id: string;
  readonly audience: Audience;
  #summary: files.SessionSummary;
  #link: SessionLink | undefined;
  #isLaunching = false;
  #queue: Promise<unknown> = Promise.resolve();

  /** `admitLaunch` throws if the hub has no room for another process. */
  constructor(
    private readonly directory: string,
    private record: files.SessionRecord,
    private readonly admitLaunch: () => LaunchSettings,
  ) {
    this.id = basename(directory);
    this.audience = new Audience(this.id);
    this.#summary = files.readSummary(directory);
  }

  get hasProcess(): boolean {
    return this.#link !== undefined || this.#isLaunching;
  }

  get status(): ThreadStatusType {
    if (!this.#link) return 'notLoaded';
    if (this.#link.isOutdated) return 'restartRequired';
    return this.#link.state?.status ?? 'systemError';
  }

  get thread(): Thread {
    const { id, record, status } = this;
    const activeTurnId = this.#link?.state?.activeTurnId;
    return threadOf({ id, record, summary: this.#summary, status, activeTurnId });
  }

  /** Connects to the session's process if it has one. */
  async find(): Promise<void> {
    await this.#exclusively(() => this.#connect());
  }

  /** Starts a process unless there is one, and subscribes the caller. */
  resume(caller: Subscriber): Promise<SessionLink> {
    return this.#exclusively(async () => {
      const running = await this.#connect();
      const link = running ?? (await this.#launch());
      this.audience.addImplicitly(caller);
      if (!running) this.audience.announce('thread/started', { thread: this.thread });
      return link;
    });
  }

  /** `atCut` runs after the events that its view reflects, and before all others. */
  async read(query: PageQuery | undefined, atCut: (view: SessionView) => void): Promise<void> {
    await this.#againIfProcessEnds(() =>
      this.#liveOrSaved<unknown>(
        (link) => link.call('read', { query }, ({ history }) => atCut({ isLive: true, history })),
        async () => {
          const page = query && readPage(await this.#loadSaved(), query);
          const history = page && { ...page, bootGeneration: 'daemonless', overlay: [] };
          atCut({ isLive: false, history });
        },
      ),
    );
  }

  startTurn(caller: Subscriber, text: string, mutation: Mutation): Promise<MutationOutcome> {
    return this.#againIfProcessEnds(async () => {
      const link = await this.resume(caller);
      return link.call('startTurn', { text, mutation });
    });
  }

  interrupt(mutation: Mutation): Promise<MutationOutcome> {
    return this.#againIfProcessEnds(() =>
      this.#liveOrSaved(
        (link) => link.call('interrupt', { mutation }),
        async () => {
          const turn = (await this.#loadSaved()).turnMutatedBy(mutation);
          if (!turn) throw mutationConflict(mutation.id, 'no turn is running');
          return { turn, replayed: true };
        },
      ),
    );
  }

  /** The process answers by ending, so the second attempt finds the session saved. */
  shutdown(): Promise<void> {
    return this.#againIfProcessEnds(() =>
      this.#liveOrSaved<void>(
        (link) => link.call('shutdown', {}),
        () => Promise.resolve(),
      ),
    );
  }

  rename(name: string): void {
    const record = { ...this.record, name };
    writeStateFile(files.recordPath(this.directory), record);
    this.record = record;
    this.audience.announce('evener/thread/name/changed', { name });
  }

  /** A process may end, by idling for one, just as a call is sent. These calls are safe to repeat. */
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

  /** Shows an abandoned turn just as the session's next process will record it. */
  async #loadSaved(): Promise<Transcript> {
    const transcript = await Transcript.load(this.directory);
    const abandonment = transcript.abandonment();
    if (abandonment) transcript.apply(abandonment, 0);
    return transcript;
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
    this.#summary = event.params.summary;
    this.#announceStatus(event.params.status, event.params.activeTurnId);
  }

  #onLost(link: SessionLink): void {
    if (link !== this.#link) return;
    this.#link = undefined;
    void this.#exclusively(async () => {
      // A process drops a hub that has fallen behind, so a lost link need not mean that it ended.
      const isAlive = await this.#connect().catch(() => undefined);
      if (isAlive || link.state?.activeTurnId) this.audience.announce('evener/thread/resync', {});
      if (isAlive) return;
      this.#announceStatus('closed');
      this.audience.announce('thread/closed', {});
      this.audience.clear();
    });
  }

  #announceStatus(type: ThreadStatusType, activeTurnId?: string): void {
    const params = { status: { type }, activeTurnId, capabilities: capabilitiesOf(type) };
    this.audience.announce('thread/status/changed', params);
  }
}

import { expect, vi } from 'vitest';
import type { TestFleet } from '#test/support/fleet';
import { hubError, ScriptedHub, threadOf } from '#test/support/scripted-hub';

export const DAY_SEC = 24 * 60 * 60;
export const nowSec = () => Math.floor(Date.now() / 1000);

/** A thread of today in the project `app`. `status` is just its type. */
export function sessionOf(id: string, { status = 'idle', evener, ...fields }: any = {}) {
  return threadOf(`local:${id}`, {
    name: `Session ${id}`,
    preview: 'A prompt',
    projectId: 'app',
    projectPath: '/src/app',
    updatedAt: nowSec(),
    status: { type: status },
    ...fields,
    evener: { ref: `local:${id}`, ...evener },
  });
}

export function inProject(key: string) {
  return { projectId: key, projectPath: `/src/${key}` };
}

export function approval(escalationId: string, command = 'make install') {
  const pendingEscalations = [{ escalationId, tool: 'shell', command }];
  return { status: 'active', evener: { pendingEscalations } };
}

export function question(text: string, lastTurnEndedAt?: number) {
  const pendingQuestion = { question: text, options: ['Yes', 'No'], count: 1 };
  return { status: 'awaiting', evener: { askPending: true, pendingQuestion, lastTurnEndedAt } };
}

/** Unlike `expect.poll`, it also works before the first test. */
const until = (read: () => unknown, wanted: unknown) =>
  vi.waitFor(async () => expect(await read()).toEqual(wanted), 60_000);

/** A host whose sessions are whatever a test says. */
export class ListingHub {
  readonly threads = new Map<string, any>();

  private constructor(
    readonly fleet: TestFleet,
    readonly hub: ScriptedHub,
  ) {
    hub.on('thread/list', () => ({ data: [...this.threads.values()] }));
    hub.on('thread/read', (request) => {
      const thread = this.threads.get(request.params.ref.split(':')[1]);
      if (!thread) throw hubError(-32602, 'resourceNotFound');
      return hub.read(request, thread);
    });
    hub.on('evener/session/delete', ({ params }) => {
      const threadId = params.ref.split(':')[1];
      this.threads.delete(threadId);
      return {
        deleted: [threadId],
        skipped: [],
        navigation: { generation_id: 'own', targets: [] },
      };
    });
  }

  static async attach(fleet: TestFleet, name: string, labels?: object) {
    const listing = new ListingHub(fleet, await ScriptedHub.attach(fleet, name));
    if (labels) await listing.label(labels);
    await until(() => listing.hub.isWatched, true);
    return listing;
  }

  label(labels: object) {
    return this.fleet.api.ok('PUT', `/v1/hosts/${this.hub.name}/labels`, { labels });
  }

  /** Tells Drover, and does not wait. */
  tell(thread: any) {
    const { ref } = thread.evener;
    this.threads.set(ref.split(':')[1], thread);
    this.hub.tellWatcher(JSON.stringify({ method: 'thread/status/changed', params: { ref } }));
  }

  async put(...threads: any[]) {
    threads.forEach((thread) => this.tell(thread));
    await this.settled();
  }

  /** Waits until Drover has stored these threads, and navigation has followed. */
  async settled() {
    const missing = async () => {
      const rows = await this.fleet.sql('select thread from sessions where host = $1', [
        this.hub.name,
      ]);
      const stored = new Set(rows.map((row) => row.thread));
      return [...this.threads].flatMap(([id, thread]) =>
        stored.has(JSON.stringify(thread)) ? [] : [id],
      );
    };
    await until(missing, []);
    await until(() => this.fleet.sql('select from session_changes'), []);
  }

  detach() {
    return this.fleet.api.post(`/v1/hosts/${this.hub.name}/detach`);
  }

  /** Its new watcher lists at once, which is how a test makes sessions vanish. */
  async reattach() {
    await this.detach();
    await until(() => this.hub.isWatched, false);
    await this.fleet.api.post(`/v1/hosts/${this.hub.name}/attach`);
    await until(() => this.hub.isWatched, true);
    await this.settled();
  }
}

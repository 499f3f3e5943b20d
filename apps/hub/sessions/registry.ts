import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { SavedTranscripts } from '#hub/history/saved';
import { readRecord, recordPath, type SessionRecord } from '#hub/history/session-files';
import type { HubConfig } from '#hub/host/config';
import { writeStateFile } from '#hub/host/files';
import { actionUnavailable, mutationUnavailable, notFound } from '#hub/refusals';
import { HostedSession } from './hosted-session.ts';
import type { LaunchSettings } from './launch.ts';

const SESSION_ID = /^[0-9a-f-]{36}$/;
const MAX_REMEMBERED_DELETIONS = 10_000;

/** The sessions under the state root. A directory is a session; deleting it deletes the session. */
export class SessionRegistry {
  readonly #root: string;
  readonly #known = new Map<string, HostedSession>();
  readonly #deleted = new Set<string>();
  readonly #saved = new SavedTranscripts();

  constructor(private readonly config: HubConfig) {
    this.#root = join(config.stateRoot, 'sessions');
  }

  /** Connects to the processes that earlier hubs started. */
  async findProcesses(): Promise<void> {
    const found = this.all().map((session) =>
      session.find().catch((error: Error) => {
        console.error(`cannot reach session ${session.id}: ${error.message}`);
      }),
    );
    await Promise.all(found);
  }

  all(): HostedSession[] {
    const ids = new Set(existsSync(this.#root) ? readdirSync(this.#root) : []);
    for (const id of this.#known.keys()) if (!ids.has(id)) this.#known.delete(id);
    return [...ids].flatMap((id) => {
      try {
        return this.#known.get(id) ?? this.#load(id) ?? [];
      } catch {
        // One damaged session must not hide the rest. Reading it reports the damage.
        return [];
      }
    });
  }

  /** Takes the id in a session's ref, or the one that its latest clear gave it. */
  find(id: string): HostedSession | undefined {
    const session = this.#known.get(id) ?? this.#load(id);
    if (session) return existsSync(session.directory) ? session : undefined;
    return SESSION_ID.test(id) ? this.all().find((each) => each.instanceId === id) : undefined;
  }

  get(id: string, clientMutationId?: string): HostedSession {
    const session = this.find(id);
    if (session) return session;
    if (clientMutationId && this.#deleted.has(id)) {
      throw mutationUnavailable(clientMutationId, 'targetDeleted', 'this session was deleted');
    }
    throw notFound(`this hub has no session ${JSON.stringify(id)}; thread/list shows what it has`);
  }

  /** `fill` writes what it starts with. If that or `start` fails, nothing is left behind. */
  async create(
    record: SessionRecord,
    steps: {
      fill?: (directory: string) => Promise<void>;
      start?: (session: HostedSession) => Promise<unknown>;
    },
  ): Promise<HostedSession> {
    const id = randomUUID();
    const directory = join(this.#root, id);
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    try {
      await steps.fill?.(directory);
      writeStateFile(recordPath(directory), { ...record, attendedAt: record.createdAt });
      const session = this.get(id);
      await steps.start?.(session);
      return session;
    } catch (error) {
      this.#known.delete(id);
      rmSync(directory, { recursive: true, force: true });
      throw error;
    }
  }

  /** False means that the session is live, and stays. */
  async delete(session: HostedSession): Promise<boolean> {
    if (!(await session.deleteIfSaved())) return false;
    this.#known.delete(session.id);
    this.#saved.forget(session.directory);
    this.#deleted.add(session.id);
    const [oldest = ''] = this.#deleted;
    if (this.#deleted.size > MAX_REMEMBERED_DELETIONS) this.#deleted.delete(oldest);
    return true;
  }

  #load(id: string): HostedSession | undefined {
    const directory = join(this.#root, id);
    const record = SESSION_ID.test(id) ? readRecord(directory) : undefined;
    if (!record) return undefined;
    const session = new HostedSession(directory, record, this.#saved, () => this.#admitLaunch());
    this.#known.set(id, session);
    return session;
  }

  #admitLaunch(): LaunchSettings {
    const { maxLiveSessions, sessionIdleSeconds } = this.config;
    const live = [...this.#known.values()].filter((session) => session.hasProcess).length;
    if (live >= maxLiveSessions) {
      throw actionUnavailable(
        `this hub is at its limit of live sessions (${maxLiveSessions}). ` +
          'Shut one down, or raise max_live_sessions in hub.toml.',
      );
    }
    return { idleSeconds: sessionIdleSeconds, configPath: this.config.path };
  }
}

import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { WireCode, wireError } from '#appwire/errors';
import { readRecord, recordPath, type SessionRecord } from '#hub/history/session-files';
import type { HubConfig } from '#hub/host/config';
import { writeStateFile } from '#hub/host/files';
import type { KeyStore } from '#hub/keys/store';
import { actionUnavailable } from '#hub/refusals';
import type { Subscriber } from './audience.ts';
import { HostedSession } from './hosted-session.ts';
import type { LaunchSettings } from './launch.ts';

const SESSION_ID = /^[0-9a-f-]{36}$/;

/** The sessions under the state root. A directory is a session; deleting it deletes the session. */
export class SessionRegistry {
  readonly #root: string;
  readonly #known = new Map<string, HostedSession>();

  constructor(
    private readonly config: HubConfig,
    private readonly keys: KeyStore,
  ) {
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

  /** Undefined unless the hub has already loaded the session. */
  peek(id: string): HostedSession | undefined {
    return this.#known.get(id);
  }

  get(id: string): HostedSession {
    const session = this.#known.get(id) ?? this.#load(id);
    if (session && existsSync(join(this.#root, id))) return session;
    const message = `this hub has no session ${JSON.stringify(id)}; thread/list shows what it has`;
    throw wireError(WireCode.invalidParams, 'resourceNotFound', message);
  }

  /** A session whose first process cannot start leaves nothing behind. */
  async create(caller: Subscriber, record: SessionRecord): Promise<HostedSession> {
    const id = randomUUID();
    const directory = join(this.#root, id);
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    try {
      writeStateFile(recordPath(directory), record);
      const session = this.get(id);
      await session.resume(caller);
      return session;
    } catch (error) {
      this.#known.delete(id);
      rmSync(directory, { recursive: true, force: true });
      throw error;
    }
  }

  #load(id: string): HostedSession | undefined {
    const directory = join(this.#root, id);
    const record = SESSION_ID.test(id) ? readRecord(directory) : undefined;
    if (!record) return undefined;
    const session = new HostedSession(directory, record, () => this.#admitLaunch());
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
    return { idleSeconds: sessionIdleSeconds, environment: this.keys.environment() };
  }
}

import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AppWireClient } from '#appwire/client';
import { splitLines } from '#appwire/lines';
import { SOCKET_NAME } from '#hub/history/session-files';
import { errorCode } from '#hub/host/files';
import { actionUnavailable } from '#hub/refusals';
import {
  SESSION_PROTOCOL,
  type SessionCalls,
  type SessionEvent,
  type SessionState,
} from '#hub/runner/protocol';

const GREETING_WAIT_MS = 3000;
const CALL_TIMEOUT_MS = 15_000;
/** macOS's limit; Linux allows 107. */
const MAX_SOCKET_PATH_BYTES = 103;
const NOBODY_LISTENS = new Set<string | undefined>(['ENOENT', 'ECONNREFUSED', 'ECONNRESET']);

export interface CallOptions<Result> {
  /** Runs after every event that preceded the answer and before any that follows it. */
  onAnswer?: (result: Result) => void;
  timeoutMs?: number;
}

export interface LinkListener {
  onEvent(event: SessionEvent): void;
  /** Runs before the pending calls are rejected. */
  onLost(link: SessionLink): void;
}

/** The hub's connection to a session's process. */
export class SessionLink {
  /** Undefined while a process that is stuck has yet to greet the hub. */
  state: SessionState | undefined;
  isOutdated = false;
  readonly #client: AppWireClient;
  readonly #greeted: Promise<unknown>;

  private constructor(socket: Socket, listener: LinkListener) {
    const client = new AppWireClient({
      send: (frame) => socket.write(`${frame}\n`),
      close: () => {
        socket.destroy();
        listener.onLost(this);
      },
    });
    this.#client = client;
    client.onNotification((method, params) => {
      const event = { method, params } as SessionEvent;
      if (event.method === 'state') {
        this.isOutdated = event.params.protocol !== SESSION_PROTOCOL;
        if (!this.isOutdated) this.state = event.params;
      }
      if (!this.isOutdated) listener.onEvent(event);
    });
    this.#greeted = new Promise((resolve) => client.onNotification(resolve));

    const feed = splitLines((line) => client.receive(line));
    socket.on('data', (chunk) => {
      try {
        feed(chunk);
      } catch (error) {
        client.close((error as Error).message);
      }
    });
    socket.on('error', (error) => client.close(error.message));
    socket.on('close', () => client.close("the session's process ended"));
  }

  /** Undefined means that the session has no process. */
  static async dial(directory: string, listener: LinkListener): Promise<SessionLink | undefined> {
    const socket = await connectTo(join(directory, SOCKET_NAME));
    if (!socket) return undefined;
    const link = new SessionLink(socket, listener);
    await Promise.race([link.#greeted, link.#client.closed, sleep(GREETING_WAIT_MS)]);
    return link.#client.isOpen ? link : undefined;
  }

  /** Resolves with false if the connection is still open after `timeoutMs`. */
  endsWithin(timeoutMs: number): Promise<boolean> {
    return Promise.race([this.#client.closed.then(() => true), sleep(timeoutMs, false)]);
  }

  call<Method extends keyof SessionCalls>(
    method: Method,
    params: SessionCalls[Method]['params'],
    { onAnswer, timeoutMs = CALL_TIMEOUT_MS }: CallOptions<SessionCalls[Method]['result']> = {},
  ): Promise<SessionCalls[Method]['result']> {
    return new Promise((resolve, reject) => {
      if (this.isOutdated && method !== 'shutdown') {
        throw actionUnavailable("this session's process is from another build; shut it down first");
      }
      this.#client.call(
        method,
        params,
        (outcome) => {
          if ('error' in outcome) return reject(outcome.error);
          const result = outcome.result as SessionCalls[Method]['result'];
          onAnswer?.(result);
          resolve(result);
        },
        timeoutMs,
      );
    });
  }
}

async function connectTo(path: string): Promise<Socket | undefined> {
  if (!existsSync(path)) return undefined;
  // The kernel limits the length of the given path, but not of a symbolic link's target.
  const isTooLong = Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES;
  const shortcuts = isTooLong ? mkdtempSync('/tmp/evener-') : undefined;
  try {
    const reachable = shortcuts ? join(shortcuts, SOCKET_NAME) : path;
    if (shortcuts) symlinkSync(path, reachable);
    const socket = connect(reachable);
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    if (NOBODY_LISTENS.has(errorCode(error))) return undefined;
    throw error;
  } finally {
    if (shortcuts) rmSync(shortcuts, { recursive: true, force: true });
  }
}

// Replaces the bundled hub's sessions with ones that stream as fast as a socket takes bytes.
// The command line, files, handshake, lanes and `hub attach` stay the hub's own.
import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';
import { Connection as HubConnection } from '#hub/server/connection';
import type { Caller, Method } from '#hub/server/method';
import { type HubThread, threadOf } from '#hub/sessions/thread-view';
import { deltaText, encodeBurst, STREAM_KEY } from './frames.ts';

interface Session {
  thread: HubThread;
  subscribers: Set<Connection>;
  /** Encoded once for each size, and then written to every subscriber as it is. */
  bursts: Map<number, Buffer>;
}

const sessions = new Map<string, Session>();
let pagesServed = 0;

function sessionOf(params: unknown): Session {
  const { ref } = params as { ref: string };
  const session = sessions.get(ref);
  if (!session) throw new Error(`no session ${ref}`);
  return session;
}

function create(params: unknown): object {
  const thread = threadOf({
    id: (params as { id: string }).id,
    record: { harness: 'bench', cwd: '/', createdAt: Date.now() },
    summary: { boots: 1, preview: 'bench', turnCount: 1, updatedAt: Date.now() },
    status: 'active',
    activeTurnId: 'turn_m1',
  });
  sessions.set(thread.evener.ref, { thread, subscribers: new Set(), bursts: new Map() });
  return {};
}

function read(params: unknown, caller: Caller): object {
  const { thread, subscribers } = sessionOf(params);
  // A replica's watcher selects no content, so it gets no deltas.
  if ((params as { includeConversation?: boolean }).includeConversation === false)
    return { thread };
  subscribers.add(caller as Connection);
  const item = { type: 'agentMessage', id: STREAM_KEY, status: 'inProgress', text: '' };
  return {
    thread: { ...thread, turns: [] },
    bootGeneration: '1',
    snapshot: { incarnation: thread.id, length: 0 },
    overlay: [{ key: STREAM_KEY, kind: 'stream', turnId: 'turn_m1', roundId: 'r1', item }],
  };
}

/** The caller bounds what is buffered, by waiting for its clients between bursts. */
function emit(params: unknown): object {
  const { thread, subscribers, bursts } = sessionOf(params);
  const { count } = params as { count: number };
  const address = { threadId: thread.id, ref: thread.evener.ref };
  const delta = { ...address, key: STREAM_KEY, field: 'text', delta: deltaText(0) };
  const first = JSON.stringify({ method: 'overlay/delta', params: delta });
  const burst = bursts.get(count) ?? encodeBurst(first, count);
  bursts.set(count, burst);
  for (const subscriber of subscribers) subscriber.stream.write(burst);
  return {};
}

const SYNTHETIC: Record<string, Method> = {
  'bench/create': create,
  'bench/emit': emit,
  'thread/list': () => ({ data: [...sessions.values()].map(({ thread }) => thread) }),
  'thread/read': (params, { caller, reply }) => Promise.resolve(reply(read(params, caller))),
  // The count shows that each call got as far as the hub.
  'thread/turns/list': () => ({ data: [], nextCursor: `page.${++pagesServed}` }),
  'thread/unsubscribe': (params, { caller }) => {
    sessionOf(params).subscribers.delete(caller as Connection);
    return {};
  },
};

export class Connection extends HubConnection {
  /** Without compression `ws` writes each frame whole, so others can go between them. */
  readonly stream: Socket;

  constructor(socket: WebSocket, isBridge: boolean, methods: ReadonlyMap<string, Method>) {
    super(socket, isBridge, new Map([...methods, ...Object.entries(SYNTHETIC)]));
    this.stream = (socket as unknown as { _socket: Socket })._socket;
    socket.on('close', () => sessions.forEach(({ subscribers }) => subscribers.delete(this)));
  }
}

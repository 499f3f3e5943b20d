import { once } from 'node:events';
import { chmodSync, existsSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { dirname } from 'node:path';
import { formatWithOptions } from 'node:util';
import { parseFrame } from '#appwire/frames';
import { splitLines } from '#appwire/lines';
import { Catalog } from '#hub/harnesses/catalog';
import { lockPath, recordPath, SOCKET_NAME } from '#hub/history/session-files';
import { holdLock } from '#hub/host/lock';
import { restoreNodeOptions } from '#hub/host/login-environment';
import type { KeyMasks } from '#hub/keys/masks';
import { methodNotFound, toWireError } from '#hub/refusals';
import type { Lifecycle, SessionCalls, SessionEvent } from './protocol.ts';
import { ActivityCounter } from './activity-counter.ts';
import { Session } from './session.ts';

/** Long enough for the session's previous process to finish exiting. */
const LOCK_WAIT_MS = 5000;
const DELETION_CHECK_MS = 250;
const STOP_DEADLINE_MS = 5000;
const MAX_LOG_CHARACTERS = 256 * 1024;
const MAX_REQUEST_BYTES = 1024 * 1024;
/** A hub this far behind is dropped; it reconnects and tells its subscribers to read again. */
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;

type Call = {
  [Method in keyof SessionCalls]: { method: Method; params: SessionCalls[Method]['params'] };
}[keyof SessionCalls];

/** The whole life of a session's process. It needs no hub, and serves whichever one connects. */
export async function runSessionProcess(
  directory: string,
  idleSeconds: number,
  configPath: string,
): Promise<void> {
  restoreNodeOptions();
  // The socket is bound by a relative name, which keeps it within the limit on socket paths.
  process.chdir(directory);
  const catalog = new Catalog(configPath, dirname(dirname(directory)));
  guardLog(catalog.masks);
  if ((await holdLock(lockPath(directory), LOCK_WAIT_MS)) === undefined) {
    throw new Error('another process is running this session');
  }
  setInterval(() => {
    if (!existsSync(recordPath(directory))) process.exit(0);
  }, DELETION_CHECK_MS);

  const hubs = new Set<Socket>();
  const server = createServer(accept);
  const activity = new ActivityCounter();
  let isStopping = false;
  let changedAt = Date.now();
  const session = await Session.open(directory, catalog, publish);
  const idleTimer = setTimeout(() => {
    if (!session.isBusy) void stop();
  }, idleSeconds * 1000);

  function publish(event: SessionEvent): void {
    if (event.method === 'state') {
      idleTimer.refresh();
      changedAt = Date.now();
    } else activity.count(event);
    for (const hub of hubs) send(hub, event);
  }

  function accept(hub: Socket): void {
    hubs.add(hub);
    const feed = splitLines((line) => answer(hub, line), MAX_REQUEST_BYTES);
    hub.on('data', (chunk) => {
      try {
        feed(chunk);
      } catch {
        hub.destroy();
      }
    });
    hub.on('error', () => hub.destroy());
    hub.on('close', () => hubs.delete(hub));
    send(hub, { method: 'state', params: session.state });
  }

  function answer(hub: Socket, line: string): void {
    const frame = parseFrame(line);
    // A call that goes unanswered here is repeated by the hub once this process has gone.
    if (frame.kind !== 'request' || isStopping) return;
    const succeed = (result: unknown): void => send(hub, { id: frame.id, result });
    const fail = (error: unknown): void => send(hub, { id: frame.id, error: toWireError(error) });
    const call = frame as Call;
    try {
      if (call.method === 'interrupt') session.interrupt(call.params.mutation).then(succeed, fail);
      else if (call.method === 'prepare') session.prepare().then(() => succeed({}), fail);
      else if (call.method === 'setModel') {
        session.setModel(call.params.model).then(() => succeed({}), fail);
      } else if (call.method === 'startTurn' && session.canGiveWay) {
        session
          .giveWay()
          .then(() => succeed(resultOf(call)))
          .catch(fail);
      } else if (call.method === 'shutdown') void stop({ dropsQueue: true });
      // Answered in the same tick, so that no event is sent between taking a read's content and sending it.
      else succeed(resultOf(call));
    } catch (error) {
      fail(error);
    }
  }

  function resultOf({ method, params }: Call): object {
    const isWorking = session.isBusy;
    switch (method) {
      case 'read':
        return { history: params.query && session.read(params.query) };
      case 'startTurn':
        return session.startTurn({ text: params.text, images: params.images }, params.mutation);
      case 'queue':
        return session.queue({ text: params.text, images: params.images }, params.mutation);
      case 'cancel':
        return session.cancel(params.index, params.entryId, params.mutation);
      case 'setNote':
        return session.setNote(params.note, params.mutation);
      case 'clear':
        return session.clear(params.mutation);
      case 'answer':
        session.approvals.answer(params.escalationId, params.approve);
        return {};
      case 'readApproval':
        return session.approvals.read(params.escalationId);
      case 'runQueue':
        session.runQueue();
        return {};
      case 'inspect':
        return { activity: activity.read(isWorking), lifecycle: lifecycle(isWorking) };
      case 'retire':
        if (!isWorking) void stop();
        return lifecycle(isWorking);
      default:
        throw methodNotFound(method);
    }
  }

  function lifecycle(isWorking: boolean): Lifecycle {
    const timeoutMillis = Math.round(idleSeconds * 1000);
    if (isWorking) return { phase: 'resident', timeoutMillis, blockers: [{ category: 'turn' }] };
    return {
      phase: isStopping ? 'retiring' : 'resident',
      timeoutMillis,
      eligibleSince: new Date(changedAt).toISOString(),
      deadline: new Date(changedAt + timeoutMillis).toISOString(),
      blockers: [],
    };
  }

  async function stop({ isLoss = false, dropsQueue = false } = {}): Promise<void> {
    if (isStopping) return;
    isStopping = true;
    setTimeout(() => process.exit(0), STOP_DEADLINE_MS);
    await session.end({ isLoss, dropsQueue });
    server.close(() => process.exit(0));
    // Deferred so that an interrupt which waited for the same turn is answered first.
    setImmediate(() => hubs.forEach((hub) => hub.destroySoon()));
  }

  // The hub asks over the socket. A signal comes from the system, as when the host shuts down.
  process.on('SIGTERM', () => void stop({ isLoss: true }));
  rmSync(SOCKET_NAME, { force: true });
  await once(server.listen(SOCKET_NAME), 'listening');
  // The umask is the login's, for the session's commands.
  chmodSync(SOCKET_NAME, 0o600);
}

/**
 * Limits and masks the log. The SDK logs every message that it cannot parse, and those may be endless or hold a key.
 */
function guardLog(masks: KeyMasks): void {
  let room = MAX_LOG_CHARACTERS;
  console.error = (...values: unknown[]): void => {
    if (room <= 0) return;
    // Node would cut a long string, perhaps inside a key.
    const text = formatWithOptions({ maxStringLength: null }, ...values);
    const line = masks.current.text(text).slice(0, room);
    room -= line.length + 1;
    process.stderr.write(`${line}\n`);
  };
  console.warn = console.error;
}

function send(hub: Socket, frame: object): void {
  if (hub.writableLength > MAX_BACKLOG_BYTES) hub.destroy();
  else hub.write(`${JSON.stringify(frame)}\n`);
}

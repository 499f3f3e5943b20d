import { once } from 'node:events';
import { WebSocket } from 'ws';
import { parseFrame } from '#appwire/frames';
import { splitLines } from '#appwire/lines';
import { BRIDGE_HEADER, MAX_FRAME_BYTES } from '#appwire/protocol';
import { isLoopback } from './addresses.ts';
import type { HubConfig } from './config.ts';
import { inspectEndpoint } from './endpoint.ts';
import { readToken } from './token.ts';

const DIAL_TIMEOUT_MS = 15_000;
const FLUSH_TIMEOUT_MS = 2000;
const MAX_UNSENT_BYTES = 1024 * 1024;
const NEWLINE = Buffer.from('\n');
const NORMAL_CLOSURE = 1000;
const GOING_AWAY = 1001;

/** Copies frames between stdio and the running hub, and ends the process when either side ends. */
export async function runBridge(config: HubConfig, expectedOrigin?: string): Promise<never> {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(0));
  if (config.listenSource === 'flag') {
    throw new Error('attach finds the address itself; leave --addr out, or use --hub-url');
  }
  const origin = await findHub(config, expectedOrigin);
  const socket = await dial(origin, readToken(config.stateRoot));
  await Promise.race([copyToHub(socket), copyFromHub(socket)]);

  setTimeout(() => process.exit(0), FLUSH_TIMEOUT_MS);
  if (socket.readyState !== socket.CLOSED) {
    socket.close(NORMAL_CLOSURE);
    await new Promise((resolve) => socket.once('close', resolve));
  }
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(0);
}

async function findHub(config: HubConfig, expectedOrigin: string | undefined): Promise<string> {
  const { state, reason = 'nothing holds hub.lock', running } = await inspectEndpoint(config);
  if (!running) throw new Error(`no hub at: selected hub is ${state} (${reason})`);
  const origin = running.local_url;
  if (!isLoopback(origin)) throw new Error('attach requires a loopback hub address');
  if (expectedOrigin !== undefined && expectedOrigin.replace(/\/$/, '') !== origin) {
    throw new Error(`--hub-url is ${expectedOrigin}, but the hub listens at ${origin}`);
  }
  return origin;
}

async function dial(origin: string, token: string): Promise<WebSocket> {
  const socket = new WebSocket(`${origin}/rpc`, {
    headers: { authorization: `Bearer ${token}`, [BRIDGE_HEADER]: '1' },
    handshakeTimeout: DIAL_TIMEOUT_MS,
    maxPayload: MAX_FRAME_BYTES,
    perMessageDeflate: false,
  });
  await once(socket, 'open').catch((error: Error) => {
    throw new Error(`no hub at ${new URL(origin).host}: ${error.message}`);
  });
  return socket;
}

async function copyToHub(socket: WebSocket): Promise<void> {
  let written: Promise<unknown> | undefined;
  const feed = splitLines((line) => {
    parseFrame(line);
    written = new Promise((resolve) => socket.send(line, resolve));
  });
  for await (const chunk of process.stdin) {
    feed(chunk as Buffer);
    if (socket.bufferedAmount > MAX_UNSENT_BYTES) await written;
  }
}

function copyFromHub(socket: WebSocket): Promise<void> {
  // Frames that arrive together leave in one write, since each write is a system call.
  const unwritten: Buffer[] = [];
  const flush = (): void => {
    if (!process.stdout.write(Buffer.concat(unwritten.splice(0)))) socket.pause();
  };
  socket.on('message', (frame: Buffer) => {
    if (unwritten.length === 0) process.nextTick(flush);
    unwritten.push(frame, NEWLINE);
  });
  process.stdout.on('drain', () => socket.resume());
  return new Promise((resolve, reject) => {
    process.stdout.on('error', reject);
    socket.on('error', reject);
    socket.on('close', (code, reason) => {
      if (code === NORMAL_CLOSURE || code === GOING_AWAY) resolve();
      else reject(new Error(`lost the hub (close code ${code}) ${reason.toString()}`.trim()));
    });
  });
}

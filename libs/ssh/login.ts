// Logging in to one hop.
import type { Duplex } from 'node:stream';
import ssh2, { type Client, type ServerHostKeyAlgorithm } from 'ssh2';
import { Admission } from './admission.ts';
import { cannotReach, HopFailure, isFault, quotable } from './failure.ts';
import { noSharedKeyExchange } from './key-exchange.ts';
import { describeHostKey, HOST_KEY_TYPES, type HostKey } from './keys.ts';
import type { Hop, SshTarget } from './target.ts';

const KEEPALIVES_MISSED = 3;
const MAX_OPENING_BYTES = 16 * 1024;

function algorithmsFor(keyType: string): ServerHostKeyAlgorithm[] {
  // As an algorithm, `ssh-rsa` means signing with SHA-1.
  if (keyType === 'ssh-rsa') return ['rsa-sha2-512', 'rsa-sha2-256'];
  return [keyType as ServerHostKeyAlgorithm];
}

export interface Session {
  readonly client: Client;
  /** The stream that it runs over. */
  readonly socket: Duplex;
  readonly hostKey: Required<HostKey>;
  /** The private key that the server accepted. Undefined if it took the agent's, or none. */
  readonly key: string | undefined;
  readonly closed: Promise<void>;
  close(): void;
}

type Settings = Pick<SshTarget, 'agentSocket' | 'timeoutMs'>;

/** Opens a fresh stream to the hop, and runs `handshake` over it. */
export type Dial = (handshake: (socket: Duplex) => Promise<Session>) => Promise<Session>;

interface Attempt extends Settings {
  user: string;
  keys: readonly string[];
  keyTypes: string[];
  verify: (seen: Required<HostKey>) => Promise<void>;
}

/** ssh2 counts only answers to its keepalives, which on a slow link wait behind an upload. */
function closeWhenSilent(socket: Duplex, intervalMs: number): void {
  let missed = 0;
  const timer = setInterval(() => ++missed > KEEPALIVES_MISSED && socket.destroy(), intervalMs);
  socket.on('data', () => (missed = 0)).once('close', () => clearInterval(timer));
}

function handshake(socket: Duplex, attempt: Attempt): Promise<Session> {
  // A tunnel can open and close in one read, and ssh2 would wait for a close that has passed.
  if (socket.destroyed) return Promise.reject(new HopFailure({ kind: 'dropped' }));
  const { user: username, keyTypes, timeoutMs } = attempt;
  const client = new ssh2.Client();
  const closed = new Promise<void>((resolve) => client.once('close', resolve));
  const close = (): void => void socket.destroy();
  const keepaliveInterval = timeoutMs / KEEPALIVES_MISSED;

  return new Promise((resolve, reject) => {
    let hostKey: Required<HostKey> | undefined;
    let said = '';
    let opening = Buffer.alloc(0);
    const fail = (error: unknown): void => {
      reject(error);
      close();
    };
    const refuse = (): void => {
      const refusal = admission.refusal();
      fail(new HopFailure({ ...refusal, demand: refusal.demand && refusal.demand + said }));
    };
    const admission: Admission = new Admission(attempt, refuse);
    const lost = (cause: string): HopFailure =>
      hostKey ? cannotReach('login', cause + said) : new HopFailure({ kind: 'dropped' });
    const keepOpening = (chunk: Buffer): void => {
      opening = Buffer.concat([opening, chunk]);
      if (hostKey || opening.length > MAX_OPENING_BYTES) socket.off('data', keepOpening);
    };

    // Tailscale SSH gives its reason for a refusal, or the address for an approval, as a banner.
    client.on('banner', (text) => (said = `. It said "${quotable(text)}"`));
    // Stays for the connection's life: later errors surface as closed channels.
    client.on('error', ({ level, message }) => {
      // ssh2 goes on to the next key after trouble with the agent.
      if (level === 'agent') admission.agentTrouble = message;
      else if (/too many authentication failures/i.test(message)) {
        fail(new HopFailure(admission.cutOff()));
      } else if (level === 'client-authentication') refuse();
      else if (/no matching key exchange/.test(message)) fail(noSharedKeyExchange(opening));
      else if (level === 'handshake') fail(cannotReach('hostKey', message));
      else if (level === 'client-socket' || /before handshake/.test(message)) fail(lost(message));
      else fail(cannotReach(hostKey ? 'login' : 'tcp', message + said, level === 'client-timeout'));
    });
    client.on('close', () => reject(lost('it closed the connection')));
    client.on('ready', () => {
      if (!hostKey || socket.destroyed) return;
      closeWhenSilent(socket, keepaliveInterval);
      resolve({ client, socket, hostKey, key: admission.keyOnSuccess(), closed, close });
    });
    client.connect({
      sock: socket,
      username,
      authHandler: (wanted: string[] | null, partly: boolean | null) =>
        admission.next(wanted, partly),
      readyTimeout: timeoutMs,
      keepaliveInterval,
      keepaliveCountMax: Infinity,
      algorithms: { serverHostKey: keyTypes.flatMap(algorithmsFor) },
      hostVerifier: (blob: Buffer, accept: (trusted: boolean) => void) => {
        const seen = (hostKey = describeHostKey(blob));
        attempt
          .verify(seen)
          .then(() => socket.destroyed || accept(true))
          .catch(fail);
      },
    });
    socket.prependListener('data', keepOpening);
  });
}

/** Throws unless `seen` is the hop's pinned key, or becomes it now. */
export async function checkHostKey(hop: Hop, seen: Required<HostKey>): Promise<void> {
  const { fingerprint: presented } = seen;
  let pinned = hop.hostKey;
  if (!pinned || (!pinned.type && pinned.fingerprint === presented)) {
    pinned = await hop.pinHostKey(seen);
  }
  if (!pinned) throw new HopFailure({ kind: 'keyUnknown', presented });
  if (pinned.fingerprint === presented) return;
  throw new HopFailure({ kind: 'keyChanged', pinned: pinned.fingerprint, presented });
}

async function logInWith(
  keys: readonly string[],
  hop: Hop,
  { agentSocket, timeoutMs }: Settings,
  dial: Dial,
): Promise<Session> {
  const pinnedType = hop.hostKey?.type;
  let keyTypes = HOST_KEY_TYPES.toSorted(
    (a, b) => Number(b === pinnedType) - Number(a === pinnedType),
  );
  const verify = (seen: Required<HostKey>): Promise<void> => {
    keyTypes = keyTypes.filter((type) => type !== seen.type);
    return checkHostKey(hop, seen);
  };
  let firstMismatch: HopFailure | undefined;
  for (;;) {
    const attempt = { user: hop.user, keys, keyTypes, verify, agentSocket, timeoutMs };
    try {
      return await dial((socket) => handshake(socket, attempt));
    } catch (error) {
      if (error instanceof HopFailure && error.fault.kind === 'loginRefused') {
        const { cutOffAfter } = error.fault;
        if (cutOffAfter)
          return logInWith(keys.slice(cutOffAfter), hop, { agentSocket, timeoutMs }, dial);
      }
      if (!isFault(error, 'keyChanged')) {
        throw isFault(error, 'unreachable', 'dropped') ? (firstMismatch ?? error) : error;
      }
      firstMismatch ??= error;
      // A bare fingerprint may belong to another of the host's keys.
      if (hop.hostKey?.type !== undefined || keyTypes.length === 0) throw firstMismatch;
    }
  }
}

/** Checks the host key, then logs in. The caller closes the session. */
export async function logIn(hop: Hop, settings: Settings, dial: Dial): Promise<Session> {
  const offered = hop.keys();
  try {
    return await logInWith(offered, hop, settings, dial);
  } catch (error) {
    if (!isFault(error, 'loginRefused')) throw error;
    await hop.reloadKeys?.();
    if (hop.keys().every((key) => offered.includes(key))) throw error;
    return logInWith(hop.keys(), hop, settings, dial);
  }
}

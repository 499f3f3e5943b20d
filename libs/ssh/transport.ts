// The byte stream under an SSH connection: a socket, or a channel of a jump host.
import { connect, isIP } from 'node:net';
import { Duplex } from 'node:stream';
import type { ClientChannel } from 'ssh2';
import { cannotReach, HopFailure } from './failure.ts';
import type { Session } from './login.ts';
import type { Hop } from './target.ts';

/** RFC 4254's reason for a channel that the server's policy forbids. */
const ADMINISTRATIVELY_PROHIBITED = 1;
/** What the C libraries of jump hosts say when a name does not resolve. */
const LOOKUP_FAILED = /not known|name resolution|does not resolve|no address|try again/i;
/** How much one tunnel may write to a congested jump connection before it must wait for the others. */
const BURST_BYTES = 32 * 1024;

export function openSocket({ host, port }: Hop, timeoutMs: number): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    let resolved = isIP(host) !== 0;
    const socket = connect({ host, port, noDelay: true });
    const fail = (cause: string): void => {
      clearTimeout(deadline);
      socket.destroy();
      reject(cannotReach(resolved ? 'tcp' : 'lookup', cause));
    };
    const deadline = setTimeout(() => fail(`no answer in ${timeoutMs / 1000} s`), timeoutMs);
    socket.on('lookup', (error) => (resolved ||= !error));
    // With several addresses the error is an aggregate, which has a code and no message.
    socket.on('error', (error: NodeJS.ErrnoException) => fail(error.message || `${error.code}`));
    socket.once('connect', () => {
      clearTimeout(deadline);
      resolve(socket);
    });
  });
}

/** Wraps a channel so that it closes when destroyed, as a socket does. A bare channel waits for its peer. */
function asSocket(channel: ClientChannel, carrier: Duplex): Duplex {
  let sentInBurst = 0;
  const socket = new Duplex({
    allowHalfOpen: false,
    read: () => void channel.resume(),
    // ssh2 would queue each tunnel's whole window, with every other host's keepalives behind it.
    write(chunk: Buffer, _encoding, done) {
      channel.write(chunk, () => {
        sentInBurst += chunk.length;
        if (sentInBurst < BURST_BYTES || !carrier.writableNeedDrain) return done();
        sentInBurst = 0;
        carrier.setMaxListeners(0).once('drain', () => done());
      });
    },
    destroy(error, done) {
      channel.close();
      channel.resume();
      done(error);
    },
  });
  channel.on('data', (chunk: Buffer) => socket.destroyed || socket.push(chunk) || channel.pause());
  for (const event of ['end', 'close', 'error']) channel.on(event, () => socket.destroy());
  return socket;
}

export function openTunnel(jump: Session, { host, port }: Hop, timeoutMs: number): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    let late = false;
    const deadline = setTimeout(() => {
      late = true;
      reject(cannotReach('tcp', `its jump host got no answer in ${timeoutMs / 1000} s`));
    }, timeoutMs);
    const fail = ({ message, reason }: Error & { reason?: number }): void => {
      clearTimeout(deadline);
      const cause = `from its jump host, ${message.replace('(SSH) Channel open failure: ', '')}`;
      if (reason === ADMINISTRATIVELY_PROHIBITED) reject(new HopFailure({ kind: 'notForwarded' }));
      else reject(cannotReach(LOOKUP_FAILED.test(message) ? 'lookup' : 'tcp', cause));
    };
    try {
      jump.client.forwardOut('127.0.0.1', 0, host, port, (error, channel) => {
        if (error) return fail(error);
        clearTimeout(deadline);
        const socket = asSocket(channel, jump.socket);
        if (late) socket.destroy();
        else resolve(socket);
      });
    } catch (error) {
      fail(error as Error);
    }
  });
}

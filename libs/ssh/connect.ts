import ssh2, { type Client, type ServerHostKeyAlgorithm } from 'ssh2';
import { DroverError } from '#api/error';
import { describeHostKey, type HostKey } from './keys.ts';

export interface SshTarget {
  /** The host's name in Drover, for messages. */
  readonly name: string;
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly privateKey: string;
  readonly hostKey: HostKey | undefined;
  /** Offered the first key seen; answers with the one that is pinned, which may be another. */
  readonly pinHostKey: (seen: Required<HostKey>) => Promise<HostKey>;
  /** The deadline for the handshake, and for a silent connection. */
  readonly timeoutMs: number;
}

const KEEPALIVES_MISSED = 3;

const ALGORITHMS_BY_KEY_TYPE: Record<string, ServerHostKeyAlgorithm[]> = {
  'ssh-ed25519': ['ssh-ed25519'],
  'ecdsa-sha2-nistp256': ['ecdsa-sha2-nistp256'],
  'ecdsa-sha2-nistp384': ['ecdsa-sha2-nistp384'],
  'ecdsa-sha2-nistp521': ['ecdsa-sha2-nistp521'],
  'ssh-rsa': ['rsa-sha2-512', 'rsa-sha2-256'],
};

export function unreachable(name: string, cause: string): DroverError {
  return new DroverError(
    'host_unreachable',
    `${name} is unreachable over SSH: ${cause}.`,
    'Check its address, its network and its sshd.',
  );
}

function keyChanged({ name }: SshTarget, pinned: string, presented: string): DroverError {
  return new DroverError(
    'host_key_changed',
    `${name} presents the host key ${presented}, but ${pinned} is pinned.`,
    'Compare it with `ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub` on the host. If it matches, ' +
      `run \`drover host update ${name} --host-key ${presented}\`.`,
    { pinned, presented },
  );
}

function authFailed({ name, user }: SshTarget): DroverError {
  return new DroverError(
    'host_auth_failed',
    `${name} refused the key for user "${user}".`,
    "Put the key's public half in that user's ~/.ssh/authorized_keys (`drover host key` prints " +
      `Drover's own), then run \`drover host attach ${name}\`.`,
  );
}

function handshake(
  target: SshTarget,
  keyTypes: string[],
  verify: (seen: Required<HostKey>) => Promise<void>,
): Promise<Client> {
  return new Promise((resolve, reject) => {
    const client = new ssh2.Client();
    const fail = (error: Error): void => {
      reject(error);
      client.destroy();
    };
    // Stays for the connection's life: later errors surface as closed channels.
    client.on('error', (error) => {
      const refused = error.level === 'client-authentication';
      const cause = error.message || (error as NodeJS.ErrnoException).code || 'connection failed';
      fail(refused ? authFailed(target) : unreachable(target.name, cause));
    });
    client.on('close', () => reject(unreachable(target.name, 'it closed the connection')));
    client.on('ready', () => resolve(client));
    client.connect({
      host: target.host,
      port: target.port,
      username: target.user,
      privateKey: target.privateKey,
      authHandler: ['publickey'],
      readyTimeout: target.timeoutMs,
      keepaliveInterval: target.timeoutMs / KEEPALIVES_MISSED,
      keepaliveCountMax: KEEPALIVES_MISSED,
      algorithms: { serverHostKey: keyTypes.flatMap((type) => ALGORITHMS_BY_KEY_TYPE[type] ?? []) },
      hostVerifier: (blob: Buffer, accept: (trusted: boolean) => void) => {
        verify(describeHostKey(blob)).then(() => accept(true), fail);
      },
    });
    client.setNoDelay(true);
  });
}

/** Connects and logs in, having checked the host key first. The caller destroys the client. */
export async function connectSsh(target: SshTarget): Promise<Client> {
  let pinned = target.hostKey;
  let keyTypes = Object.keys(ALGORITHMS_BY_KEY_TYPE).sort(
    (a, b) => Number(b === pinned?.type) - Number(a === pinned?.type),
  );
  let firstMismatch: DroverError | undefined;

  for (;;) {
    let tryAnotherType = false;
    try {
      return await handshake(target, keyTypes, async (seen) => {
        if (!pinned || (!pinned.type && pinned.fingerprint === seen.fingerprint)) {
          pinned = await target.pinHostKey(seen);
        }
        if (pinned.fingerprint === seen.fingerprint) return;
        // A bare fingerprint may belong to another of the host's keys.
        keyTypes = keyTypes.filter((type) => type !== seen.type);
        tryAnotherType = pinned.type === undefined && keyTypes.length > 0;
        throw (firstMismatch ??= keyChanged(target, pinned.fingerprint, seen.fingerprint));
      });
    } catch (error) {
      if (tryAnotherType) continue;
      throw pinned?.type === undefined ? (firstMismatch ?? error) : error;
    }
  }
}

// A new channel costs two round trips and a start of the login shell. So a connection keeps the `sh`
// that has run a script, and sends it the next one.
import type { ClientChannel } from 'ssh2';
import type { SshPool } from '#ssh/pool';

/** Each holds one of the channels that sshd allows a connection. */
const MAX_IDLE_SHELLS = 2;

/** An `sh` on a host that reads scripts from its standard input. */
export interface Shell {
  readonly channel: ClientChannel;
  /** Whether it has been sent the functions that every script uses. */
  isPrimed: boolean;
  isClosed: boolean;
}

const idleShells = new WeakMap<SshPool, Promise<Shell>[]>();

function idleOn(ssh: SshPool): Promise<Shell>[] {
  if (!idleShells.has(ssh)) idleShells.set(ssh, []);
  return idleShells.get(ssh)!;
}

async function openShell(ssh: SshPool): Promise<Shell> {
  const shell = { channel: await ssh.exec('exec sh -s'), isPrimed: false, isClosed: false };
  shell.channel.once('close', () => (shell.isClosed = true));
  return shell;
}

/**
 * An idle shell if there is one, or else a new one. The caller closes it, or calls `keepShell`.
 * A caller that will close it gets the least used one, so the primed shell stays for later scripts.
 */
export async function takeShell(ssh: SshPool, comesBack: boolean): Promise<Shell> {
  const idle = idleOn(ssh);
  const shell = await ((comesBack ? idle.shift() : idle.pop()) ?? openShell(ssh));
  return shell.isClosed ? takeShell(ssh, comesBack) : shell;
}

/** A channel reports its closing only once its output has been read. */
function discardOutput({ channel }: Shell): void {
  channel.resume().stderr.resume();
}

export function keepShell(ssh: SshPool, shell: Shell): void {
  const idle = idleOn(ssh);
  discardOutput(shell);
  if (idle.length < MAX_IDLE_SHELLS) idle.unshift(Promise.resolve(shell));
  else shell.channel.close();
}

/** Starts opening shells now. By default, one for scripts and one for an upload or a bridge. */
export function openShellsAhead(ssh: SshPool, count = MAX_IDLE_SHELLS): void {
  const idle = idleOn(ssh);
  while (idle.length < count) {
    const opening = openShell(ssh);
    idle.push(opening);
    opening.then(
      (shell) => idle.includes(opening) && discardOutput(shell),
      () => idle.includes(opening) && idle.splice(idle.indexOf(opening), 1),
    );
  }
}

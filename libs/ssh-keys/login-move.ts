// Moves one account to the newest key. Each step first looks at what the machine accepts, so it can
// be repeated after an interruption, or after an operator has done part of it by hand.
import { DroverError, hasCode } from '#api/error';
import { editAuthorizedKeys, type KeyFile } from '#host-shell/authorized-keys';
import { withTarget } from '#hosts/dial';
import { publicKeyOf } from '#ssh/keys';
import type { SshPool } from '#ssh/pool';
import type { SshTarget } from '#ssh/target';

export interface LoginMove {
  keys: { privateKey: string; oldPrivateKey: string };
  /** The operator's key for this login. Its line stays authorised. */
  uploaded: string | undefined;
  eraseUpload(): Promise<void>;
  /** Throws if Drover is not entitled to change this machine. */
  mayChange?(ssh: SshPool): Promise<void>;
  /** For a jump host: the hop that it has to forward to. */
  next?: SshTarget;
  signals: AbortSignal[];
}

/**
 * Logs in again, offering `keys` in order. The accepted key shows that those before it are not accepted, without a
 * failed login that sshd and fail2ban would count against the replica.
 */
function withFirstOf<Result>(
  keys: string[],
  target: SshTarget,
  { signals }: LoginMove,
  work: (accepted: string | undefined, ssh: SshPool) => Promise<Result>,
): Promise<Result> {
  const offering = { ...target, keys: () => keys, reloadKeys: undefined };
  return withTarget(offering, signals, async (ssh) => work(await ssh.acceptedKey(), ssh));
}

function byHand(target: SshTarget, problem: string, step: string): DroverError {
  const subject = target.isJump ? `The jump host ${target.address} of ${target.name}` : target.name;
  return new DroverError(
    'host_command_failed',
    `${subject} ${problem}.`,
    `${step} for user "${target.user}" there, then run \`drover ssh-key rotate\` again.`,
  );
}

/** A login that cannot run commands, as on many jump hosts, may have had its key changed by hand. */
function orWhyNot({ isJump }: SshTarget, edit: Promise<KeyFile>): Promise<KeyFile | string> {
  return edit.catch((error: unknown) => {
    // A forced command that only waits, as some jump hosts have, will never start a shell.
    if (isJump && hasCode(error, 'host_unreachable') && error.data?.stage === 'shell') {
      return 'it starts no shell';
    }
    if (!hasCode(error, 'host_command_failed', 'disk_full')) throw error;
    return error.message;
  });
}

function reasonOf(edit: KeyFile | string): string {
  if (typeof edit === 'string') return ` (${edit})`;
  return edit.hadOldKey ? '' : ' (the key that it accepts is not in ~/.ssh/authorized_keys)';
}

/** Throws unless a fresh connection with the new key leads to the account that `from` led to. */
function prove(
  target: SshTarget,
  move: LoginMove,
  from: string,
  added: KeyFile | string,
): Promise<void> {
  const to = move.keys.privateKey;
  const authorise = `Authorise "${publicKeyOf(to)}"`;
  return withFirstOf([to, from], target, move, async (accepted, ssh) => {
    if (accepted !== to) {
      throw byHand(target, `does not accept the new key${reasonOf(added)}`, authorise);
    }
    if (typeof added === 'string' && target.isJump) return;
    const { home } = await editAuthorizedKeys(ssh, 'look', { from, to });
    if (typeof added === 'string' || home === added.home) return;
    throw byHand(target, 'gives the new key another home directory', authorise);
  });
}

/** A key's options may let it log in to a jump host, and yet not through it. */
async function proveOnward(jump: SshTarget, next: SshTarget, move: LoginMove): Promise<void> {
  const hop = { ...jump, keys: () => [move.keys.privateKey], reloadKeys: undefined };
  const through = { ...next, jumps: [...jump.jumps, hop] };
  await withTarget(through, move.signals, (ssh) => ssh.acceptedKey());
}

async function retireOldKey(target: SshTarget, move: LoginMove): Promise<void> {
  const { privateKey: to, oldPrivateKey: from } = move.keys;
  const removed = await withFirstOf([to], target, move, (_accepted, ssh) =>
    orWhyNot(target, editAuthorizedKeys(ssh, 'remove', { from, to })),
  );
  await withFirstOf([from, to], target, move, async (accepted) => {
    if (accepted !== from) return;
    const problem = `still accepts the old key${reasonOf(removed)}`;
    throw byHand(target, problem, `Remove "${publicKeyOf(from)}"`);
  });
}

export async function moveLogin(target: SshTarget, move: LoginMove): Promise<void> {
  const { keys, uploaded } = move;
  const to = keys.privateKey;
  const present = uploaded ?? keys.oldPrivateKey;
  const found = await withFirstOf([present, to], target, move, async (accepted, ssh) => {
    if (accepted !== present) return accepted === to ? 'moved' : 'agent';
    await move.mayChange?.(ssh);
    const change = { from: present, to, own: keys.oldPrivateKey };
    return { added: await orWhyNot(target, editAuthorizedKeys(ssh, 'add', change)) };
  });
  if (typeof found === 'object') await prove(target, move, present, found.added);
  if (move.next && found !== 'agent') await proveOnward(target, move.next, move);
  if (uploaded) await move.eraseUpload();
  // A host with an uploaded key may have had Drover's old one as well.
  if (typeof found === 'object' || (uploaded && found === 'moved')) {
    await retireOldKey(target, move);
  }
}

import { DroverError } from '#api/error';
import type { Hop, SshTarget } from './target.ts';

export type Stage = 'lookup' | 'tcp' | 'hostKey' | 'login';

export type Fault =
  | { kind: 'unreachable'; stage: Stage; cause: string; next?: string; timedOut?: boolean }
  /** Hung up before showing a host key, as an sshd does beyond its `MaxStartups`. */
  | { kind: 'dropped' }
  /** The hop before this one would not forward to it. */
  | { kind: 'notForwarded' }
  | { kind: 'keyChanged'; pinned: string; presented: string }
  | { kind: 'keyUnknown'; presented: string }
  | {
      kind: 'loginRefused';
      hint?: string;
      /** What the server wants instead, where no other key would do. */
      demand?: string;
      /** Counts the keys that were tried, if `MaxAuthTries` left others untried. */
      cutOffAfter?: number;
    };

/** Names no host, so that each host waiting on a shared jump connection can make its own message from it. */
export class HopFailure extends Error {
  constructor(readonly fault: Fault) {
    super(fault.kind);
  }
}

export function isFault(error: unknown, ...kinds: Fault['kind'][]): error is HopFailure {
  return error instanceof HopFailure && kinds.includes(error.fault.kind);
}

/** A server's words, on one short line. The end of a long banner is what explains a refusal. */
export function quotable(text: string): string {
  return text
    .replace(/[\p{C}\s]+/gu, ' ')
    .trim()
    .slice(-200);
}

export function cannotReach(stage: Stage, cause: string, timedOut?: boolean): HopFailure {
  return new HopFailure({ kind: 'unreachable', stage, cause: cause.slice(0, 300), timedOut });
}

export const COMPARE_HOST_KEY =
  'Compare it with `cat /etc/ssh/ssh_host_*_key.pub | ssh-keygen -lf -` on that machine.';

const NEXT_BY_STAGE: Record<Stage, string> = {
  lookup: 'Check its address, and that the name resolves where Drover or its jump host runs.',
  tcp: 'Check its address, its network and its sshd.',
  hostKey: 'Give its sshd an Ed25519, ECDSA or RSA host key, and ciphers that are current.',
  login: "Its sshd's log says why.",
};

/** Describes the failure to log in to `hops[index]`. The last hop is the target. */
export function describeFault(target: SshTarget, index: number, fault: Fault): DroverError {
  const { name, jumps } = target;
  const atFault = fault.kind === 'notForwarded' ? index - 1 : index;
  const hop: Hop = jumps[atFault] ?? target;
  const jump = atFault < jumps.length || target.isJump ? hop.address : undefined;
  const subject = jump ? `The jump host ${jump} of ${name}` : name;
  const at = (stage: Stage): object => (jump ? { stage, jump } : { stage });
  const trust = (presented: string): string =>
    `${COMPARE_HOST_KEY} If it matches, ` +
    `run \`drover host trust ${name} ${presented}${jump ? ` --jump ${jump}` : ''}\`.`;
  const down = (stage: Stage, cause: string, next: string): DroverError => {
    const message = `${subject} is unreachable over SSH: ${cause}.`;
    return new DroverError('host_unreachable', message, next, { ...at(stage) });
  };

  switch (fault.kind) {
    case 'unreachable': {
      const { stage, cause, next = NEXT_BY_STAGE[stage], timedOut } = fault;
      return Object.assign(down(stage, cause, next), { timedOut });
    }
    case 'dropped':
      return down(
        'tcp',
        'it closed the connection before the handshake',
        "Check its address, its network, and its sshd's MaxStartups and PerSourcePenalties.",
      );
    case 'notForwarded':
      return new DroverError(
        'host_unreachable',
        `${subject} refuses to forward to ${(jumps[index] ?? target).address}.`,
        "Check AllowTcpForwarding and PermitOpen in its sshd_config, and the key's options there.",
        { ...at('tcp') },
      );
    case 'keyChanged':
      return new DroverError(
        'host_key_changed',
        `${subject} presents the host key ${fault.presented}, but ${fault.pinned} is pinned.`,
        trust(fault.presented),
        { ...at('hostKey'), pinned: fault.pinned, presented: fault.presented },
      );
    case 'keyUnknown':
      return new DroverError(
        'host_key_unknown',
        `${subject} presents the host key ${fault.presented}. None is pinned, and trust on first use is off.`,
        trust(fault.presented),
        { ...at('hostKey'), presented: fault.presented },
      );
    case 'loginRefused':
      if (fault.demand) {
        return new DroverError(
          'host_auth_failed',
          `${subject} does not let user "${hop.user}" in: ${fault.demand}.`,
          'Drover has only keys, and answers no question. Let a key be enough for that user, as ' +
            '`AuthenticationMethods publickey` does in sshd_config. A second key can come from DROVER_SSH_AGENT.',
          { ...at('login'), wantsMore: true },
        );
      }
      return new DroverError(
        'host_auth_failed',
        `${subject} refused the key for user "${hop.user}"${fault.hint ? ` (${fault.hint})` : ''}.`,
        "Put the key's public half in that user's ~/.ssh/authorized_keys (`drover host key` prints " +
          `Drover's own, which is offered only where no key was uploaded), then run \`drover host attach ${name}\`.`,
        { ...at('login') },
      );
  }
}

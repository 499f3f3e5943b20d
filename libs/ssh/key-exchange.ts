// Explains a failure to agree on a key exchange with a server.
import { HopFailure, quotable } from './failure.ts';

const ML_KEM = 'mlkem768x25519-sha256';
const KEXINIT = 20;
/** RFC 4253: a packet's length, its padding's length, its type and a cookie come before the list. */
const [TYPE_AT, LIST_AT] = [5, 26];

/** Reads the server's first packet, which is unencrypted. ssh2 does not expose its content. */
function offeredIn(opening: Buffer): string[] {
  const version = /^SSH-.*\r?\n/m.exec(opening.toString('latin1'));
  const packet = opening.subarray(version ? version.index + version[0].length : 0);
  if (packet.length < LIST_AT || packet[TYPE_AT] !== KEXINIT) return [];
  const list = packet.toString('latin1', LIST_AT, LIST_AT + packet.readUInt32BE(LIST_AT - 4));
  return list.split(',').filter((name) => !/^(ext-info|kex-strict)-/.test(name));
}

export function noSharedKeyExchange(opening: Buffer): HopFailure {
  const offered = offeredIn(opening);
  const allow = 'curve25519-sha256 to KexAlgorithms in its sshd_config.';
  return new HopFailure({
    kind: 'unreachable',
    stage: 'hostKey',
    cause: `for key exchange it offers only ${quotable(offered.join(', ')) || 'unknown methods'}`,
    // ssh2 offers ML-KEM whenever Node supports it, so this Node does not.
    next: offered.includes(ML_KEM)
      ? `${ML_KEM} needs Node 24.7 or later, and this replica runs ${process.versions.node}. Upgrade Node, or add ${allow}`
      : `Add ${allow}`,
  });
}

import { userInfo } from 'node:os';
import { SYSTEM } from '#api/actor';
import { recordEvent } from '#events/log';
import type { HubLocation } from '#host/inspect';
import { parseSshAddress } from '#ssh/address';
import type { HostKey } from '#ssh/keys';
import { SshPool } from '#ssh/pool';
import { transact } from '#store/database';
import { json } from '#store/values';
import type { Fleet } from './context.ts';
import { invalidField } from './entry.ts';
import { type Host, staleGeneration } from './hosts.ts';

export function sealLoginKey({ sealer }: Fleet, name: string, privateKey: string): Buffer {
  return sealer.seal(`login key ${name}`, privateKey);
}

export function hubLocation({ entry, facts }: Host): HubLocation {
  return { evenerPath: entry.evenerPath, configPath: entry.configPath, knownBinary: facts.binary };
}

/** The first key that any replica sees is pinned, and all the others then hold the host to it. */
function pinHostKey({ db }: Fleet, host: Host, seen: HostKey): Promise<HostKey> {
  return transact(db, async (tx) => {
    const row = await tx
      .selectFrom('hosts')
      .select('host_key')
      .where('name', '=', host.name)
      .where('generation', '=', host.generation)
      .forUpdate()
      .executeTakeFirst();
    if (!row) throw staleGeneration(host.name);
    if (row.host_key && row.host_key.fingerprint !== seen.fingerprint) return row.host_key;
    await tx
      .updateTable('hosts')
      .set('host_key', json(seen))
      .where('name', '=', host.name)
      .execute();
    if (!row.host_key) {
      await recordEvent(tx, SYSTEM, { type: 'host.key_pinned', host: host.name, data: seen });
    }
    return seen;
  });
}

/** Connects on first use. The caller closes the pool. */
export function dialHost(fleet: Fleet, host: Host): SshPool {
  const { name, entry, sealed_key } = host;
  const address = parseSshAddress(entry.address);
  if (!address) throw invalidField('address', 'cannot be dialled');
  return new SshPool({
    name,
    host: address.host,
    port: address.port,
    user: address.user ?? entry.user ?? userInfo().username,
    privateKey: sealed_key
      ? fleet.sealer.open(`login key ${name}`, sealed_key)
      : fleet.installation.sshPrivateKey,
    hostKey: host.host_key ?? undefined,
    pinHostKey: (seen) => pinHostKey(fleet, host, seen),
    timeoutMs: fleet.timing.sshTimeoutMs,
  });
}

/** Runs `work` over a connection of its own, which is cut as soon as any signal aborts. */
export async function withSsh<Result>(
  fleet: Fleet,
  host: Host,
  signals: AbortSignal[],
  work: (ssh: SshPool) => Promise<Result>,
): Promise<Result> {
  const signal = AbortSignal.any(signals);
  signal.throwIfAborted();
  const ssh = dialHost(fleet, host);
  const close = (): void => ssh.close();
  signal.addEventListener('abort', close);
  try {
    return await work(ssh);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}

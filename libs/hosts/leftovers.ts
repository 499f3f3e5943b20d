// What Drover has put on a machine that it leaves, and whether another host still needs it.
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import type { HostEntry } from '#api/hosts';
import { isSameSshd } from '#ssh/address';
import type { Db, Tx } from '#store/database';
import type { HostFacts, StoredJump, StoredMachine } from '#store/schema';
import { placeOf } from './dial.ts';
import type { Host } from './hosts.ts';

export interface Leftovers {
  /** Whether there is anything to remove from the machine, even if only Drover's line in `authorized_keys`. */
  withdraw: boolean;
  providers: string[];
}

export const NO_LEFTOVERS: Leftovers = { withdraw: false, providers: [] };

export async function pushedProviders(db: Db | Tx, host: string): Promise<string[]> {
  const rows = await db
    .selectFrom('credential_deliveries')
    .select('provider')
    .where('host', '=', host)
    .where('may_hold', '=', true)
    .orderBy('provider')
    .execute();
  return rows.map(({ provider }) => provider);
}

/** An address that Drover has never reached is not dialled just to check for leftovers. */
export function leftByRemoval(host: Host, providers: string[]): Leftovers {
  const isKnown = host.host_key?.type !== undefined || host.facts.account !== undefined;
  // A host with an uploaded key may have had Drover's before.
  const mayHaveLine = host.sealed_key === null ? isKnown : host.online;
  return { withdraw: providers.length > 0 || mayHaveLine, providers };
}

export function leftByUpdate(host: Host, providers: string[]): Leftovers {
  const hasLine = host.sealed_key === null && host.facts.account !== undefined;
  return { withdraw: providers.length > 0 || hasLine, providers };
}

/** Whether an edit changes how the hub is reached. Only a login shows whether it is a different hub. */
export function changesRoute(host: Host, entry: HostEntry, jumps: StoredJump[]): boolean {
  const routeOf = ({ address, user, configPath }: HostEntry, hops: StoredJump[]) => [
    [address, user, configPath],
    ...hops.map((hop) => [hop.address, hop.user]),
  ];
  return !isDeepStrictEqual(routeOf(host.entry, host.jumps), routeOf(entry, jumps));
}

export function isSameHub(a: StoredMachine, b: StoredMachine): boolean {
  if (a.facts.account === undefined || a.facts.account !== b.facts.account) return false;
  if (a.host_key?.fingerprint !== b.host_key?.fingerprint) return false;
  return a.facts.stateRoot && b.facts.stateRoot
    ? a.facts.stateRoot === b.facts.stateRoot
    : a.entry.configPath === b.entry.configPath;
}

/** The other registered hosts that lead to the same hub. */
export async function hostsOfSameHub(db: Db, machine: StoredMachine): Promise<string[]> {
  const hosts = await db
    .selectFrom('hosts')
    .select(['name', 'entry', 'host_key', 'facts'])
    .where('removed_at', 'is', null)
    .where(sql`facts ->> 'account'`, '=', machine.facts.account ?? '')
    .execute();
  return hosts.filter((host) => isSameHub(host, machine)).map(({ name }) => name);
}

interface MachineLogin {
  entry: HostEntry;
  host_key: StoredMachine['host_key'];
  keys_file: HostFacts['keysFile'] | null;
  uploaded: boolean;
  jumps: StoredJump[];
}

/** Every host, and every other machine that Drover has still to clean. */
async function machineLogins(tx: Tx): Promise<MachineLogin[]> {
  const { rows } = await sql<MachineLogin>`
    with unfinished as (select * from remnants where cleared_at is null and not leaving
      and (withdraw or uninstall and not uninstalled))
    select entry, host_key, facts ->> 'keysFile' as keys_file,
      sealed_key is not null as uploaded, jumps
    from hosts
    where removed_at is null or name in (select host from unfinished where machine is null)
    union all
    select machine -> 'entry', machine -> 'host_key', machine -> 'facts' ->> 'keysFile',
      sealed_key is not null, jumps
    from unfinished where machine is not null`.execute(tx);
  return rows;
}

/** Whether Drover's key logs in through this machine's `authorized_keys` for any other host. */
export async function isLineNeeded(tx: Tx, machine: StoredMachine): Promise<boolean> {
  const { user } = placeOf(machine.entry);
  const { keysFile } = machine.facts;
  const isSameLogin = (login: StoredJump): boolean =>
    placeOf(login).user === user &&
    (isSameSshd(login.address, machine.entry.address) ||
      (login.hostKey !== undefined && login.hostKey.fingerprint === machine.host_key?.fingerprint));
  // A home on a network drive may be shared with any host of the same user whose file is not yet known.
  const sharesFile = ({ keys_file, entry }: MachineLogin): boolean =>
    keys_file === null
      ? keysFile?.startsWith('network:') === true && placeOf(entry).user === user
      : keys_file !== '' && keys_file === keysFile;
  return (await machineLogins(tx)).some(
    (other) =>
      other.jumps.some((jump) => !jump.sealedKey && isSameLogin(jump)) ||
      (!other.uploaded &&
        (sharesFile(other) ||
          isSameLogin({ ...other.entry, hostKey: other.host_key ?? undefined }))),
  );
}

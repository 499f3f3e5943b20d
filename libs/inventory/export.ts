import { type Actor, canSee, type Labels, matches, requireScope } from '#api/actor';
import type { Inventory, InventoryHost } from '#api/inventory';
import type { Host } from '#hosts/hosts';
import type { Db, Tx } from '#store/database';

const COLUMNS = [
  'name',
  'entry',
  'labels',
  'host_key',
  'sealed_key',
  'jumps',
  'generation',
  'incarnation_id',
  'removed_at',
  'intent',
] as const;

export type Registered = Pick<Host, (typeof COLUMNS)[number]>;

/** The hosts and tombstones that the actor sees, by name. */
export async function readRegistry(db: Db | Tx, actor: Actor): Promise<Map<string, Registered>> {
  const rows = await db.selectFrom('hosts').select(COLUMNS).orderBy('name').execute();
  return new Map(rows.filter((row) => canSee(actor, row.labels)).map((row) => [row.name, row]));
}

function exported({ name, entry, labels, host_key, sealed_key, jumps }: Registered): InventoryHost {
  const { address, user, keyPath, evenerPath, configPath, addr, roots } = entry;
  const hops = jumps.map((jump) => ({
    address: jump.address,
    user: jump.user,
    hostKey: jump.hostKey?.fingerprint,
    uploadedKey: jump.sealedKey === undefined ? undefined : true,
  }));
  return {
    name,
    address,
    user,
    hostKey: host_key?.fingerprint,
    keyPath,
    uploadedKey: sealed_key && !keyPath ? true : undefined,
    jumps: hops.length > 0 ? hops : undefined,
    evenerPath,
    configPath,
    addr,
    roots,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
  };
}

/** How each host is reached and set up. It holds no secret, and nothing of a host's state. */
export async function exportInventory(db: Db, actor: Actor, selector: Labels): Promise<Inventory> {
  requireScope(actor, 'read');
  const hosts = [...(await readRegistry(db, actor)).values()];
  return {
    hosts: hosts.filter((host) => !host.removed_at && matches(selector, host.labels)).map(exported),
  };
}

// An edit may point a host at another machine, or only at another route to the same one. The old login is kept as an
// undecided remnant, until a login with the new entry shows which it is.
import { SYSTEM } from '#api/actor';
import { DroverError } from '#api/error';
import type { Tx } from '#store/database';
import type { HostFacts } from '#store/schema';
import { NOW } from '#store/values';
import type { Host } from './hosts.ts';
import {
  isSameHub,
  type Leftovers,
  leftByUpdate,
  NO_LEFTOVERS,
  pushedProviders,
} from './leftovers.ts';
import { clearRemnant, formerMachines, type Remnant } from './remnants.ts';

const MAX_FORMER_MACHINES = 16;

/** What must be cleaned off the present machine, if an edit turns out to lead to another. */
export async function leftByRepointing(tx: Tx, host: Host): Promise<Leftovers> {
  const formers = await formerMachines(tx, host.name);
  const undecided = formers.find((former) => former.undecided);
  if (undecided) {
    // Drover has never logged in with the present entry, so it has left nothing there.
    await tx
      .updateTable('remnants')
      .set({ retry_at: NOW })
      .where('id', '=', undecided.id)
      .execute();
    return NO_LEFTOVERS;
  }
  if (formers.length >= MAX_FORMER_MACHINES) {
    throw new DroverError(
      'conflict',
      `${host.name} has left keys on ${MAX_FORMER_MACHINES} earlier machines, which is the limit.`,
      'Clear one of those remnants first; `drover remnant list` shows them.',
    );
  }
  return leftByUpdate(host, await pushedProviders(tx, host.name));
}

/** The host no longer counts as holding what was pushed before this remnant's edit. */
export async function forgetEarlierPushes(tx: Tx, { host, created_at }: Remnant): Promise<void> {
  await tx
    .updateTable('credential_deliveries')
    .set({ state: 'revoked', may_hold: false, reason: null })
    .where('host', '=', host)
    .where('revision', 'is', null)
    .where('at', '<=', created_at)
    .execute();
}

/** `facts` are what a login with the host's present entry has just shown. */
export async function decideFormerMachine(tx: Tx, host: Host, facts: HostFacts): Promise<void> {
  const former = (await formerMachines(tx, host.name)).find(({ undecided }) => undecided);
  if (!former?.machine) return;
  if (isSameHub(former.machine, { ...host, facts })) return clearRemnant(tx, SYSTEM, former);
  await forgetEarlierPushes(tx, former);
  await tx
    .updateTable('remnants')
    .set({ undecided: false, ...(former.open && { retry_at: NOW }) })
    .where('id', '=', former.id)
    .execute();
}

/** On a removal, an undecided former machine is cleaned too. True if there is one, since it has the pushed keys. */
export async function leaveUndecidedMachine(
  tx: Tx,
  name: string,
  keepKeys: boolean,
): Promise<boolean> {
  const { numUpdatedRows } = await tx
    .updateTable('remnants')
    .set({ undecided: false, retry_at: NOW, ...(keepKeys && { withdraw: false, providers: '[]' }) })
    .where('host', '=', name)
    .where('undecided', '=', true)
    .executeTakeFirstOrThrow();
  return numUpdatedRows > 0n;
}

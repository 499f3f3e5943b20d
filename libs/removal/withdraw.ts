// Taking Drover's keys off a machine that it leaves.
import { DroverError } from '#api/error';
import { clearKey, listInstances } from '#credentials/key-transfer';
import { withKeysGate } from '#credentials/key-worker';
import type { DeployContext } from '#deploys/context';
import { raiseFence, refuseIfOtherOwner } from '#deploys/fencing';
import { startStoppedHub } from '#deploys/start-hub';
import { recordEvent } from '#events/log';
import { withdrawKeys } from '#host-shell/authorized-keys';
import { openBridge } from '#host-shell/bridge';
import { readFence } from '#host-shell/fence';
import { hasHubState, inspectHost, type Inspection } from '#host-shell/inspect';
import { stopHub } from '#host-shell/lifecycle';
import { forgetEarlierPushes } from '#hosts/former-machines';
import { confirmGate, type HeldGate, withGate } from '#hosts/gate';
import type { Host } from '#hosts/hosts';
import { isLineNeeded, pushedProviders, hostsOfSameHub } from '#hosts/leftovers';
import { findRemnant, type Remnant } from '#hosts/remnants';
import type { SshPool } from '#ssh/pool';
import { lockUntilCommit, transact } from '#store/database';
import type { Job } from '#work/jobs';

export interface Leaving {
  context: DeployContext;
  job: Job<unknown>;
  remnant: Remnant;
  /** The entry that led to the machine, with what the machine has just said of itself. */
  host: Host;
  /** The host's own, unless this is a former machine. */
  gate: HeldGate;
  ssh: SshPool;
  seen: Inspection;
}

async function clearOnHub(
  { context, host, ssh, seen }: Leaving,
  providers: string[],
): Promise<void> {
  const protocol = seen.launchCheck?.protocol ?? context.protocolVersion;
  const { client } = await openBridge(ssh, seen.location, protocol);
  try {
    const instances = await listInstances(host.name, client);
    for (const provider of providers) {
      await clearKey(client, instances, provider).catch((error: unknown) => {
        const cause = (error as Error).message.slice(0, 500);
        const message = `The hub did not clear the ${provider} key: ${cause}.`;
        throw new DroverError('hub_unavailable', message, 'Try again.');
      });
    }
  } finally {
    client.close();
  }
}

/** Only the hub knows how it stores keys, so a stopped hub is started for as long as this takes. */
function clearOnStoppedHub(leaving: Leaving, providers: string[]): Promise<void> {
  const { context, job, remnant, host, ssh, seen } = leaving;
  const work = async (gate: HeldGate): Promise<void> => {
    await startStoppedHub(context, job.actor, host, gate, ssh, seen);
    try {
      await clearOnHub(leaving, providers);
    } finally {
      const fenced = await raiseFence(context, host, gate, ssh);
      await stopHub(fenced, await inspectHost(ssh, seen.location));
    }
  };
  return remnant.machine
    ? withGate(context, { host: host.name, purpose: 'teardown' }, work)
    : work(leaving.gate);
}

async function clearOnMachine(given: Leaving, providers: string[]): Promise<void> {
  const { host, ssh } = given;
  // The entry's path may be wrong, and can no longer be edited.
  const seen = given.seen.digest
    ? given.seen
    : await inspectHost(ssh, { ...given.seen.location, evenerPath: undefined });
  const leaving = { ...given, seen };
  if (seen.endpoint?.state === 'stopped') return clearOnStoppedHub(leaving, providers);
  if (seen.digest) return clearOnHub(leaving, providers);
  if (!(await hasHubState(ssh, seen.location, host.facts.stateRoot))) return;
  throw new DroverError(
    'hub_unavailable',
    `There is no hub at ${given.seen.binary} to clear them with, but its state is still there.`,
    'Put the hub back, or delete the keys by hand and run `drover remnant recover`.',
  );
}

/** A key that was also pushed to this hub under another host's name is kept for that host. */
export async function clearPushedKeys(leaving: Leaving): Promise<void> {
  const { context, job, host, gate } = leaving;
  if (leaving.remnant.providers.length === 0) return;
  // Waits for any push that was running at the removal.
  await withKeysGate(context, job, async () => {
    const remnant = await findRemnant(context.db, leaving.remnant.id);
    if (!remnant || remnant.cleared_at) return;
    const kept = new Set<string>();
    for (const twin of await hostsOfSameHub(context.db, host)) {
      if (remnant.undecided && twin === host.name) continue;
      for (const provider of await pushedProviders(context.db, twin)) kept.add(provider);
    }
    const providers = remnant.providers.filter((provider) => !kept.has(provider));
    if (providers.length > 0) await clearOnMachine(leaving, providers);
    await transact(context.db, async (tx) => {
      await confirmGate(tx, gate);
      await tx
        .updateTable('remnants')
        .set({ providers: '[]' })
        .where('id', '=', remnant.id)
        .execute();
      if (remnant.undecided) await forgetEarlierPushes(tx, remnant);
      for (const provider of providers) {
        const data = { provider, address: host.entry.address };
        await recordEvent(tx, job.actor, { type: 'credential.revoked', host: host.name, data });
      }
    });
  });
}

/** Returns a warning if Drover's key can still log in although no other host needs it. */
export async function withdrawLoginKey(leaving: Leaving): Promise<string | undefined> {
  const { context, job, remnant, host, gate, ssh } = leaving;
  const isNeeded = await transact(context.db, async (tx) => {
    // Of several hosts that leave one account at once, the last to get here takes the line out.
    await lockUntilCommit(tx, 'registry');
    await confirmGate(tx, gate);
    await tx.updateTable('remnants').set({ leaving: true }).where('id', '=', remnant.id).execute();
    return isLineNeeded(tx, host);
  });
  if (isNeeded) return undefined;
  // A copy of this installation, restored from a backup, has the same key and may be using it.
  const fence = await readFence(ssh);
  if (fence?.entry === host.incarnation_id) await refuseIfOtherOwner(context, host, fence);

  const keys = await context.installation.reloadSshKeys();
  const accepted = await ssh.acceptedKey();
  if (await withdrawKeys(ssh, keys)) {
    const data = { address: host.entry.address };
    await transact(context.db, (tx) =>
      recordEvent(tx, job.actor, { type: 'ssh_key.withdrawn', host: host.name, data }),
    );
  } else if (accepted && [keys.privateKey, keys.oldPrivateKey].includes(accepted)) {
    return `${host.entry.address} accepts Drover's key, but not through ~/.ssh/authorized_keys. Take it out by hand.`;
  }
  return undefined;
}

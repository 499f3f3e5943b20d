// The job that cleans a machine which Drover no longer uses. Each step is recorded on the remnant. Drover's line in
// authorized_keys is removed last, since every other step needs it.
import { explain, isAboutHost } from '#api/error';
import type { DeployContext } from '#deploys/context';
import { identityOf } from '#deploys/survey';
import { inspectHost } from '#host-shell/inspect';
import { saveFacts } from '#hosts/attachment';
import type { Dialer } from '#hosts/context';
import { hubLocation, sshTarget, withSsh, withTarget } from '#hosts/dial';
import { decideFormerMachine } from '#hosts/former-machines';
import { type HeldGate, withGate } from '#hosts/gate';
import { findHost, type Host } from '#hosts/hosts';
import { findRemnant, needsCleaning, type Remnant } from '#hosts/remnants';
import type { SshTarget } from '#ssh/target';
import { transact } from '#store/database';
import type { Job } from '#work/jobs';
import { uninstall } from './uninstall.ts';
import { clearPushedKeys, type Leaving, withdrawLoginKey } from './withdraw.ts';

/** Time to correct a mistyped address, before the original machine loses its API keys. */
const UNDECIDED_GRACE_SEC = 10 * 60;

type CleanUpJob = Job<{ remnantId: string }>;

/** Logs in with the new entry to see where it leads. Returns why not, if that fails. */
async function decide(
  dialer: Dialer,
  host: Host,
  signals: AbortSignal[],
): Promise<string | undefined> {
  try {
    const seen = await withSsh(dialer, host, signals, (ssh) => inspectHost(ssh, hubLocation(host)));
    await transact(dialer.db, async (tx) => {
      // The lock keeps another edit from coming between this check and the decision.
      const now = await tx
        .selectFrom('hosts')
        .selectAll()
        .where('name', '=', host.name)
        .forUpdate()
        .executeTakeFirst();
      if (now?.generation !== host.generation || now.removed_at) return;
      await saveFacts(tx, now, identityOf(seen));
      await decideFormerMachine(tx, now, identityOf(seen));
    });
    return undefined;
  } catch (error) {
    if (!isAboutHost(error)) throw error;
    return explain(error);
  }
}

/** The login for the machine to clean: a removed host's is in its tombstone, and a former machine's in the remnant. */
function loginFor(dialer: Dialer, row: Host, remnant: Remnant): { host: Host; target: SshTarget } {
  if (!remnant.machine) return { host: row, target: sshTarget(dialer, row) };
  const { machine, sealed_key, jumps, generation, incarnation_id } = remnant;
  const host = { ...row, ...machine, sealed_key, jumps, generation, incarnation_id };
  const target = sshTarget(dialer, host);
  // New pins would be saved in the host's row, which now describes another machine.
  for (const hop of [target, ...target.jumps]) {
    Object.assign(hop, { pinHostKey: () => Promise.resolve(hop.hostKey) });
  }
  return { host, target };
}

function mayClearUndecided({ age_sec, machine, providers }: Remnant, host: Host): boolean {
  const hasOtherPin = machine?.host_key?.fingerprint !== host.host_key?.fingerprint;
  return providers.length > 0 && (hasOtherPin || age_sec >= UNDECIDED_GRACE_SEC);
}

async function clean(
  context: DeployContext,
  job: CleanUpJob,
  gate: HeldGate,
): Promise<string | undefined> {
  const { db } = context;
  const signals = [job.signal, gate.lost];
  let remnant = await findRemnant(db, job.input.remnantId);
  const row = await findHost(db, job.host);
  if (!row || !remnant) return undefined;
  let obstacle: string | undefined;
  if (remnant.undecided) {
    obstacle = await decide(context, row, signals);
    remnant = await findRemnant(db, remnant.id);
  }
  if (!remnant || !needsCleaning(remnant)) return undefined;
  const waiting =
    `Drover keeps its way in to ${remnant.machine?.entry.address} until a login with the new entry ` +
    `shows whether that is the same machine. ${obstacle ?? ''}`.trimEnd();
  if (remnant.undecided && !mayClearUndecided(remnant, row)) return waiting;

  const { host, target } = loginFor(context, row, remnant);
  return withTarget(target, signals, async (ssh) => {
    const seen = await inspectHost(ssh, hubLocation(host));
    const machine = { ...host, facts: { ...host.facts, ...identityOf(seen) } };
    const leaving: Leaving = { context, job, remnant, host: machine, gate, ssh, seen };
    await clearPushedKeys(leaving);
    if (remnant.undecided) return waiting;
    if (remnant.uninstall && !remnant.uninstalled) await uninstall(leaving);
    if (!remnant.withdraw) return undefined;
    const warning = await withdrawLoginKey(leaving);
    await db
      .updateTable('remnants')
      .set({ withdraw: false })
      .where('id', '=', remnant.id)
      .execute();
    return warning;
  });
}

/** Returns what the caller should be told, if anything was left on purpose. */
export async function runCleanUp(
  context: DeployContext,
  job: CleanUpJob,
): Promise<string | undefined> {
  const remnant = await findRemnant(context.db, job.input.remnantId);
  // Waiting for a former machine must not keep the host's present one busy.
  const host = remnant?.machine ? `${job.host}:${remnant.id}` : job.host;
  const want = { host, purpose: 'teardown', waitMs: context.timing.leaseMs, signal: job.signal };
  return withGate(context, want, (gate) => clean(context, job, gate));
}

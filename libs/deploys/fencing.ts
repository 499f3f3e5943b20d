import { sql } from 'kysely';
import { type Actor, requireScope } from '#api/actor';
import { DroverError } from '#api/error';
import type { HostView } from '#api/hosts';
import { recordEvent } from '#events/log';
import { type Fence, FencedHost } from '#host-shell/fence';
import type { JobContext } from '#hosts/context';
import { withSsh } from '#hosts/dial';
import { confirmGate, type GateClaim, withJobGate } from '#hosts/gate';
import { findHost, type Host, hostStatus, requireHost } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import type { SshPool } from '#ssh/pool';
import { type Db, transact } from '#store/database';
import type { Job, JobKind } from '#work/jobs';
import type { DeployContext, InspectContext } from './context.ts';
import { checkSystem, homeIsShared, identityOf, surveyHost } from './survey.ts';

export const ADOPT: JobKind<null, void> = { name: 'adopt', timeoutMs: 2 * 60_000 };

/** The registered host that raised a fence. */
function writerOf(db: Db, { entry }: Fence): Promise<Pick<Host, 'name' | 'facts'> | undefined> {
  return db
    .selectFrom('hosts')
    .select(['name', 'facts'])
    .where(sql`incarnation_id::text`, '=', entry)
    .where('removed_at', 'is', null)
    .executeTakeFirst();
}

async function otherOwner(
  { db, installation }: InspectContext,
  host: Host,
  found: Fence,
  epoch: number,
): Promise<string | undefined> {
  if (found.installation !== installation.id) return 'another Drover installation manages it';
  if (found.entry !== host.incarnation_id) {
    const twin = await writerOf(db, found);
    if (twin)
      return `it is the same machine and account as the host ${twin.name}, or shares its home`;
  }
  const issued =
    found.entry === host.incarnation_id ? (await findHost(db, host.name))?.fence_epoch : epoch;
  return found.epoch <= (issued ?? 0)
    ? undefined
    : 'its fence is newer than this database, as after a restore from a backup';
}

/** Throws if the fence on a host says that someone else is entitled to change it. */
export async function checkFence(
  context: InspectContext,
  host: Host,
  gate: GateClaim,
  found: Fence | undefined,
): Promise<void> {
  await transact(context.db, (tx) => confirmGate(tx, gate));
  await refuseIfOtherOwner(context, host, found, gate.epoch);
}

/** Without a gate's epoch to compare with, a removed entry's fence is treated as older than the next one. */
export async function refuseIfOtherOwner(
  context: InspectContext,
  host: Host,
  found: Fence | undefined,
  epoch: number = Infinity,
): Promise<void> {
  const objection = found && (await otherOwner(context, host, found, epoch));
  if (!objection) return;
  throw new DroverError(
    'host_fenced',
    `Drover will not change ${host.name}: ${objection}.`,
    host.removed_at
      ? 'Uninstall it by hand, then run `drover remnant recover` with the id from `drover remnant list`.'
      : `To take it over, run \`drover host adopt ${host.name}\`.`,
  );
}

function ownFence({ installation }: InspectContext, host: Host, { epoch }: GateClaim): Fence {
  return { installation: installation.id, entry: host.incarnation_id, epoch, name: host.name };
}

/** Saved before the fence is written, so that no fence from this database is ever ahead of it. */
function noteEpoch(db: Db, gate: GateClaim): Promise<unknown> {
  return transact(db, async (tx) => {
    await confirmGate(tx, gate);
    return tx
      .updateTable('hosts')
      .set({ fence_epoch: gate.epoch })
      .where('name', '=', gate.host)
      .execute();
  });
}

/** From here on, the host refuses the scripts of every earlier holder of the gate. */
export function raiseFence(
  context: InspectContext,
  host: Host,
  gate: GateClaim,
  ssh: SshPool,
  lastSeen?: string,
): Promise<FencedHost> {
  const mayReplace = async (found: Fence | undefined): Promise<void> => {
    await checkFence(context, host, gate, found);
    await noteEpoch(context.db, gate);
  };
  return FencedHost.raise(ssh, ownFence(context, host, gate), mayReplace, lastSeen);
}

/** Takes a host over from whoever's fence it has. Its hub is not touched. */
export async function adoptHost(
  context: JobContext,
  actor: Actor,
  given: string,
): Promise<HostView> {
  requireScope(actor, 'hosts:operate');
  const { name } = await requireHost(context.db, actor, given);
  await context.jobs.run(ADOPT, actor, name, null);
  return hostStatus(context.db, actor, name);
}

export function runAdopt(context: DeployContext, job: Job<null>): Promise<void> {
  const { actor, host: name, signal } = job;
  return withJobGate(context, job, 'adopt', async (gate) => {
    await refuseIfRemnant(context.db, name);
    const host = await requireHost(context.db, actor, name);
    let replaced: Partial<Fence> | undefined;
    await withSsh(context, host, [signal, gate.lost], async (ssh) => {
      const seen = await surveyHost(ssh, host);
      checkSystem(name, seen);
      await FencedHost.raise(ssh, ownFence(context, host, gate), async (found) => {
        // Taking the fence from another machine would leave that one unable to start its hub.
        const twin =
          found?.entry === host.incarnation_id
            ? undefined
            : found && (await writerOf(context.db, found));
        const account = twin?.facts?.account;
        if (account && account !== identityOf(seen).account) {
          throw homeIsShared(name, 'another machine that is a host here');
        }
        // The name may be that of a host which the event's readers cannot see.
        replaced = found && { ...found, name: undefined };
        await noteEpoch(context.db, gate);
      });
    });
    await transact(context.db, (tx) =>
      recordEvent(tx, actor, { type: 'host.adopted', host: name, data: { replaced } }),
    );
  });
}

import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { Actor } from '#api/actor';
import { DroverError, hasCode } from '#api/error';
import { recordEvent } from '#events/log';
import { inspectHost, type Inspection } from '#host-shell/inspect';
import { startHub } from '#host-shell/lifecycle';
import { hubLocation, withSsh } from '#hosts/dial';
import { confirmGate, type GateClaim, withGate } from '#hosts/gate';
import { type Host, requireHost } from '#hosts/hosts';
import type { SshPool } from '#ssh/pool';
import { transact, type Db } from '#store/database';
import { fromNow, NOW } from '#store/values';
import type { Job, JobKind } from '#work/jobs';
import type { DeployContext } from './context.ts';
import { raiseFence } from './fencing.ts';
import { awaitHealthy } from './hub-health.ts';
import { checkRestartable, protocolMismatch } from './survey.ts';

const MAX_REVIVALS = 3;
const REVIVAL_WINDOW_MS = 10 * 60_000;

/** Starts the stopped hub of an attached host, as after a reboot. True if it did. */
export const REVIVE: JobKind<null, boolean> = { name: 'revive', timeoutMs: 3 * 60_000 };

export async function startStoppedHub(
  context: DeployContext,
  actor: Actor,
  host: Host,
  gate: GateClaim,
  ssh: SshPool,
  seen: Inspection,
): Promise<void> {
  const { name } = host;
  const { launchCheck: build, location, supervisor } = seen;
  if (build?.protocol !== context.protocolVersion) throw protocolMismatch(context, name, seen);
  checkRestartable(name, seen);
  const launch = { key: randomUUID(), location, supervisor };
  await startHub(await raiseFence(context, host, gate, ssh, seen.fence), launch);
  await awaitHealthy(context, gate, ssh, launch, { build, mayBeIll: true });
  await transact(context.db, async (tx) => {
    await confirmGate(tx, gate);
    await recordEvent(tx, actor, {
      type: 'host.hub_started',
      host: name,
      data: { version: build.version },
    });
  });
}

async function countRevival(db: Db, name: string): Promise<void> {
  const recent = sql<boolean>`coalesce(revivals > 0 and revivals_since > ${fromNow(-REVIVAL_WINDOW_MS)}, false)`;
  const { numUpdatedRows } = await db
    .updateTable('hosts')
    .set({
      revivals: sql`case when ${recent} then revivals + 1 else 1 end`,
      revivals_since: sql`case when ${recent} then revivals_since else ${NOW} end`,
    })
    .where('name', '=', name)
    .where(sql<boolean>`(not ${recent} or revivals < ${MAX_REVIVALS})`)
    .executeTakeFirstOrThrow();
  if (numUpdatedRows > 0n) return;
  throw new DroverError(
    'hub_launch_failed',
    `The hub on ${name} keeps stopping. Drover starts it at most ${MAX_REVIVALS} times in ${REVIVAL_WINDOW_MS / 60_000} minutes.`,
    `Read \`drover host logs ${name}\`, then run \`drover host attach ${name}\`.`,
  );
}

export async function runRevive(
  context: DeployContext,
  { actor, host: name, signal }: Job<null>,
): Promise<boolean> {
  try {
    return await withGate(context, { host: name, purpose: 'attach' }, async (gate) => {
      const host = await requireHost(context.db, actor, name);
      if (host.intent !== 'attached') return false;
      return withSsh(context, host, [signal, gate.lost], async (ssh) => {
        const seen = await inspectHost(ssh, hubLocation(host));
        if (seen.endpoint?.state !== 'stopped') return false;
        await countRevival(context.db, name);
        await startStoppedHub(context, actor, host, gate, ssh, seen);
        return true;
      });
    });
  } catch (error) {
    // Whoever holds the gate may be the one who stopped the hub.
    if (hasCode(error, 'host_busy_operation', 'host_busy_transient')) return false;
    throw error;
  }
}

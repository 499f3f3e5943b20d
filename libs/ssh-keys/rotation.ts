// A rotation is unfinished while the installation has an old key. Each host's row says whether it
// has been moved, so any worker can carry on from Postgres alone.
import { sql } from 'kysely';
import { replaceSshKey } from '#access/installation';
import { type Actor, canSee, requireScope, requireWholeFleet, SYSTEM } from '#api/actor';
import type { SshKey, SshKeyRotation } from '#api/hosts';
import { recordEvent } from '#events/log';
import { KEY_UNMOVED } from '#hosts/login-keys';
import { type Db, lockUntilCommit, transact, type Tx } from '#store/database';
import { fromNow, NOW } from '#store/values';
import type { JobKind } from '#work/jobs';
import type { Timer } from '#work/worker';
import type { Dialer, JobContext } from '#hosts/context';

const MOVES_AT_ONCE = 16;
const UNCLEANED = 'Drover has still to clean a machine that it left. See `drover remnant list`.';

/** Moves one host, and its jump hosts, to the newest key. */
export const MOVE_KEY: JobKind<null, void> = { name: 'move-key', timeoutMs: 10 * 60_000 };

/** No rotation reaches a host's former machine, which may accept only the old key. */
const HAS_FORMER_MACHINE = sql<boolean>`exists (select from remnants
  where remnants.host = hosts.name and machine is not null)`;

/** A removed host counts for as long as its clean-up may have to log in. */
function unmovedHosts(db: Db | Tx) {
  return db.selectFrom('hosts').where(
    sql<boolean>`(${HAS_FORMER_MACHINE} or not key_moved and (removed_at is null or exists (select from remnants
        where remnants.host = hosts.name and cleared_at is null
        and (withdraw or uninstall and not uninstalled))))`,
  );
}

async function isRotating(db: Db | Tx): Promise<boolean> {
  const row = await db
    .selectFrom('installation')
    .select('id')
    .where('sealed_old_ssh_key', 'is not', null)
    .executeTakeFirst();
  return row !== undefined;
}

type RotationContext = JobContext & Dialer;

export async function getSshKey({ installation }: RotationContext, actor: Actor): Promise<SshKey> {
  requireScope(actor, 'read');
  return { publicKey: (await installation.reloadSshKeys()).publicKey };
}

export async function rotationStatus(
  context: RotationContext,
  actor: Actor,
): Promise<SshKeyRotation> {
  requireScope(actor, 'read');
  const { publicKey, oldPrivateKey } = await context.installation.reloadSshKeys();
  if (!oldPrivateKey) return { publicKey, finished: true, waiting: 0, stuck: [] };
  const unmoved = await unmovedHosts(context.db)
    .select(['name', 'labels', 'removed_at', 'key_moved', 'key_move_error'])
    .orderBy('name')
    .execute();
  const visible = unmoved.filter((host) => canSee(actor, host.labels));
  const stuck = visible.flatMap(({ name, removed_at, key_moved, key_move_error }) => {
    const reason = removed_at || key_moved ? UNCLEANED : key_move_error;
    return reason ? [{ host: name, reason }] : [];
  });
  return { publicKey, finished: false, waiting: visible.length - stuck.length, stuck };
}

/** Starts a rotation or, if the last is unfinished, tries its remaining hosts again. */
export async function rotateSshKey(
  context: RotationContext,
  actor: Actor,
): Promise<SshKeyRotation> {
  requireScope(actor, 'admin');
  requireWholeFleet(actor, 'Rotating the key');
  await transact(context.db, async (tx) => {
    await lockUntilCommit(tx, 'registry');
    const publicKey = await replaceSshKey(tx, context.sealer);
    const hosts = tx.updateTable('hosts').set(KEY_UNMOVED);
    await (publicKey ? hosts : hosts.where('key_moved', '=', false)).execute();
    if (!publicKey) return;
    await recordEvent(tx, actor, { type: 'ssh_key.rotation_started', data: { publicKey } });
  });
  return rotationStatus(context, actor);
}

/** Erases the old key once no host needs it. The lock keeps a host from being added meanwhile. */
function finishIfDone(db: Db): Promise<boolean> {
  return transact(db, async (tx) => {
    await lockUntilCommit(tx, 'registry');
    if (!(await isRotating(tx))) return true;
    if (await unmovedHosts(tx).select('name').limit(1).executeTakeFirst()) return false;
    await tx.updateTable('installation').set({ sealed_old_ssh_key: null }).execute();
    await recordEvent(tx, SYSTEM, { type: 'ssh_key.rotation_finished' });
    return true;
  });
}

/** Queues a job for each host that is due and has none, a few at a time. */
async function advanceRotation(context: RotationContext): Promise<void> {
  const { db, jobs, timing } = context;
  if (await finishIfDone(context.db)) return;
  const moving = db
    .selectFrom('jobs')
    .select('host')
    .where('kind', '=', MOVE_KEY.name)
    .where('outcome', 'is', null)
    .where('deadline', '>', NOW);
  const room = MOVES_AT_ONCE - (await moving.execute()).length;
  if (room <= 0) return;
  const due = unmovedHosts(db)
    .select('name')
    .where('removed_at', 'is', null)
    .where('key_moved', '=', false)
    .where('key_move_at', '<=', NOW)
    .where('name', 'not in', moving)
    .orderBy('key_move_at')
    .limit(room)
    .forUpdate()
    .skipLocked();
  const claimed = await db
    .updateTable('hosts')
    .set({ key_move_at: fromNow(timing.leaseMs) })
    .where('name', 'in', due)
    .returning('name')
    .execute();
  for (const { name: host } of claimed)
    await jobs.enqueue(MOVE_KEY, { actor: SYSTEM, host, input: null, key: host });
}

export function rotationTimer(context: RotationContext): Timer {
  const when = sql<boolean>`exists (select from installation where sealed_old_ssh_key is not null)`;
  return { name: 'key rotation', when, run: () => advanceRotation(context) };
}

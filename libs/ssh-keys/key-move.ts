// The job that moves one host, and each jump host before it, to Drover's newest key.
import { sql } from 'kysely';
import type { SshKeys } from '#access/installation';
import { SYSTEM } from '#api/actor';
import { DroverError, explain, hasCode, isAboutHost } from '#api/error';
import type { DeployContext } from '#deploys/context';
import { checkFence } from '#deploys/fencing';
import { recordEvent } from '#events/log';
import { readFence } from '#host-shell/fence';
import { sshTarget } from '#hosts/dial';
import { confirmGate, type HeldGate, withGate } from '#hosts/gate';
import { findHost, type Host } from '#hosts/hosts';
import { type JumpIndex, uploadedKey } from '#hosts/login-keys';
import { routeTo, upTo } from '#ssh/target';
import { transact, type Db } from '#store/database';
import { fromNow, storable } from '#store/values';
import type { Job } from '#work/jobs';
import { moveLogin } from './login-move.ts';

const JUMP_WAIT_MS = 2 * 60_000;
const RETRY_AFTER_LEASES = 6;

/** The generation stays, since open links lead to the same account as before. */
async function eraseUpload(db: Db, host: Host, index: JumpIndex, gate: HeldGate): Promise<void> {
  await transact(db, async (tx) => {
    await confirmGate(tx, gate);
    await tx
      .updateTable('hosts')
      .set(
        index === undefined
          ? { sealed_key: null, entry: sql<string>`entry - 'keyPath'` }
          : { jumps: sql<string>`jumps #- ${[String(index), 'sealedKey']}::text[]` },
      )
      .where('name', '=', host.name)
      .execute();
    const data = { jump: index === undefined ? undefined : host.jumps[index]?.address };
    await recordEvent(tx, SYSTEM, { type: 'ssh_key.upload_erased', host: host.name, data });
  });
}

/** Continues past a login that cannot be moved, since the later ones still can be. */
async function moveLogins(
  context: DeployContext,
  host: Host,
  keys: SshKeys & { oldPrivateKey: string },
  gate: HeldGate,
  signal: AbortSignal,
): Promise<void> {
  const target = sshTarget(context, host);
  const signals = [signal, gate.lost];
  const move = (index: JumpIndex) => ({
    keys,
    signals,
    uploaded: uploadedKey(context.sealer, host, index),
    eraseUpload: () => eraseUpload(context.db, host, index, gate),
  });
  const failures: DroverError[] = [];
  const keepFailure = (error: unknown): void => {
    if (!hasCode(error, 'host_command_failed', 'disk_full')) throw error;
    failures.push(error);
  };

  for (const index of target.jumps.keys()) {
    const [jump, next] = [upTo(target, index), upTo(target, index + 1)];
    // Many hosts share this jump host, so they edit its file one at a time.
    const account = `${jump.user}@${routeTo([...jump.jumps, jump])}`;
    const want = { host: account, purpose: 'key rotation', waitMs: JUMP_WAIT_MS, signal };
    await withGate(context, want, () => moveLogin(jump, { ...move(index), next })).catch(
      keepFailure,
    );
  }
  await moveLogin(target, {
    ...move(undefined),
    mayChange: async (ssh) => checkFence(context, host, gate, await readFence(ssh)),
  });
  if (failures[0]) throw failures[0];
}

async function noteFailure(
  { db, timing }: DeployContext,
  name: string,
  error: unknown,
): Promise<void> {
  // Repeating a refused login could get Drover's address banned, so that waits for the operator.
  const passes = hasCode(error, 'host_unreachable', 'host_busy_operation', 'host_busy_transient');
  await db
    .updateTable('hosts')
    .set({
      key_move_error: storable(explain(error)),
      key_move_at: passes ? fromNow(timing.leaseMs * RETRY_AFTER_LEASES) : null,
    })
    .where('name', '=', name)
    .execute();
}

export async function runKeyMove(
  context: DeployContext,
  { host: name, signal }: Job<null>,
): Promise<void> {
  const { db, installation, timing } = context;
  const want = { host: name, purpose: 'key rotation', waitMs: timing.leaseMs * 2, signal };
  try {
    await withGate(context, want, async (gate) => {
      const host = await findHost(db, name);
      const { oldPrivateKey, ...newest } = await installation.reloadSshKeys();
      if (!host || host.removed_at || host.key_moved || !oldPrivateKey) return;
      await moveLogins(context, host, { ...newest, oldPrivateKey }, gate, signal);
      await transact(db, async (tx) => {
        await confirmGate(tx, gate);
        await tx
          .updateTable('hosts')
          .set({ key_moved: true, key_move_error: null })
          .where('name', '=', name)
          .execute();
        const data = { publicKey: newest.publicKey };
        await recordEvent(tx, SYSTEM, { type: 'ssh_key.host_moved', host: name, data });
      });
    });
  } catch (error) {
    if (isAboutHost(error) && !signal.aborted) await noteFailure(context, name, error);
    throw error;
  }
}

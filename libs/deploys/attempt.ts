// What the steps of an operation share, and how an attempt finds out where to begin.
import { DroverError, hasCode } from '#api/error';
import type { FencedHost } from '#host-shell/fence';
import type { Inspection } from '#host-shell/inspect';
import { Installer } from '#host-shell/install';
import type { Launch } from '#host-shell/lifecycle';
import { preflight } from '#host-shell/preflight';
import { hubLocation } from '#hosts/dial';
import type { HeldGate } from '#hosts/gate';
import type { Host } from '#hosts/hosts';
import type { SshPool } from '#ssh/pool';
import type { Deployment, OperationResult } from '#store/schema';
import type { DeployContext } from './context.ts';
import { isUpToDate } from './deployment.ts';
import { raiseFence } from './fencing.ts';
import type { HostConnection, Look } from './host-connection.ts';
import type { Checkpoint, OperationLog } from './operation-log.ts';
import type { Operation } from './records.ts';
import { checkRestartable, freshLocation } from './survey.ts';

/** An operation in the hands of one worker. */
export interface Run {
  readonly context: DeployContext;
  readonly operation: Operation;
  readonly gate: HeldGate;
  readonly operationLog: OperationLog;
  readonly signal: AbortSignal;
}

export interface Connected extends Run {
  readonly host: Host;
  readonly connection: HostConnection;
  /** For the health check, because a hub that only the login which started it can reach is of no use. */
  readonly otherLogin: SshPool;
}

/** One try at an operation, which lasts until its connection is lost. */
export interface Attempt extends Connected {
  readonly fenced: FencedHost;
  seen: Inspection;
  checkpoint: Checkpoint;
}

/** Whether an error means that the operation failed, and not only that the host or Postgres was unreachable. */
export function isVerdict(error: unknown): error is DroverError {
  return (
    error instanceof DroverError &&
    !hasCode(error, 'store_unavailable', 'host_unreachable', 'host_auth_failed', 'host_key_changed')
  );
}

export function failed(error: DroverError, aftermath: string, rolledBack = false): OperationResult {
  const message = [error.message, aftermath, error.next].filter(Boolean).join(' ');
  return { ok: false, message, errorCode: error.code, rolledBack };
}

/** Raises the fence, and finds out from the checkpoint and from the host what is left to do. */
export async function fenceAndLook(connected: Connected): Promise<Attempt> {
  const { context, host, gate, connection, operation, operationLog } = connected;
  const { deployment } = operation;
  const fenced = await raiseFence(context, host, gate, connection.ssh, connection.lastFence);
  await operationLog.noteReachable();
  // A restart forgets the directories that the profile has lost, unless the hub needs them to run.
  const afresh = deployment ? undefined : await connection.inspect(freshLocation(host));
  const found = afresh?.launchCheck && afresh;
  const saved = await operationLog.load();
  if (saved) {
    const seen = found ?? (await connection.inspect(hubLocation(host)));
    return { ...connected, fenced, seen, checkpoint: saved };
  }

  let look = found
    ? { seen: found, running: await connection.probe(gate, found) }
    : await connection.look(gate);
  if (hasUntriedFile(look)) {
    // Otherwise this operation would have only that file to roll back to.
    const { target, location, replacedDigest } = look.seen;
    await operationLog.note('Putting back the file that an interrupted deploy replaced.');
    await new Installer(fenced, target, location).restore(replacedDigest);
    look = await connection.look(gate, location);
  }
  connection.closeBridge();
  const { seen, running } = look;
  checkRestartable(host.name, seen, deployment?.replace);
  await noteWarnings(connected, await preflight(fenced.ssh, seen));

  const checkpoint: Checkpoint = { step: 'upload', before: stateOf(look) };
  const attempt = { ...connected, fenced, seen, checkpoint };
  if (deployment && isUpToDate(seen, running, deployment.digest)) {
    const message = `${host.name} already runs ${deployment.version}.`;
    await conclude(attempt, { ok: true, message });
  }
  return attempt;
}

function hasUntriedFile({ seen, running }: Look): boolean {
  const wasSwapped = seen.replacedDigest !== undefined && seen.replacedDigest !== seen.digest;
  return wasSwapped && (!running || running.version !== seen.launchCheck?.version);
}

function stateOf({ seen, running }: Look): Checkpoint['before'] {
  const hub = seen.endpoint?.running;
  const wasGivenAddress = hub?.listen_source === 'flag' || hub?.listen_source === 'env';
  return {
    digest: seen.digest,
    build: seen.launchCheck,
    bootId: hub?.boot_id,
    addr: wasGivenAddress ? hub.requested_listen_addr : undefined,
    wasIll: running?.healthy === false,
    process: seen.process,
    supervisor: seen.supervisor,
  };
}

export async function save(
  attempt: Attempt,
  change: Partial<Checkpoint>,
  message: string,
): Promise<void> {
  const checkpoint = { ...attempt.checkpoint, ...change };
  await attempt.operationLog.save(checkpoint, message);
  attempt.checkpoint = checkpoint;
}

export function conclude(
  attempt: Attempt,
  result: OperationResult,
  bootId?: string,
): Promise<void> {
  const message = result.ok ? `${result.message} Tidying up.` : 'Tidying up.';
  return save(attempt, { step: 'finish', result, bootId }, message);
}

export async function noteWarnings({ operationLog }: Run, warnings: string[]): Promise<void> {
  for (const warning of warnings) await operationLog.note(`Warning: ${warning}`);
}

export function replacesFile({ operation: { deployment }, checkpoint }: Attempt): boolean {
  return deployment !== null && deployment.digest !== checkpoint.before.digest;
}

export function installerOf({ fenced, seen }: Attempt, { targetPath }: Deployment): Installer {
  return new Installer(fenced, targetPath, seen.location);
}

/** The key includes the operation's creation time, because ids repeat after a restore or an adoption. */
export function launchOf(attempt: Attempt, phase: 'start' | 'undo'): Launch {
  const { operation, host, seen, checkpoint } = attempt;
  return {
    key: `${operation.id}-${operation.created_at.getTime()}-${phase}`,
    location: { ...seen.location, addr: host.entry.addr ?? checkpoint.before.addr },
    supervisor: checkpoint.before.supervisor,
    keepsLogin: Boolean(operation.deployment),
  };
}

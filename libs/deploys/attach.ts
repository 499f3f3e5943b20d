import { randomUUID } from 'node:crypto';
import { type Actor, requireScope } from '#api/actor';
import { DroverError, hasCode, isAboutHost } from '#api/error';
import type { AttachResult } from '#api/hosts';
import { pause } from '#async/repeat';
import { openBridge } from '#host-shell/bridge';
import type { Inspection } from '#host-shell/inspect';
import { interpreterMissing } from '#host-shell/preflight';
import { hubFacts, isHubFault } from '#host-shell/probe';
import { awaitWatcher, requestWatcher, saveAttachError, saveFacts } from '#hosts/attachment';
import { type Fleet, Topic } from '#hosts/context';
import { withSsh } from '#hosts/dial';
import { decideFormerMachine } from '#hosts/former-machines';
import { confirmGate, type HeldGate, withGate } from '#hosts/gate';
import { type Host, requireHost } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import { chooseVersion, lockReleases } from '#releases/releases';
import type { SshPool } from '#ssh/pool';
import { transact } from '#store/database';
import type { Job, JobKind } from '#work/jobs';
import type { Dispatch } from './accept.ts';
import { deploymentOf, preflightDeploy } from './deployment.ts';
import { createOperation, type Operation, requireOperation } from './records.ts';
import { startStoppedHub } from './start-hub.ts';
import { checkSystem, factsOf, protocolMismatch, surveyHost } from './survey.ts';

const ATTACH_TIMEOUT_MS = 15 * 60_000;

export const ATTACH: JobKind<null, AttachResult> = { name: 'attach', timeoutMs: ATTACH_TIMEOUT_MS };

interface Visit {
  fleet: Fleet;
  job: Job<null>;
  host: Host;
  gate: HeldGate;
  ssh: SshPool;
}

/** Adopts a running hub as it is, starts a stopped one, and installs one where there is none. */
export async function attachHost(fleet: Fleet, actor: Actor, given: string): Promise<AttachResult> {
  requireScope(actor, 'hosts:operate');
  const { name } = await requireHost(fleet.db, actor, given);
  return fleet.jobs.run(ATTACH, actor, name, null);
}

export async function runAttach(
  fleet: Fleet,
  dispatch: Dispatch,
  job: Job<null>,
): Promise<AttachResult> {
  const { db } = fleet;
  const { actor, host: name, signal } = job;
  const want = { host: name, purpose: 'attach', waitMs: ATTACH_TIMEOUT_MS, signal };
  let host = await requireHost(db, actor, name);
  try {
    for (;;) {
      const step = await withGate(fleet, want, async (gate) => {
        await refuseIfRemnant(db, name);
        host = await requireHost(db, actor, name);
        return withSsh(fleet, host, [signal, gate.lost], (ssh) =>
          visit({ fleet, job, host, gate, ssh }),
        );
      });
      if ('attached' in step) return step;
      dispatch(step);
      await awaitInstall(fleet, job, step);
    }
  } catch (error) {
    const wasUntried = hasCode(error, 'remnant_open', 'host_busy_transient');
    if (isAboutHost(error) && !wasUntried) await saveAttachError(db, host, error);
    throw error;
  }
}

/** Returns the operation that now holds the gate, if a hub must be installed first. */
async function visit(context: Visit): Promise<AttachResult | Operation> {
  const { fleet, job, host, gate, ssh } = context;
  const seen = await inspectOnceStarted(context);
  checkSystem(host.name, seen);
  if (!seen.digest) return beginInstall(context, seen);
  if (seen.missingInterpreter) throw interpreterMissing(host.name, seen.missingInterpreter, seen);
  if (seen.endpoint?.state === 'stopped')
    await startStoppedHub(fleet, job.actor, host, gate, ssh, seen);

  const bridge = await openBridge(ssh, seen.location, fleet.protocolVersion).catch(
    (error: unknown) => {
      const differs = seen.launchCheck && seen.launchCheck.protocol !== fleet.protocolVersion;
      throw differs && isHubFault(error) ? protocolMismatch(fleet, host.name, seen) : error;
    },
  );
  bridge.client.close();
  const facts = hubFacts(bridge);
  const request = await transact(fleet.db, async (tx) => {
    await confirmGate(tx, gate);
    await saveFacts(tx, host, { ...factsOf(seen), ...facts });
    await decideFormerMachine(tx, host, factsOf(seen));
    return requestWatcher(tx, fleet, job.actor, host);
  });
  await awaitWatcher(fleet, host, request, job.signal);
  const { protocolVersion } = bridge.handshake;
  return {
    attached: true,
    host: host.name,
    ...facts,
    protocolVersion,
    os: seen.os,
    arch: seen.arch,
  };
}

/** An earlier worker of this attach may have left the hub in mid-start. */
async function inspectOnceStarted({ fleet, host, ssh }: Visit): Promise<Inspection> {
  const deadline = performance.now() + fleet.timing.healthTimeoutMs;
  for (;;) {
    const seen = await surveyHost(ssh, host);
    const isStarting = seen.endpoint?.state === 'starting' && !seen.isLockedElsewhere;
    if (!isStarting || performance.now() > deadline) return seen;
    await pause(200);
  }
}

async function beginInstall(
  { fleet, job, host, gate, ssh }: Visit,
  seen: Inspection,
): Promise<Operation> {
  const version = await chooseVersion(fleet.db, undefined, host.name).catch((error: unknown) => {
    if (!hasCode(error, 'no_release')) throw error;
    const message = `${host.name} has no hub at ${seen.binary} or in ${seen.location.searchPath}. ${error.message}`;
    throw new DroverError('no_release', message, error.next);
  });
  const deployment = await deploymentOf(fleet, host.name, seen, version, false);
  await preflightDeploy(fleet, ssh, seen, deployment);
  const clientOperationId = `ensure-${randomUUID()}`;
  return transact(fleet.db, async (tx) => {
    await lockReleases(tx);
    await saveFacts(tx, host, factsOf(seen));
    return createOperation(tx, job.actor, host, gate, { clientOperationId, deployment });
  });
}

async function awaitInstall(
  { db, wakeups }: Fleet,
  job: Job<null>,
  { id }: Operation,
): Promise<void> {
  const result = await wakeups.until(Topic.operation(id), ATTACH_TIMEOUT_MS, async () => {
    job.signal.throwIfAborted();
    return (await requireOperation(db, job.actor, id)).result ?? undefined;
  });
  if (result?.ok) return;
  throw new DroverError(
    'hub_launch_failed',
    `Installing a hub on ${job.host} failed. ${result?.message ?? ''}`,
    `\`drover operation show ${id}\` has the steps.`,
  );
}

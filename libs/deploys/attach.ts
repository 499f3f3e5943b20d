import { randomUUID } from 'node:crypto';
import { type Actor, requireScope } from '#api/actor';
import { DroverError, hasCode, isAboutHost } from '#api/error';
import type { AttachResult } from '#api/hosts';
import type { Features } from '#appwire/protocol';
import { pause } from '#async/repeat';
import { openBridge } from '#host-shell/bridge';
import type { Inspection } from '#host-shell/inspect';
import { openShellsAhead } from '#host-shell/kept-shells';
import { interpreterMissing } from '#host-shell/preflight';
import { hubFacts, isHubFault } from '#host-shell/probe';
import { awaitWatcher, requestWatcher, saveAttachError, saveFacts } from '#hosts/attachment';
import { Topic, type JobContext } from '#hosts/context';
import { decideFormerMachine } from '#hosts/former-machines';
import { confirmGate, type HeldGate, withGate } from '#hosts/gate';
import { type Host, requireHost } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import { chooseVersion, lockReleases } from '#releases/releases';
import { transact } from '#store/database';
import type { Store } from '#store/store';
import type { Job, JobKind } from '#work/jobs';
import type { Dispatch } from './accept.ts';
import type { DeployContext } from './context.ts';
import { deploymentOf, preflightDeploy } from './deployment.ts';
import { HostConnection } from './host-connection.ts';
import { createOperation, type Operation, requireOperation } from './records.ts';
import { startStoppedHub } from './start-hub.ts';
import { checkSystem, factsOf, freshLocation, protocolMismatch } from './survey.ts';

const ATTACH_TIMEOUT_MS = 15 * 60_000;

export const ATTACH: JobKind<null, AttachResult> = { name: 'attach', timeoutMs: ATTACH_TIMEOUT_MS };

interface Visit {
  context: DeployContext;
  job: Job<null>;
  host: Host;
  gate: HeldGate;
  connection: HostConnection;
}

/** Adopts a running hub as it is, starts a stopped one, and installs one where there is none. */
export async function attachHost(
  context: JobContext,
  actor: Actor,
  given: string,
): Promise<AttachResult> {
  requireScope(actor, 'hosts:operate');
  const { name } = await requireHost(context.db, actor, given);
  return context.jobs.run(ATTACH, actor, name, null);
}

export async function runAttach(
  context: DeployContext,
  dispatch: Dispatch,
  job: Job<null>,
): Promise<AttachResult> {
  const { db } = context;
  const { actor, host: name, signal } = job;
  const want = { host: name, purpose: 'attach', waitMs: ATTACH_TIMEOUT_MS, signal };
  let host = await requireHost(db, actor, name);
  try {
    for (let hasInstalled = false; ; hasInstalled = true) {
      const step = await withGate(context, want, async (gate) => {
        await refuseIfRemnant(db, name);
        host = await requireHost(db, actor, name);
        const result = hasInstalled && (await attachedByInstall(context, host, gate));
        if (result) return result;
        const wanted = { signals: [signal, gate.lost], reuse: false };
        return HostConnection.use(context, host, wanted, (connection) =>
          attachOver({ context, job, host, gate, connection }),
        );
      });
      if ('attached' in step) return step;
      dispatch(step);
      await awaitInstall(context, job, step);
    }
  } catch (error) {
    const wasUntried = hasCode(error, 'remnant_open', 'host_busy_transient');
    if (isAboutHost(error) && !wasUntried) await saveAttachError(db, host, error);
    throw error;
  }
}

/** Returns the operation that now holds the gate, if a hub must be installed first. */
async function attachOver(visit: Visit): Promise<AttachResult | Operation> {
  const { context, job, host, gate } = visit;
  const { ssh } = visit.connection;
  openShellsAhead(ssh);
  const seen = await inspectOnceStarted(visit);
  checkSystem(host.name, seen);
  if (!seen.digest) return beginInstall(visit, seen);
  if (seen.missingInterpreter) throw interpreterMissing(host.name, seen.missingInterpreter, seen);
  if (seen.endpoint?.state === 'stopped')
    await startStoppedHub(context, job.actor, host, gate, ssh, seen);

  const bridge = await openBridge(ssh, seen.location, context.protocolVersion).catch(
    (error: unknown) => {
      const differs = seen.launchCheck && seen.launchCheck.protocol !== context.protocolVersion;
      throw differs && isHubFault(error) ? protocolMismatch(context, host.name, seen) : error;
    },
  );
  bridge.client.close();
  const facts = hubFacts(bridge);
  const request = await transact(context.db, async (tx) => {
    await confirmGate(tx, gate);
    await saveFacts(tx, host, { ...factsOf(seen), ...facts });
    await decideFormerMachine(tx, host, factsOf(seen));
    return requestWatcher(tx, context, job.actor, host);
  });
  await awaitWatcher(context, host, request, job.signal);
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

/** An install ends by connecting the host's watcher. If that worked, the host needs no second look. */
async function attachedByInstall(
  { db, protocolVersion }: DeployContext,
  host: Host,
  gate: HeldGate,
): Promise<AttachResult | undefined> {
  const { os, arch, serverName, serverVersion, hubVersion, features } = host.facts;
  const isWatched =
    host.intent === 'attached' && host.online && host.attach_served >= host.attach_requests;
  if (!isWatched || !os || !arch || !serverName || !serverVersion || !features) return undefined;
  await transact(db, async (tx) => {
    await confirmGate(tx, gate);
    await decideFormerMachine(tx, host, host.facts);
  });
  const facts = { serverName, serverVersion, hubVersion, features: features as Features };
  return { attached: true, host: host.name, ...facts, protocolVersion, os, arch };
}

/** An earlier worker of this attach may have left the hub in mid-start. */
async function inspectOnceStarted({ context, host, connection }: Visit): Promise<Inspection> {
  const deadline = performance.now() + context.timing.healthTimeoutMs;
  for (;;) {
    const seen = await connection.inspect(freshLocation(host));
    const isStarting = seen.endpoint?.state === 'starting' && !seen.isLockedElsewhere;
    if (!isStarting || performance.now() > deadline) return seen;
    await pause(200);
  }
}

async function beginInstall(
  { context, job, host, gate, connection }: Visit,
  seen: Inspection,
): Promise<Operation> {
  const version = await chooseVersion(context.db, undefined, host.name).catch((error: unknown) => {
    if (!hasCode(error, 'no_release')) throw error;
    const message = `${host.name} has no hub at ${seen.binary} or in ${seen.location.searchPath}. ${error.message}`;
    throw new DroverError('no_release', message, error.next);
  });
  const deployment = await deploymentOf(context, host.name, seen, version, false);
  await preflightDeploy(context.db, connection.ssh, seen, deployment);
  connection.keep();
  const clientOperationId = `ensure-${randomUUID()}`;
  return transact(context.db, async (tx) => {
    await lockReleases(tx);
    await saveFacts(tx, host, factsOf(seen));
    return createOperation(tx, job.actor, host, gate, { clientOperationId, deployment });
  });
}

async function awaitInstall(
  { db, wakeups }: Store,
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

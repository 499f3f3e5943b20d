// A deploy or restart, from top to bottom. Each step saves a checkpoint before it acts, and skips
// what the checkpoint or the host shows to be done. So any attempt can follow any other.
import { DroverError, explain } from '#api/error';
import { inspectHost } from '#host-shell/inspect';
import { openShellsAhead } from '#host-shell/kept-shells';
import { restartHub } from '#host-shell/lifecycle';
import type { LaunchCheck } from '#host-shell/reports';
import { awaitWatcher, requestWatcher, saveFacts } from '#hosts/attachment';
import { readFile } from '#releases/release-files';
import type { Deployment, OperationResult } from '#store/schema';
import {
  type Attempt,
  conclude,
  type Connected,
  failed,
  fenceAndLook,
  installerOf,
  isVerdict,
  launchOf,
  noteWarnings,
  replacesFile,
  save,
} from './attempt.ts';
import { checkBuild } from './deployment.ts';
import { awaitHealthy } from './hub-health.ts';
import { refuseIfEndsTurns } from './spare-turns.ts';
import { factsOf } from './survey.ts';

const MIB = 2 ** 20;

export async function runSteps(connected: Connected): Promise<OperationResult> {
  const { deployment } = connected.operation;
  if (deployment) openShellsAhead(connected.connection.ssh);
  const attempt = await fenceAndLook(connected);
  if (!attempt.checkpoint.result && !attempt.checkpoint.failure) {
    openShellsAhead(attempt.otherLogin, 1);
    try {
      if (deployment && !isInstalled(attempt, deployment)) {
        await upload(attempt, deployment);
        const build = await verify(attempt, deployment);
        await swap(attempt, deployment, build);
      }
      await restart(attempt);
      await checkHealth(attempt);
    } catch (error) {
      if (!isVerdict(error)) throw error;
      await save(attempt, { step: 'rollback', failure: error.toJSON() }, error.message);
    }
  }
  const { failure, result } = attempt.checkpoint;
  if (failure && !result)
    await conclude(attempt, await rollBack(attempt, DroverError.from(failure)));
  return finish(attempt);
}

function isInstalled({ seen, checkpoint }: Attempt, { digest }: Deployment): boolean {
  return seen.digest === digest || checkpoint.restartSent === true;
}

/** Puts the release beside the installed hub. */
async function upload(attempt: Attempt, deployment: Deployment): Promise<void> {
  const { context, operationLog } = attempt;
  const { release, version, digest } = deployment;
  const installer = installerOf(attempt, deployment);
  await operationLog.throwIfCancelled();
  if (!release) {
    await save(attempt, { step: 'upload' }, `Staging ${version}, which was kept on the host.`);
    return installer.stageKept(digest);
  }
  const { fileId, size } = release;
  await save(attempt, { step: 'upload' }, `Uploading ${version} (${(size / MIB).toFixed(1)} MiB).`);
  const chunks = operationLog.notingUpload(readFile(context.db, fileId), size);
  await operationLog.untilCancelled((signal) => installer.upload(chunks, size, signal));
}

/** Proves the staged file, without touching the installed hub. */
async function verify(attempt: Attempt, deployment: Deployment): Promise<LaunchCheck> {
  const { context, host, operationLog, seen } = attempt;
  await save(attempt, { step: 'verify' }, 'Checking its digest and running its launch-check.');
  const build = await operationLog.untilCancelled((signal) =>
    installerOf(attempt, deployment).verify(deployment.digest, signal),
  );
  checkBuild(context, host.name, seen, build, deployment);
  return build;
}

async function swap(
  attempt: Attempt,
  deployment: Deployment,
  expected: LaunchCheck,
): Promise<void> {
  await attempt.operationLog.throwIfCancelled();
  await save(attempt, { step: 'swap', expected }, `Swapping it into ${deployment.targetPath}.`);
  await installerOf(attempt, deployment).swap(deployment.digest);
}

async function restart(attempt: Attempt): Promise<void> {
  const { context, fenced, operationLog, seen } = attempt;
  const { step, before, restartSent } = attempt.checkpoint;
  if (step === 'health') return;
  const expected = expectedBuild(attempt);
  if (!restartSent) {
    await refuseIfEndsTurns(context, fenced.ssh, seen, before.build?.protocol);
    await operationLog.throwIfCancelled();
  }
  await save(attempt, { step: 'restart', expected, restartSent: true }, 'Restarting the hub.');
  // A new binary may not recognise the old one's process, so what was proved before the swap is used.
  const isSameProcess = !seen.process || seen.process.pid === before.process?.pid;
  const old = isSameProcess ? before.process : seen.process;
  await noteWarnings(attempt, await restartHub(fenced, old, launchOf(attempt, 'start')));
  await save(attempt, { step: 'health' }, `Waiting for build ${expected.version} to turn healthy.`);
}

function expectedBuild({ checkpoint, seen, host }: Attempt): LaunchCheck {
  const build = checkpoint.expected ?? seen.launchCheck;
  if (build) return build;
  throw new DroverError(
    'hub_launch_failed',
    seen.digest
      ? `${seen.binary} fails its launch-check: ${seen.launchOutput}.`
      : `No hub is installed at ${seen.binary}.`,
    `Install one with \`drover host deploy ${host.name}\`.`,
  );
}

async function checkHealth(attempt: Attempt): Promise<void> {
  const { context, gate, host, otherLogin, operationLog, seen } = attempt;
  const { deployment } = attempt.operation;
  const { bootId, wasIll } = attempt.checkpoint.before;
  const build = expectedBuild(attempt);
  const { endpoint, healthy, version } = await awaitHealthy(
    context,
    gate,
    otherLogin,
    launchOf(attempt, 'start'),
    {
      build,
      oldBootId: bootId,
      mayBeIll: wasIll,
      // With no earlier file to roll back to, the operation cannot be cancelled here.
      betweenPolls: replacesFile(attempt) ? () => operationLog.throwIfCancelled() : undefined,
    },
  );
  // The steps have proved all of this, so `finish` need not inspect the host again.
  attempt.seen = {
    ...seen,
    digest: deployment?.digest ?? seen.digest,
    launchCheck: build,
    endpoint,
  };
  const cause = wasIll ? 'as it was before' : 'since some sessions need a restart';
  const health = healthy ? 'is healthy' : `is unhealthy, ${cause}`;
  const message = `${host.name} runs ${deployment?.version ?? version} and ${health}.`;
  await conclude(attempt, { ok: true, message }, endpoint.running?.boot_id);
}

async function rollBack(attempt: Attempt, failure: DroverError): Promise<OperationResult> {
  const { context, gate, otherLogin, fenced, operationLog, operation } = attempt;
  const { before, restartSent, expected } = attempt.checkpoint;
  if (!operation.deployment || !replacesFile(attempt) || !expected) {
    return failed(failure, restartSent ? '' : 'Nothing was changed.');
  }
  try {
    await operationLog.note('Rolling back.');
    await installerOf(attempt, operation.deployment).restore(before.digest);
    // In full, since a hub that is stuck in stopping still has its process and its record.
    const { endpoint, process } = await inspectHost(fenced.ssh, attempt.seen.location);
    const untouched = before.bootId && endpoint?.running?.boot_id === before.bootId;
    if (!restartSent || untouched) return failed(failure, 'The running hub was not touched.');

    const launch = launchOf(attempt, 'undo');
    await restartHub(fenced, process, launch, launchOf(attempt, 'start').key);
    const { digest, build } = before;
    if (!digest) return failed(failure, 'It was removed again.', true);
    if (!build) return failed(failure, 'The previous file is back, but it is broken too.', true);
    await awaitHealthy(context, gate, otherLogin, launch, { build, mayBeIll: true });
    return failed(failure, `Rolled back to ${build.version}, which is serving.`, true);
  } catch (error) {
    if (!isVerdict(error)) throw error;
    return failed(failure, `The rollback failed too: ${explain(error)}\nAs for the new release:`);
  }
}

/** Tidies the host and has its watcher reconnect. Whatever fails here does not change the result. */
async function finish(attempt: Attempt): Promise<OperationResult> {
  const { context, host, fenced, operationLog, operation, signal } = attempt;
  const { result } = attempt.checkpoint;
  if (!result) throw new Error('an operation reached its end without a result');
  try {
    if (operation.deployment) await installerOf(attempt, operation.deployment).tidy(result.ok);
    const seen = result.ok ? attempt.seen : await inspectHost(fenced.ssh, attempt.seen.location);
    await operationLog.underGate((tx) => saveFacts(tx, host, factsOf(seen)));

    const canRelay =
      seen.endpoint?.running && seen.launchCheck?.protocol === context.protocolVersion;
    const attaches = result.ok && (host.intent === 'new' || operation.kind === 'restart');
    if (canRelay && (attaches || host.intent === 'attached')) {
      const request = await operationLog.underGate((tx) =>
        requestWatcher(tx, context, operation.actor, host),
      );
      await awaitWatcher(context, host, request, signal);
    }
  } catch (error) {
    if (!isVerdict(error)) throw error;
    await noteWarnings(attempt, [explain(error)]);
  }
  return result;
}

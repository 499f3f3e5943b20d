import { DroverError } from '#api/error';
import type { Inspection } from '#host-shell/inspect';
import type { Installer } from '#host-shell/install';
import { familyOf, type LaunchCheck } from '#host-shell/reports';
import { readFile } from '#releases/release-files';
import type { Deployment } from '#store/schema';
import type { DeployContext } from './context.ts';
import { checkReplacement, replaceRequired } from './deployment.ts';
import type { OperationLog } from './operation-log.ts';

const MIB = 2 ** 20;

const REPORT_INTERVAL_MS = 5_000;

interface Staging {
  context: DeployContext;
  operationLog: OperationLog;
  host: { name: string };
}

async function* withReports(
  operationLog: OperationLog,
  chunks: AsyncIterable<Buffer>,
  size: number,
): AsyncIterable<Buffer> {
  let sent = 0;

  let reportedAt = performance.now();
  for await (const chunk of chunks) {
    yield chunk;
    sent += chunk.length;

    if (performance.now() - reportedAt >= REPORT_INTERVAL_MS) {
      reportedAt = performance.now();
      await operationLog.note(`Uploaded ${Math.floor((100 * sent) / size)}%.`);
    }
  }
}

function checkBuild(
  { context, host }: Staging,
  build: LaunchCheck,
  { release, replace }: Deployment,
  seen: Inspection,
): void {
  const family = familyOf(build);
  if (release && release.family !== family) {
    throw new DroverError(
      'release_invalid',
      `The release was added as family "${release.family}", but reports "${family}".`,
      `Add it again with --family ${family}.`,
    );
  }
  if (!build.launch_flags?.includes('api-log')) {
    const message = 'The release is too old: its launch-check does not list the flag "api-log".';
    throw new DroverError('release_invalid', message, 'Deploy a newer one.');
  }
  checkReplacement(context, host.name, seen, family, replace);
  if (!replace && build.protocol !== context.protocolVersion) {
    throw replaceRequired(`The release speaks ${build.protocol}, which Drover cannot relay.`);
  }
}

/** Uploads the release beside the installed hub and verifies it, without touching that hub. */
export async function stageRelease(
  staging: Staging,
  installer: Installer,
  deployment: Deployment,
  seen: Inspection,
  checkpoint: (step: 'upload' | 'verify', message: string) => Promise<void>,
): Promise<LaunchCheck> {
  const { context, operationLog } = staging;
  const { release, version, digest } = deployment;
  await operationLog.throwIfCancelled();
  if (release) {
    await checkpoint('upload', `Uploading ${version} (${(release.size / MIB).toFixed(1)} MiB).`);
    const chunks = withReports(operationLog, readFile(context.db, release.fileId), release.size);
    await operationLog.untilCancelled((signal) => installer.upload(chunks, release.size, signal));
  } else {
    await checkpoint('upload', `Staging ${version}, which was kept on the host.`);
    await installer.stageKept(digest);
  }
  await checkpoint('verify', 'Checking its digest and running its launch-check.');
  const build = await operationLog.untilCancelled((signal) => installer.verify(digest, signal));
  checkBuild(staging, build, deployment, seen);
  return build;
}

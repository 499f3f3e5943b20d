// What a deploy would install on a host, and whether the host can take it.
import { posix } from 'node:path';
import { DroverError } from '#api/error';
import type { Inspection } from '#host-shell/inspect';
import { preflight } from '#host-shell/preflight';
import type { RunningHub } from '#host-shell/probe';
import { familyOf, type LaunchCheck } from '#host-shell/reports';
import { readShebang } from '#releases/release-files';
import { releaseFor, versionOfDigest } from '#releases/releases';
import type { SshPool } from '#ssh/pool';
import type { Db } from '#store/database';
import type { Deployment } from '#store/schema';
import type { InspectContext } from './context.ts';
import { checkRestartable, isNewerProtocol, protocolMismatch } from './survey.ts';

function checkInstallable(name: string, seen: Inspection, replace: boolean): void {
  checkRestartable(name, seen, replace);
  if (posix.basename(seen.binary) !== 'evener') {
    throw new DroverError(
      'host_unsupported',
      `The hub's path on ${name} is ${seen.binary}, and a deploy replaces only a file named "evener".`,
      `Correct it with \`drover host update ${name} --evener-path PATH\`.`,
    );
  }
}

function replaceRequired(message: string): DroverError {
  return new DroverError(
    'replace_required',
    message,
    'If that is intended, deploy with --replace.',
  );
}

/** Throws if putting a hub of `family` here would replace something that may be wanted. */
function checkReplacement(
  context: InspectContext,
  name: string,
  seen: Inspection,
  family: string,
  replace: boolean,
): void {
  if (seen.process?.stray && !replace) {
    throw new DroverError(
      'replace_required',
      `A hub is running on ${name} (pid ${seen.process.pid}), but its binary is not at ${seen.binary} or in ${seen.location.searchPath}.`,
      `Name it with \`drover host update ${name} --evener-path PATH\`, or deploy with --replace.`,
    );
  }
  if (isNewerProtocol(context, seen) && !replace) throw protocolMismatch(context, name, seen);
  const installed = seen.launchCheck && familyOf(seen.launchCheck);
  if (replace || !installed || installed === family) return;
  throw replaceRequired(
    `${name} has a hub of the family "${installed}", and the release is "${family}".`,
  );
}

/** Throws unless a staged file's own report fits the release and the host. */
export function checkBuild(
  context: InspectContext,
  name: string,
  seen: Inspection,
  build: LaunchCheck,
  { release, replace }: Deployment,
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
  checkReplacement(context, name, seen, family, replace);
  if (!replace && build.protocol !== context.protocolVersion) {
    throw replaceRequired(`The release speaks ${build.protocol}, which Drover cannot relay.`);
  }
}

export async function deploymentOf(
  context: InspectContext,
  name: string,
  seen: Inspection,
  version: string,
  replace: boolean,
): Promise<Deployment> {
  const { digest, file_id, size, family } = await releaseFor(
    context.db,
    version,
    `${seen.os}/${seen.arch}`,
  );
  checkInstallable(name, seen, replace);
  checkReplacement(context, name, seen, family, replace);
  const release = { fileId: file_id, size, family };
  return { version, digest, release, targetPath: seen.target, replace };
}

/** The file that the last deploy replaced is still on the host, whoever had installed it. */
export async function rollbackOf(
  context: InspectContext,
  name: string,
  seen: Inspection,
  replace: boolean,
): Promise<Deployment> {
  checkInstallable(name, seen, replace);
  const { digest, launchCheck } = seen.previous ?? {};
  if (!digest || !launchCheck) {
    throw new DroverError(
      'no_release',
      `${name} has no working previous release.`,
      `Choose one with \`drover host deploy ${name} --version V\`.`,
    );
  }
  checkReplacement(context, name, seen, familyOf(launchCheck), replace);
  const version = (await versionOfDigest(context.db, digest)) ?? launchCheck.version;
  return { version, digest, targetPath: seen.target, replace };
}

/** Builds named `dev` or `…-dirty` say nothing about their content, so they never match. */
export function isUpToDate(
  seen: Inspection,
  running: RunningHub | undefined,
  digest: string,
): boolean {
  return (
    seen.digest === digest &&
    running?.healthy === true &&
    running.version === seen.launchCheck?.version &&
    !/^dev$|-dirty$/.test(running.version)
  );
}

/** Throws if the host cannot take this deployment, and returns what to warn about. */
export async function preflightDeploy(
  db: Db,
  ssh: SshPool,
  seen: Inspection,
  { release, digest }: Deployment,
): Promise<string[]> {
  if (seen.digest === digest) return preflight(ssh, seen);
  return preflight(ssh, seen, {
    size: release?.size,
    firstLine: release && (await readShebang(db, release.fileId)),
  });
}

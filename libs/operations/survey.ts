import { posix } from 'node:path';
import { DroverError } from '#api/error';
import type { Fleet } from '#fleet/context';
import { hubLocation } from '#fleet/dial';
import type { GateClaim } from '#fleet/gate';
import type { Host } from '#fleet/hosts';
import type { Inspection } from '#host/inspect';
import { isHubFault, probeHub, type RunningHub } from '#host/probe';
import { familyOf } from '#host/reports';
import type { SshPool } from '#ssh/pool';
import type { Deployment, HostFacts } from '#store/schema';
import { releaseFor } from './releases.ts';

const SYSTEMS = ['linux', 'darwin'];

export function factsOf({ os, arch, binary, digest }: Inspection): HostFacts {
  return digest ? { os, arch, binary, digest } : { os, arch };
}

/** Undefined when SSH works and the hub does not: it is absent, stopped or broken. */
export async function probeIfUp(
  fleet: Fleet,
  host: Host,
  gate: GateClaim,
  ssh: SshPool,
  seen: Inspection,
): Promise<RunningHub | undefined> {
  if (!seen.digest || seen.endpoint?.state === 'stopped') return undefined;
  const protocol = seen.launchCheck?.protocol ?? fleet.protocolVersion;
  const epoch = { bootId: fleet.replicaId, opSeq: gate.epoch };
  return probeHub(ssh, hubLocation(host), protocol, epoch).catch((error: unknown) => {
    if (isHubFault(error)) return undefined;
    throw error;
  });
}

export function checkSystem(name: string, { os }: Inspection): void {
  if (SYSTEMS.includes(os)) return;
  const message = `${name} runs ${os || 'an unknown system'}.`;
  throw new DroverError('host_unsupported', message, 'Hosts must run Linux or macOS.');
}

/** Throws if Drover cannot stop and start this host's hub. `data.reason` is AppWire's word for it. */
export function checkRestartable(name: string, seen: Inspection): void {
  checkSystem(name, seen);
  if (seen.unit) {
    throw new DroverError(
      'host_unsupported',
      `systemd runs the hub on ${name} as ${seen.unit}, and Drover restarts only hubs without a supervisor.`,
      'Upgrade and restart it on the host.',
      { reason: 'target-unit-findings' },
    );
  }
  if (seen.launchCheck && !seen.launchCheck.hub_endpoint_schema) {
    throw new DroverError(
      'host_unsupported',
      `The hub on ${name} is too old to have \`hub endpoint\`, so Drover cannot tell which process it is.`,
      'Upgrade it once on the host.',
    );
  }
}

export function checkInstallable(name: string, seen: Inspection): void {
  checkRestartable(name, seen);
  if (posix.basename(seen.binary) !== 'evener') {
    throw new DroverError(
      'host_unsupported',
      `The hub's path on ${name} is ${seen.binary}, and a deploy replaces only a file named "evener".`,
      `Correct it with \`drover host update ${name} --evener-path PATH\`.`,
    );
  }
  if (!seen.writable) {
    throw new DroverError(
      'host_command_failed',
      `The SSH user on ${name} cannot write ${seen.target}.`,
      `Grant access to its directory, or choose another with \`drover host update ${name} --evener-path PATH\`.`,
      { reason: 'target-unwritable' },
    );
  }
}

export function replaceRequired(message: string): DroverError {
  return new DroverError(
    'replace_required',
    message,
    'If that is intended, deploy with --replace.',
  );
}

export function checkFamily(
  name: string,
  seen: Inspection,
  family: string,
  replace: boolean,
): void {
  if (seen.strayHub && !replace) {
    throw new DroverError(
      'replace_required',
      `A hub is running on ${name} (pid ${seen.strayHub}), but its binary is not at ${seen.binary} or on the PATH.`,
      `Name it with \`drover host update ${name} --evener-path PATH\`, or deploy with --replace.`,
    );
  }
  const installed = seen.launchCheck && familyOf(seen.launchCheck);
  if (replace || !installed || installed === family) return;
  throw replaceRequired(
    `${name} has a hub of the family "${installed}", and the release is "${family}".`,
  );
}

export async function deploymentOf(
  { db }: Fleet,
  name: string,
  seen: Inspection,
  version: string,
  replace: boolean,
): Promise<Deployment> {
  const { digest, file_id, size, family } = await releaseFor(
    db,
    version,
    `${seen.os}/${seen.arch}`,
  );
  checkInstallable(name, seen);
  checkFamily(name, seen, family, replace);
  const release = { fileId: file_id, size, family };
  return { version, digest, release, targetPath: seen.target, replace };
}

/** The file that the last deploy replaced is still on the host, whoever had installed it. */
export async function rollbackOf(
  { db }: Fleet,
  name: string,
  seen: Inspection,
  replace: boolean,
): Promise<Deployment> {
  checkInstallable(name, seen);
  const { digest, launchCheck } = seen.previous ?? {};
  if (!digest || !launchCheck) {
    throw new DroverError(
      'no_release',
      `${name} has no working previous release.`,
      `Choose one with \`drover host deploy ${name} --version V\`.`,
    );
  }
  checkFamily(name, seen, familyOf(launchCheck), replace);
  const known = await db
    .selectFrom('releases')
    .select('version')
    .where('digest', '=', digest)
    .executeTakeFirst();
  return {
    version: known?.version ?? launchCheck.version,
    digest,
    targetPath: seen.target,
    replace,
  };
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

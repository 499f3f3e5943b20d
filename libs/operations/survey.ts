import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { DroverError } from '#api/error';
import type { Fleet } from '#fleet/context';
import { hubLocation } from '#fleet/dial';
import type { GateClaim } from '#fleet/gate';
import type { Host } from '#fleet/hosts';
import { inspectHost, type Inspection } from '#host/inspect';
import { preflight } from '#host/preflight';
import { isHubFault, type ProbeEpoch, probeHub, type RunningHub } from '#host/probe';
import { familyOf } from '#host/reports';
import type { SshPool } from '#ssh/pool';
import type { Deployment, HostFacts } from '#store/schema';
import { readShebang } from './release-files.ts';
import { releaseFor } from './releases.ts';

const SYSTEMS = ['linux', 'darwin'];

export function factsOf({
  os,
  arch,
  account,
  binary,
  digest,
  location: { searchPath },
}: Inspection): HostFacts {
  return { os, arch, account, searchPath, ...(digest && { binary, digest }) };
}

/** Searches the host afresh, for the calls with which an operator follows up a repair. */
export function surveyHost(
  ssh: SshPool,
  host: Host,
  options?: { withPrevious: boolean },
): Promise<Inspection> {
  return inspectHost(ssh, { ...hubLocation(host), searchPath: undefined }, options);
}

/** Undefined when SSH works and the hub does not: it is absent, stopped or broken. */
export function probeIfUp(
  fleet: Fleet,
  gate: GateClaim,
  ssh: SshPool,
  seen: Inspection,
): Promise<RunningHub | undefined> {
  return probeAs(fleet, { bootId: fleet.replicaId, opSeq: gate.epoch }, ssh, seen);
}

/** A hub refuses a known asker whose epoch has gone down, so this asks as a new one. */
export function probeWithoutGate(
  fleet: Fleet,
  ssh: SshPool,
  seen: Inspection,
): Promise<RunningHub | undefined> {
  return probeAs(fleet, { bootId: randomUUID(), opSeq: 1 }, ssh, seen);
}

async function probeAs(
  fleet: Fleet,
  epoch: ProbeEpoch,
  ssh: SshPool,
  seen: Inspection,
): Promise<RunningHub | undefined> {
  if (!seen.digest || seen.endpoint?.state === 'stopped') return undefined;
  const protocol = seen.launchCheck?.protocol ?? fleet.protocolVersion;
  return probeHub(ssh, seen.location, protocol, epoch).catch((error: unknown) => {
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
export function checkRestartable(name: string, seen: Inspection, replace = false): void {
  checkSystem(name, seen);
  // Usually a mistake in hub.toml, which a running hub has not read and no new one would survive.
  if (seen.launchCheck && !seen.endpoint && !replace) {
    throw new DroverError(
      'host_unsupported',
      `\`hub endpoint\` fails on ${name}, so a hub would not start either: ${seen.endpointOutput || 'it prints nothing'}`,
      'Correct that on the host. If the installed build is at fault, deploy with --replace.',
    );
  }
  if (seen.conflict) {
    throw new DroverError(
      'host_unsupported',
      `Drover cannot tell what runs the hub on ${name}: ${seen.conflict}.`,
      'Leave one service for it, whose main process is the hub itself.',
      { reason: 'target-unit-findings' },
    );
  }
  const unfound = seen.endpoint?.state === 'unavailable' && !seen.process && !seen.supervisor;
  const objection = seen.process?.objection ?? (unfound ? seen.endpoint?.reason : undefined);
  if (objection) {
    throw new DroverError(
      'host_unsupported',
      `Drover cannot prove which process is the hub on ${name}: ${objection}.`,
      "Stop that hub on the host, or correct this host's paths with `drover host update`.",
    );
  }
}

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

/** Whether the installed hub speaks a later AppWire than this Drover. */
export function isNewerProtocol({ protocolVersion }: Fleet, { launchCheck }: Inspection): boolean {
  const [theirs, ours] = [launchCheck?.protocol, protocolVersion].map((name) =>
    Number(/-v(\d+)$/.exec(name ?? '')?.[1]),
  );
  return Number(theirs) > Number(ours);
}

export function protocolMismatch(fleet: Fleet, name: string, seen: Inspection): DroverError {
  const message = `The hub on ${name} speaks ${seen.launchCheck?.protocol}, and Drover speaks ${fleet.protocolVersion}.`;
  const next = isNewerProtocol(fleet, seen)
    ? `Upgrade Drover, or downgrade the hub with \`drover host deploy ${name} --replace\`.`
    : `Upgrade the hub with \`drover host deploy ${name}\`.`;
  return new DroverError('host_unsupported', message, next);
}

export function replaceRequired(message: string): DroverError {
  return new DroverError(
    'replace_required',
    message,
    'If that is intended, deploy with --replace.',
  );
}

/** Throws if putting a hub of `family` here would replace something that may be wanted. */
export function checkReplacement(
  fleet: Fleet,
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
  if (isNewerProtocol(fleet, seen) && !replace) throw protocolMismatch(fleet, name, seen);
  const installed = seen.launchCheck && familyOf(seen.launchCheck);
  if (replace || !installed || installed === family) return;
  throw replaceRequired(
    `${name} has a hub of the family "${installed}", and the release is "${family}".`,
  );
}

export async function deploymentOf(
  fleet: Fleet,
  name: string,
  seen: Inspection,
  version: string,
  replace: boolean,
): Promise<Deployment> {
  const { digest, file_id, size, family } = await releaseFor(
    fleet.db,
    version,
    `${seen.os}/${seen.arch}`,
  );
  checkInstallable(name, seen, replace);
  checkReplacement(fleet, name, seen, family, replace);
  const release = { fileId: file_id, size, family };
  return { version, digest, release, targetPath: seen.target, replace };
}

/** The file that the last deploy replaced is still on the host, whoever had installed it. */
export async function rollbackOf(
  fleet: Fleet,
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
  checkReplacement(fleet, name, seen, familyOf(launchCheck), replace);
  const known = await fleet.db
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

/** Throws if the host cannot take this deployment, and returns what to warn about. */
export async function preflightDeploy(
  { db }: Fleet,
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

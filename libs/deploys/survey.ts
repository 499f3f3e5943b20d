import { randomUUID } from 'node:crypto';
import { DroverError } from '#api/error';
import { type HubLocation, inspectHost, type Inspection } from '#host-shell/inspect';
import { isHubFault, probeHub, type RunningHub } from '#host-shell/probe';
import { hubLocation } from '#hosts/dial';
import type { Host } from '#hosts/hosts';
import type { SshPool } from '#ssh/pool';
import type { HostFacts } from '#store/schema';
import { storable } from '#store/values';
import type { InspectContext } from './context.ts';

const SYSTEMS = ['linux', 'darwin'];

/** What tells one hub, and one `authorized_keys`, from another. */
export function identityOf({ account, keysFile, endpoint }: Inspection): HostFacts {
  const stateRoot = endpoint?.hub_state_root;
  return {
    account: storable(account),
    keysFile: storable(keysFile),
    ...(stateRoot && { stateRoot: storable(stateRoot) }),
  };
}

export function factsOf(seen: Inspection): HostFacts {
  const { os, arch, binary, digest, location } = seen;
  const { searchPath } = location;
  return { os, arch, ...identityOf(seen), searchPath, ...(digest && { binary, digest }) };
}

/** Has the host searched again without cached paths, for the calls that an operator makes after a repair. */
export function freshLocation(host: Host): HubLocation {
  return { ...hubLocation(host), searchPath: undefined };
}

export function surveyHost(ssh: SshPool, host: Host): Promise<Inspection> {
  return inspectHost(ssh, freshLocation(host));
}

/** Undefined when SSH works and the hub does not: it is absent, stopped or broken. */
export async function askIfUp(
  { protocolVersion }: InspectContext,
  seen: Inspection,
  ask: (protocol: string) => Promise<RunningHub>,
): Promise<RunningHub | undefined> {
  if (!seen.digest || seen.endpoint?.state === 'stopped') return undefined;
  return ask(seen.launchCheck?.protocol ?? protocolVersion).catch((error: unknown) => {
    if (isHubFault(error)) return undefined;
    throw error;
  });
}

/** A hub refuses a known caller whose epoch has gone down, so this asks under a new identity. */
export function probeWithoutGate(
  context: InspectContext,
  ssh: SshPool,
  seen: Inspection,
): Promise<RunningHub | undefined> {
  const epoch = { bootId: randomUUID(), opSeq: 1 };
  return askIfUp(context, seen, (protocol) => probeHub(ssh, seen.location, protocol, epoch));
}

/** Two machines cannot share one hub's state, or one fence. `other` is who has them. */
export function homeIsShared(name: string, other: string): DroverError {
  return new DroverError(
    'host_unsupported',
    `${name} shares its home directory, as over NFS, with ${other}.`,
    `Give ${name} a local XDG_STATE_HOME that its SSH commands see, and an --evener-path of its own. Or use only one of the two.`,
  );
}

/** Throws if this machine can run no hub. */
export function checkSystem(name: string, { os, isLockedElsewhere }: Inspection): void {
  if (isLockedElsewhere) {
    throw homeIsShared(
      name,
      "another machine, container or user, whose hub holds the state's lock",
    );
  }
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

/** Whether the installed hub speaks a later AppWire than this Drover. */
export function isNewerProtocol(
  { protocolVersion }: InspectContext,
  { launchCheck }: Inspection,
): boolean {
  const [theirs, ours] = [launchCheck?.protocol, protocolVersion].map((name) =>
    Number(/-v(\d+)$/.exec(name ?? '')?.[1]),
  );
  return Number(theirs) > Number(ours);
}

export function protocolMismatch(
  context: InspectContext,
  name: string,
  seen: Inspection,
): DroverError {
  const message = `The hub on ${name} speaks ${seen.launchCheck?.protocol}, and Drover speaks ${context.protocolVersion}.`;
  const next = isNewerProtocol(context, seen)
    ? `Upgrade Drover, or downgrade the hub with \`drover host deploy ${name} --replace\`.`
    : `Upgrade the hub with \`drover host deploy ${name}\`.`;
  return new DroverError('host_unsupported', message, next);
}

import { posix } from 'node:path';
import { DroverError } from '#api/error';
import type { SshPool } from '#ssh/pool';
import { type Inspection, locationVariables } from './inspect.ts';
import preflightScript from './scripts/preflight.sh?raw';
import supervisors from './scripts/supervisors.sh?raw';
import { runScript } from './shell.ts';
import { lingeringWarning, supervisorVariables } from './supervisor.ts';

const MIB = 2 ** 20;

/** The file that is about to be installed. A kept one has no size to check, or first line. */
export interface Incoming {
  size?: number;
  firstLine?: string;
}

export function interpreterMissing(host: string, program: string, seen: Inspection): DroverError {
  return new DroverError(
    'host_unsupported',
    `The hub needs "${program.slice(0, 256)}", which is not on ${host}. Drover looked in ${seen.location.searchPath}.`,
    'Install it there, in one of those directories or on the PATH of a login shell.',
  );
}

function logoutWarning(host: string, { killsAtLogout, supervisor }: Inspection): string[] {
  if (!killsAtLogout || supervisor) return [];
  return [
    `logind has KillUserProcesses on, so the hub and its sessions may end with the login that started them. Run \`drover host service install ${host}\`.`,
  ];
}

/** Throws if the host cannot take this file, or restart its hub. Returns what to warn about. */
export async function preflight(
  ssh: SshPool,
  seen: Inspection,
  incoming?: Incoming,
): Promise<string[]> {
  const { name } = ssh;
  const { supervisor, freeBytes } = seen;
  const directory = posix.dirname(seen.target);
  const elsewhere = `choose another place with \`drover host update ${name} --evener-path PATH\``;
  const unusable = (
    code: 'disk_full' | 'host_unsupported',
    message: string,
    next: string,
  ): DroverError =>
    new DroverError(code, message, `${next}, or ${elsewhere}.`, { reason: 'target-unwritable' });

  if (incoming?.size !== undefined && freeBytes !== undefined && freeBytes < incoming.size + MIB) {
    const [has, needs] = [freeBytes, incoming.size + MIB].map((bytes) => (bytes / MIB).toFixed(1));
    throw unusable(
      'disk_full',
      `${directory} on ${name} has ${has} MiB free, and needs ${needs}.`,
      'Free some space',
    );
  }
  if (!incoming && !supervisor) return logoutWarning(name, seen);
  const found = await runScript(ssh, `${supervisors}\n${preflightScript}`, {
    ...locationVariables(seen.location),
    ...supervisorVariables(supervisor),
    TARGET: incoming && seen.target,
    FIRST_LINE: incoming?.firstLine,
  });

  if (incoming && (!seen.writable || found.unwritable !== undefined)) {
    const cause = found.unwritable ? ` (${found.unwritable.trim().slice(0, 300)})` : '';
    throw unusable(
      'host_unsupported',
      `The SSH user on ${name} cannot write ${seen.target}${cause}.`,
      'Grant access',
    );
  }
  if (found.noexec) {
    throw unusable(
      'host_unsupported',
      `${directory} on ${name} does not allow execution.`,
      'Mount it without noexec',
    );
  }
  if (found.missing_interpreter) throw interpreterMissing(name, found.missing_interpreter, seen);
  if (found.denied !== undefined) {
    throw new DroverError(
      'host_unsupported',
      `The SSH user on ${name} may not restart ${supervisor?.service}: ${found.denied.trim().slice(0, 300)}`,
      'Let it start and restart that unit with a polkit rule, or make the hub a user service. Drover does not use sudo.',
      { reason: 'target-unit-findings' },
    );
  }
  const killing = `Restarting ${supervisor?.service} stops every session on the host, so it is refused while a turn runs. Set KillMode=process in the unit to keep them.`;
  return [
    ...(supervisor?.endsSessions ? [killing] : []),
    ...lingeringWarning(found, seen.user),
    ...logoutWarning(name, seen),
  ];
}

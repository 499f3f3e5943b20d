// Looks that take no gate and change nothing, so they are safe beside any operation.
import type { Fleet } from '#fleet/context';
import { hubLocation, withSsh } from '#fleet/dial';
import type { Host } from '#fleet/hosts';
import { inspectHost, type Inspection } from '#host/inspect';
import type { RunningHub } from '#host/probe';
import type { SshPool } from '#ssh/pool';
import { probeIfUp } from './survey.ts';

export function probeWithoutGate(
  fleet: Fleet,
  host: Host,
  ssh: SshPool,
  seen: Inspection,
): Promise<RunningHub | undefined> {
  return probeIfUp(fleet, { host: host.name, epoch: Math.max(1, host.fence_epoch) }, ssh, seen);
}

export function lookAtHub(
  fleet: Fleet,
  host: Host,
  signal: AbortSignal,
): Promise<{ seen: Inspection; running: RunningHub | undefined }> {
  return withSsh(fleet, host, [signal], async (ssh) => {
    const seen = await inspectHost(ssh, hubLocation(host));
    return { seen, running: await probeWithoutGate(fleet, host, ssh, seen) };
  });
}

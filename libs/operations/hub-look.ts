import type { Fleet } from '#fleet/context';
import { hubLocation, withSsh } from '#fleet/dial';
import type { Host } from '#fleet/hosts';
import { inspectHost, type Inspection } from '#host/inspect';
import type { RunningHub } from '#host/probe';
import { probeWithoutGate } from './survey.ts';

/** Takes no gate and changes nothing, so it is safe beside any operation. */
export function lookAtHub(
  fleet: Fleet,
  host: Host,
  signal: AbortSignal,
): Promise<{ seen: Inspection; running: RunningHub | undefined }> {
  return withSsh(fleet, host, [signal], async (ssh) => {
    const seen = await inspectHost(ssh, hubLocation(host));
    return { seen, running: await probeWithoutGate(fleet, ssh, seen) };
  });
}

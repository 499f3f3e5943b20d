import { inspectHost, type Inspection } from '#host-shell/inspect';
import type { RunningHub } from '#host-shell/probe';
import { hubLocation, withSsh } from '#hosts/dial';
import type { Host } from '#hosts/hosts';
import type { InspectContext } from './context.ts';
import { probeWithoutGate } from './survey.ts';

/** Takes no gate and changes nothing, so it is safe beside any operation. */
export function lookAtHub(
  context: InspectContext,
  host: Host,
  signal: AbortSignal,
): Promise<{ seen: Inspection; running: RunningHub | undefined }> {
  return withSsh(context, host, [signal], async (ssh) => {
    const seen = await inspectHost(ssh, hubLocation(host));
    return { seen, running: await probeWithoutGate(context, ssh, seen) };
  });
}

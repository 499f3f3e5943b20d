import { DroverError } from '#api/error';
import { pause } from '#async/repeat';
import { type Launch, launchLogTail, launchStatus } from '#host-shell/lifecycle';
import { isHubFault, probeHub, type RunningHub } from '#host-shell/probe';
import type { Endpoint, LaunchCheck } from '#host-shell/reports';
import type { GateClaim } from '#hosts/gate';
import type { SshPool } from '#ssh/pool';
import type { DeployContext } from './context.ts';

const FIRST_POLL_MS = 100;
const MAX_POLL_MS = 1_000;

export interface Expectation {
  /** What the file's `launch-check` reported. */
  build: LaunchCheck;
  /** The process that must have been replaced. */
  oldBootId?: string;
  /** Accept a hub that answers but calls itself unhealthy. */
  mayBeIll: boolean;
  /** Runs between polls, and may throw to stop waiting. */
  betweenPolls?: () => Promise<void>;
}

export type HealthyHub = RunningHub & { endpoint: Endpoint };

/** Waits until a new process runs the expected build, shakes hands and calls itself healthy. */
export async function awaitHealthy(
  context: DeployContext,
  gate: GateClaim,
  ssh: SshPool,
  launch: Launch,
  { build, oldBootId, mayBeIll, betweenPolls }: Expectation,
): Promise<HealthyHub> {
  const { healthTimeoutMs } = context.timing;
  const deadline = performance.now() + healthTimeoutMs;
  // A supervisor may still be stopping the old hub.
  if (launch.supervisor) await pause(FIRST_POLL_MS);

  for (let waitMs = FIRST_POLL_MS; ; waitMs = Math.min(waitMs * 1.5, MAX_POLL_MS)) {
    const { alive, endpoint } = await launchStatus(ssh, launch, build, oldBootId);
    const isNew = endpoint?.running !== undefined && endpoint.running.boot_id !== oldBootId;
    let problem = `is still ${endpoint?.state ?? 'silent'}`;
    let hopeless = !alive && !isNew && endpoint?.state !== 'starting';
    if (hopeless) problem = 'exited';

    if (isNew) {
      try {
        const epoch = { bootId: context.replicaId, opSeq: gate.epoch };
        const running = await probeHub(ssh, launch.location, build.protocol, epoch);
        hopeless = running.version !== '' && running.version !== build.version;
        if (!hopeless && (running.healthy || running.hasOutdatedSessions || mayBeIll))
          return { ...running, endpoint };
        problem = hopeless
          ? `reports build ${running.version}, not ${build.version}`
          : 'is unhealthy';
      } catch (error) {
        if (!isHubFault(error)) throw error;
        problem = `fails its probe (${error.message})`;
      }
    }
    if (hopeless || performance.now() > deadline) {
      const when = hopeless ? '' : ` after ${healthTimeoutMs / 1000} s`;
      const logTail = await launchLogTail(ssh, launch);
      throw new DroverError(
        'hub_launch_failed',
        `The hub started on ${ssh.name} ${problem}${when}.`,
        logTail ? `Its log ends:\n${logTail}` : 'Its log is empty.',
      );
    }
    await betweenPolls?.();
    await pause(waitMs);
  }
}

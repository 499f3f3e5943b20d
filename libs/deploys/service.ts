import { type Actor, requireScope } from '#api/actor';
import type { ServiceInstalled } from '#api/diagnosis';
import { DroverError } from '#api/error';
import { recordEvent } from '#events/log';
import { installService, isOwnService } from '#host-shell/service';
import type { JobContext } from '#hosts/context';
import { withSsh } from '#hosts/dial';
import { withJobGate } from '#hosts/gate';
import { requireHost } from '#hosts/hosts';
import { refuseIfRemnant } from '#hosts/remnants';
import { transact } from '#store/database';
import type { Job, JobKind } from '#work/jobs';
import type { DeployContext } from './context.ts';
import { raiseFence } from './fencing.ts';
import { checkRestartable, surveyHost } from './survey.ts';

export const INSTALL_SERVICE: JobKind<null, ServiceInstalled> = {
  name: 'service',
  timeoutMs: 3 * 60_000,
};

/** Defines and enables a service for the hub. The next restart moves the hub under it. */
export async function installHubService(
  context: JobContext,
  actor: Actor,
  given: string,
): Promise<ServiceInstalled> {
  requireScope(actor, 'hosts:operate');
  const { name } = await requireHost(context.db, actor, given);
  return context.jobs.run(INSTALL_SERVICE, actor, name, null);
}

export function runInstallService(
  context: DeployContext,
  job: Job<null>,
): Promise<ServiceInstalled> {
  const { db } = context;
  const { actor, host: name, signal } = job;
  return withJobGate(context, job, 'service', async (gate) => {
    await refuseIfRemnant(db, name);
    const host = await requireHost(db, actor, name);
    const installed = await withSsh(context, host, [signal, gate.lost], async (ssh) => {
      const seen = await surveyHost(ssh, host);
      checkRestartable(name, seen);
      if (!seen.digest) {
        throw new DroverError(
          'conflict',
          `${name} has no hub yet.`,
          `Run \`drover host attach ${name}\` first.`,
        );
      }
      if (seen.supervisor && !isOwnService(seen.supervisor)) {
        const message = `${seen.supervisor.service} already runs the hub on ${name}.`;
        throw new DroverError(
          'conflict',
          message,
          'Drover restarts the hub through it, so nothing more is needed.',
        );
      }
      return installService(await raiseFence(context, host, gate, ssh), seen);
    });
    const data = { file: installed.file };
    await transact(db, (tx) =>
      recordEvent(tx, actor, { type: 'host.service_installed', host: name, data }),
    );
    return installed;
  });
}

import { DroverError } from '#api/error';
import { NoReply, WireError } from '#appwire/errors';
import { openBridge } from '#host-shell/bridge';
import type { Inspection } from '#host-shell/inspect';
import { isHubFault } from '#host-shell/probe';
import { listRunningTurns } from '#host-shell/running-turns';
import type { SshPool } from '#ssh/pool';
import type { InspectContext } from './context.ts';

async function runningTurns(ssh: SshPool, seen: Inspection, protocol: string): Promise<string[]> {
  try {
    const { client } = await openBridge(ssh, seen.location, protocol);
    return await listRunningTurns(client, ssh.name).finally(() => client.close());
  } catch (error) {
    // A restart is the repair for a hub that does not answer.
    if (isHubFault(error) || error instanceof NoReply || error instanceof WireError) return [];
    throw error;
  }
}

/** Throws if a restart would end a turn, as it does under a unit that kills its whole group. */
export async function refuseIfEndsTurns(
  { protocolVersion }: InspectContext,
  ssh: SshPool,
  seen: Inspection,
  runningProtocol = protocolVersion,
): Promise<void> {
  const { supervisor, endpoint } = seen;
  if (!supervisor?.endsSessions || endpoint?.state === 'stopped') return;
  const [first, ...others] = await runningTurns(ssh, seen, runningProtocol);
  if (first === undefined) return;
  const more = others.length > 0 ? ` and ${others.length} more` : '';
  throw new DroverError(
    'conflict',
    `Restarting ${supervisor.service} would end the running turn of ${first}${more}.`,
    `Set KillMode=process in the unit, or run \`drover host drain ${ssh.name}\` first.`,
  );
}

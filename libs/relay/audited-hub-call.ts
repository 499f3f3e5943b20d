import type { Actor } from '#api/actor';
import { hasCode } from '#api/error';
import type { HubCall } from '#connections/forward';
import type { AuditLog } from './audit-log.ts';

export interface AuditedHubCall {
  actor: Actor;
  host: string;
  method: string;
  call: HubCall | undefined;
}

/**
 * Records a call that changes a hub's settings, such as a plugin or a launch layer. Those decide
 * what its sessions run. The params may hold a secret, so the event has only the method.
 */
export async function auditHubCall(
  log: AuditLog,
  { actor, host, method, call }: AuditedHubCall,
  send: () => Promise<Buffer>,
): Promise<Buffer> {
  if (call?.lane !== 'settings' || call.scope === 'read') return send();
  const record = (outcome: string): Promise<void> =>
    log.record(actor, [{ type: 'host.configured', host, data: { method, outcome } }]);
  log.requireRoom({ endsWork: false });
  const result = await send().catch(async (error: unknown) => {
    if (hasCode(error, 'outcome_unknown')) await record('unknown');
    throw error;
  });
  await record('applied');
  return result;
}

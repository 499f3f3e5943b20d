import type { ReactNode } from 'react';
import type { Difference } from '#api/drift';
import type { HostView } from '#api/hosts';
import { Badge, capitalised, Status, type Tone } from '#console/ui/index.ts';

export const HOST_TONES: Record<HostView['state'], Tone> = {
  online: 'success',
  offline: 'warning',
  blocked: 'danger',
  new: 'neutral',
  detached: 'neutral',
  removed: 'neutral',
};

export function HostStatus({ host }: { host: HostView }): ReactNode {
  const activity = host.midAttach ? 'Attaching' : host.operationId && 'Changing';
  return (
    <span className="host-status">
      <Status tone={activity ? 'accent' : HOST_TONES[host.state]}>
        {activity ?? capitalised(host.state)}
      </Status>
      {host.cordons && <Badge>Cordoned</Badge>}
      {host.openRemnantId && <Badge tone="danger">Remnant</Badge>}
    </span>
  );
}

export function describeDifference({ kind, provider, expected, actual }: Difference): string {
  if (kind === 'credential') return `Its ${provider} key is ${actual}, and should be ${expected}.`;
  if (kind === 'binary') return `It has ${actual} installed, and should have ${expected}.`;
  return `It runs ${actual}, but ${expected} is installed.`;
}

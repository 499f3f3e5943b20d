import type { AttachResult, HostView } from '#api/hosts';
import { HOST_WORK } from '#client/client';
import type { Rest } from './rest.ts';

export function readHost(rest: Rest, name: string): Promise<HostView> {
  return rest.request('GET /v1/hosts/{name}', { params: { name } });
}

export function attachHost(rest: Rest, name: string): Promise<AttachResult> {
  return rest.request('POST /v1/hosts/{name}/attach', { ...HOST_WORK, params: { name } });
}

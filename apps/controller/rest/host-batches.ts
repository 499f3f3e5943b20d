import {
  AttachReport,
  DetachReport,
  HostChoice,
  PlanHostsBody,
  PlanReport,
} from '#api/host-batches';
import { attachHosts, detachHosts, planDeploys } from '#automation/host-batches';
import type { Services } from '#controller/services';
import { type Api, described, REPEATABLE } from './api.ts';

export function hostBatchRoutes(api: Api, { fleet }: Pick<Services, 'fleet'>): void {
  api.post(
    '/host-attachments',
    {
      config: REPEATABLE,
      schema: {
        ...described('attachHosts', 'Attach many hosts, with a result for each', 'hosts:operate'),
        body: HostChoice,
        response: { 200: AttachReport },
      },
    },
    async ({ actor, body }) => ({ results: await attachHosts(fleet, actor, body) }),
  );

  api.post(
    '/host-detachments',
    {
      config: REPEATABLE,
      schema: {
        ...described('detachHosts', 'Detach many hosts, with a result for each', 'hosts:operate'),
        body: HostChoice,
        response: { 200: DetachReport },
      },
    },
    async ({ actor, body }) => ({ results: await detachHosts(fleet, actor, body) }),
  );

  api.post(
    '/host-plans',
    {
      // The results hold plan tokens.
      config: { retry: { repeatable: true, secrets: ['results'] } },
      schema: {
        ...described('planDeploys', 'Plan for many hosts, with a result for each', 'hosts:operate'),
        body: PlanHostsBody,
        response: { 200: PlanReport },
      },
    },
    async ({ actor, body }) => ({ results: await planDeploys(fleet, actor, body) }),
  );
}

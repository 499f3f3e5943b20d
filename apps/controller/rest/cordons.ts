import { CordonBody, DrainBody, DrainStatus, UncordonBody } from '#api/cordons';
import { HostParams, HostView } from '#api/hosts';
import type { Services } from '#controller/services';
import { cordonHost, uncordonHost } from '#fleet/cordon';
import { drainHost, drainStatus } from '#fleet/drain';
import { type Api, described, REPEATABLE } from './api.ts';
import { whileAllowed } from './streams.ts';

export function cordonRoutes(api: Api, services: Services): void {
  const { fleet } = services;

  api.post(
    '/hosts/:name/cordon',
    {
      config: REPEATABLE,
      schema: {
        ...described('cordonHost', 'Keep new sessions off a host', 'hosts:operate'),
        params: HostParams,
        body: CordonBody,
        response: { 200: HostView },
      },
    },
    ({ actor, params, body }) => cordonHost(fleet, actor, params.name, body),
  );

  api.post(
    '/hosts/:name/uncordon',
    {
      config: REPEATABLE,
      schema: {
        ...described('uncordonHost', "Lift the operators' cordon", 'hosts:operate'),
        params: HostParams,
        body: UncordonBody,
        response: { 200: HostView },
      },
    },
    ({ actor, params, body }) => uncordonHost(fleet, actor, params.name, body),
  );

  api.post(
    '/hosts/:name/drain',
    {
      config: REPEATABLE,
      schema: {
        ...described('drainHost', 'Cordon a host, and wait for its turns', 'hosts:operate'),
        params: HostParams,
        body: DrainBody,
        response: { 200: DrainStatus },
      },
    },
    ({ actor, params, body }, reply) =>
      drainHost(services, actor, params.name, body, whileAllowed(services, reply)),
  );

  api.get(
    '/hosts/:name/drain',
    {
      schema: {
        ...described('getDrainStatus', 'Ask a host whether turns still run on it', 'read'),
        params: HostParams,
        response: { 200: DrainStatus },
      },
    },
    ({ actor, params }) => drainStatus(services, actor, params.name),
  );
}

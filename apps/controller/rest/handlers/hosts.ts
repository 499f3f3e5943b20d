import { pipeline } from 'node:stream/promises';
import { parseSelector } from '#api/labels';
import { pageOf } from '#api/pages';
import type { HOST_ROUTES } from '#api/routes/hosts';
import { drainHost, drainStatus } from '#connections/drain';
import type { Handlers } from '#controller/rest/serve';
import { beginStream, sendEvents, type ServerEvent, whileAllowed } from '#controller/rest/streams';
import type { Services } from '#controller/services';
import { attachHost } from '#deploys/attach';
import { fleetStatus } from '#deploys/fleet-status';
import { adoptHost } from '#deploys/fencing';
import {
  adoptHosts,
  attachHosts,
  cordonHosts,
  detachHosts,
  drainHosts,
  uncordonHosts,
} from '#deploys/host-batches';
import { diagnoseHost } from '#deploys/host-doctor';
import { sendHubLog } from '#deploys/host-logs';
import { reattachIfAsked } from '#deploys/reattach';
import { installHubService } from '#deploys/service';
import { detachHost } from '#hosts/attachment';
import { cordonHost, uncordonHost } from '#hosts/cordon';
import { getDefaultHost, setDefaultHost } from '#hosts/default-host';
import { labelHost, patchedLabels } from '#hosts/host-labels';
import { hostStatus, listHosts } from '#hosts/hosts';
import { addHost, removeHost, updateHost } from '#hosts/registry';

async function* asServerEvents(texts: AsyncIterable<string>): AsyncGenerator<ServerEvent> {
  for await (const text of texts) {
    for (const line of text.split('\n').slice(0, -1))
      yield { event: 'line', data: JSON.stringify({ line }) };
  }
}

export function hostHandlers(services: Services): Handlers<typeof HOST_ROUTES> {
  const { db } = services;
  return {
    'GET /v1/hosts': async ({ actor, query }) => {
      const hosts = await listHosts(db, actor, parseSelector(query.selector ?? ''));
      const { items, nextCursor } = pageOf(hosts, ({ name }) => name, query);
      return { hosts: items, nextCursor };
    },
    'GET /v1/status': ({ actor }) => fleetStatus(db, actor),
    'POST /v1/hosts': async ({ actor, body, retryId }, reply) => {
      const added = await addHost(services, actor, { mutationId: retryId, ...body, entry: body });
      return added.outcome === 'ambiguous' ? reply.code(200).send(added) : added;
    },
    'GET /v1/hosts/{name}': ({ actor, params }) => hostStatus(db, actor, params.name),
    'PATCH /v1/hosts/{name}': async ({ actor, params, body, retryId }) => {
      // A key given as text takes the place of one that was given by path.
      const edit = body.privateKey === undefined ? body : { keyPath: '', ...body };
      const update = await updateHost(services, actor, {
        mutationId: retryId,
        ...body,
        ...params,
        entry: (current) => ({ ...current, ...edit }),
      });
      return reattachIfAsked(services, actor, update, body);
    },
    'DELETE /v1/hosts/{name}': ({ actor, params, query, retryId }) =>
      removeHost(services, actor, { mutationId: retryId, ...query, ...params }),
    'PUT /v1/hosts/{name}/labels': ({ actor, params, body }) =>
      labelHost(services, actor, params.name, () => body.labels),
    'PATCH /v1/hosts/{name}/labels': ({ actor, params, body }) =>
      labelHost(services, actor, params.name, (current) => patchedLabels(current, body.labels)),
    'POST /v1/hosts/{name}/cordon': ({ actor, params, body }) =>
      cordonHost(services, actor, params.name, body),
    'POST /v1/hosts/{name}/uncordon': ({ actor, params, body }) =>
      uncordonHost(services, actor, params.name, body),
    'POST /v1/hosts/{name}/drain': ({ actor, params, body }, reply) =>
      drainHost(services, actor, params.name, body, whileAllowed(services, reply)),
    'GET /v1/hosts/{name}/drain': ({ actor, params }) => drainStatus(services, actor, params.name),
    'POST /v1/hosts/{name}/attach': ({ actor, params }) => attachHost(services, actor, params.name),
    'POST /v1/host-attachments': async ({ actor, body }) => ({
      results: await attachHosts(services, actor, body),
    }),
    'POST /v1/host-detachments': async ({ actor, body }) => ({
      results: await detachHosts(services, actor, body),
    }),
    'POST /v1/host-cordons': async ({ actor, body }) => ({
      results: await cordonHosts(services, actor, body),
    }),
    'POST /v1/host-uncordons': async ({ actor, body }) => ({
      results: await uncordonHosts(services, actor, body),
    }),
    'POST /v1/host-drains': async ({ actor, body }, reply) => ({
      results: await drainHosts(services, actor, body, whileAllowed(services, reply)),
    }),
    'POST /v1/host-adoptions': async ({ actor, body }) => ({
      results: await adoptHosts(services, actor, body),
    }),
    'POST /v1/hosts/{name}/detach': ({ actor, params }) => detachHost(services, actor, params.name),
    'POST /v1/hosts/{name}/adopt': ({ actor, params }) => adoptHost(services, actor, params.name),
    'GET /v1/default-host': async ({ actor }) => ({ name: await getDefaultHost(db, actor) }),
    'PUT /v1/default-host': async ({ actor, body }) => ({
      name: await setDefaultHost(services, actor, body.name),
    }),
    'GET /v1/hosts/{name}/doctor': ({ actor, params }) =>
      diagnoseHost(services, actor, params.name),
    'POST /v1/hosts/{name}/service': ({ actor, params }) =>
      installHubService(services, actor, params.name),
    'GET /v1/hosts/{name}/logs': async ({ actor, params, query, headers }, reply) => {
      const response = reply.raw;
      const allowed = whileAllowed(services, reply, params.name.trim());
      try {
        await sendHubLog(services, actor, { ...query, ...params }, allowed, (text) =>
          headers.accept?.includes('text/event-stream')
            ? sendEvents(reply, allowed, asServerEvents(text))
            : pipeline(text, beginStream(reply, 'text/plain; charset=utf-8'), { signal: allowed }),
        );
      } catch (error) {
        // Once the answer has begun, cutting it short is the only way to say that it failed.
        if (!response.headersSent && !response.destroyed) throw error;
      }
    },
  };
}

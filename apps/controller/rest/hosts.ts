import { Type } from 'typebox';
import { CLOSED } from '#api/common';
import {
  AddHostBody,
  AttachResult,
  DefaultHost,
  HostList,
  HostMutation,
  HostParams,
  HostQuery,
  HostView,
  RemoveHostQuery,
  SshProbe,
  SshProbeBody,
  TrustHostBody,
  UpdateHostBody,
} from '#api/hosts';
import { LabelPatch, LabelSet, parseSelector } from '#api/labels';
import { pageOf } from '#api/pages';
import type { Services } from '#controller/services';
import { detachHost } from '#fleet/attachment';
import { getDefaultHost, setDefaultHost } from '#fleet/default-host';
import { labelHost, patchedLabels } from '#fleet/host-labels';
import { hostStatus, listHosts } from '#fleet/hosts';
import { addHost, removeHost, trustHost, updateHost } from '#fleet/registry';
import { probeSsh } from '#fleet/ssh-probe';
import { attachHost } from '#operations/attach';
import { adoptHost } from '#operations/fencing';
import { type Api, described, REPEATABLE } from './api.ts';

export function hostRoutes(api: Api, { fleet }: Pick<Services, 'fleet'>): void {
  const { db } = fleet;
  const onHost = { params: HostParams, response: { 200: HostView } };

  api.get(
    '/hosts',
    {
      schema: {
        ...described('listHosts', 'List hosts, recently removed ones included', 'read'),
        querystring: HostQuery,
        response: { 200: HostList },
      },
    },
    async ({ actor, query }) => {
      const hosts = await listHosts(db, actor, parseSelector(query.selector ?? ''));
      const { items, nextCursor } = pageOf(hosts, ({ name }) => name, query);
      return { hosts: items, nextCursor };
    },
  );

  api.post(
    '/hosts',
    {
      config: REPEATABLE,
      schema: {
        ...described('addHost', 'Add a host, without dialling it', 'hosts:write', 'whole fleet'),
        body: AddHostBody,
        response: { 200: HostMutation, 201: HostMutation },
      },
    },
    async ({ actor, body, retryId }, reply) => {
      const added = await addHost(fleet, actor, { mutationId: retryId, ...body, entry: body });
      return reply.code(added.outcome === 'ambiguous' ? 200 : 201).send(added);
    },
  );

  api.get(
    '/hosts/:name',
    { schema: { ...described('getHost', 'Show a host', 'read'), ...onHost } },
    ({ actor, params }) => hostStatus(db, actor, params.name),
  );

  api.patch(
    '/hosts/:name',
    {
      config: REPEATABLE,
      schema: {
        ...described('updateHost', 'Edit a host, which leaves it unattached', 'hosts:write'),
        params: HostParams,
        body: UpdateHostBody,
        response: { 200: HostMutation },
      },
    },
    ({ actor, params, body, retryId }) => {
      // A key given as text takes the place of one that was given by path.
      const edit = body.privateKey === undefined ? body : { keyPath: '', ...body };
      return updateHost(fleet, actor, {
        mutationId: retryId,
        ...body,
        ...params,
        entry: (current) => ({ ...current, ...edit }),
      });
    },
  );

  api.put(
    '/hosts/:name/labels',
    {
      schema: {
        ...described('setLabels', "Replace a host's labels", 'hosts:write', 'whole fleet'),
        ...onHost,
        body: Type.Object({ labels: LabelSet }, CLOSED),
      },
    },
    ({ actor, params, body }) => labelHost(fleet, actor, params.name, () => body.labels),
  );

  api.patch(
    '/hosts/:name/labels',
    {
      config: REPEATABLE,
      schema: {
        ...described('patchLabels', 'Set or remove some labels', 'hosts:write', 'whole fleet'),
        ...onHost,
        body: Type.Object({ labels: LabelPatch }, CLOSED),
      },
    },
    ({ actor, params, body }) =>
      labelHost(fleet, actor, params.name, (current) => patchedLabels(current, body.labels)),
  );

  api.post(
    '/hosts/:name/trust',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'trustHost',
          'Pin a key of a host or its jump host, which leaves it unattached',
          'hosts:write',
          'whole fleet',
        ),
        params: HostParams,
        body: TrustHostBody,
        response: { 200: HostMutation },
      },
    },
    ({ actor, params, body, retryId }) =>
      trustHost(fleet, actor, { mutationId: retryId, ...body, ...params }),
  );

  api.post(
    '/ssh-probes',
    {
      config: { retry: { isRead: () => true } },
      schema: {
        ...described(
          'probeSsh',
          "Read a machine's host key, or try a login, before adding it",
          'hosts:write',
          'whole fleet',
        ),
        body: SshProbeBody,
        response: { 200: SshProbe },
      },
    },
    ({ actor, body }) => probeSsh(fleet, actor, body),
  );

  api.delete(
    '/hosts/:name',
    {
      schema: {
        ...described('removeHost', 'Remove a host', 'hosts:write'),
        params: HostParams,
        querystring: RemoveHostQuery,
        response: { 200: HostMutation },
      },
    },
    ({ actor, params, query, retryId }) =>
      removeHost(fleet, actor, { mutationId: retryId, ...query, ...params }),
  );

  api.post(
    '/hosts/:name/attach',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'attachHost',
          'Connect to its hub, installing or starting one if need be',
          'hosts:operate',
        ),
        params: HostParams,
        response: { 200: AttachResult },
      },
    },
    ({ actor, params }) => attachHost(fleet, actor, params.name),
  );

  api.post(
    '/hosts/:name/detach',
    {
      config: REPEATABLE,
      schema: {
        ...described('detachHost', 'Disconnect, and leave its hub alone', 'hosts:operate'),
        ...onHost,
      },
    },
    ({ actor, params }) => detachHost(fleet, actor, params.name),
  );

  api.post(
    '/hosts/:name/adopt',
    {
      config: REPEATABLE,
      schema: {
        ...described('adoptHost', "Replace another owner's fence", 'hosts:operate'),
        ...onHost,
      },
    },
    ({ actor, params }) => adoptHost(fleet, actor, params.name),
  );

  api.get(
    '/default-host',
    {
      schema: {
        ...described('getDefaultHost', 'The host for calls that name none', 'read'),
        response: { 200: DefaultHost },
      },
    },
    async ({ actor }) => ({ name: await getDefaultHost(db, actor) }),
  );

  api.put(
    '/default-host',
    {
      schema: {
        ...described('setDefaultHost', 'Choose the default host', 'hosts:write', 'whole fleet'),
        body: Type.Object({ name: Type.String() }, CLOSED),
        response: { 200: DefaultHost },
      },
    },
    async ({ actor, body }) => ({ name: await setDefaultHost(fleet, actor, body.name) }),
  );
}

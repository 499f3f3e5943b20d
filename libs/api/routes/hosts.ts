import { Type } from 'typebox';
import { CLOSED } from '#api/common';
import { CordonBody, DrainBody, DrainStatus, UncordonBody } from '#api/cordons';
import { Diagnosis, LogQuery, ServiceInstalled } from '#api/diagnosis';
import {
  AttachReport,
  CordonHostsBody,
  DrainHostsBody,
  DrainReport,
  HostChoice,
  HostReport,
  UncordonHostsBody,
} from '#api/host-batches';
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
  UpdateHostBody,
} from '#api/hosts';
import { LabelPatch, LabelSet } from '#api/label-schemas';
import type { RouteTable } from './route.ts';
import { NOW, ON_HOST } from './samples.ts';

const HOST_KEY = 'SHA256:q3X0m1c9Vt6JH2pYw8sLrZ4eK7uNdB5fGaT0oCiE1xM';
const ENTRY = { name: 'build', address: 'build.example.com', user: 'ci' };
const SETUP = { roots: ['/srv/app'], labels: { env: 'dev' } };
const ADDED = {
  ...ENTRY,
  ...SETUP,
  origin: 'hub.toml',
  generation: 1,
  incarnationId: 'c2d84f60-91ab-4e37-b5d2-7a0e3f6c1948',
  state: 'new',
  attached: false,
  midAttach: false,
  removed: false,
  isDefault: true,
  usesDroverKey: true,
};
const KNOWN = { ...ADDED, hostKey: HOST_KEY, lastSeenAt: NOW };
const RUNNING = { hubVersion: '1.4.0', os: 'linux', arch: 'amd64' };
const ONLINE = { ...KNOWN, ...RUNNING, state: 'online', attached: true };
const REMOVED = { ...KNOWN, state: 'removed', removed: true, isDefault: false };
const ATTACHED = {
  ...RUNNING,
  attached: true,
  host: 'build',
  protocolVersion: 'evener-appwire-v7',
  features: { threadList: true },
};
const REASON = { reason: 'new disk' };
const CORDON = { holder: 'operator', actor: 'on-call', ...REASON, since: NOW };
const DRAINED = { host: 'build', cordoned: true, state: 'idle', running: 0, sessions: [] };
const committed = (host: object) => ({ outcome: 'committed', host });

export const HOST_ROUTES = {
  'GET /v1/hosts': {
    id: 'listHosts',
    summary: 'List hosts, recently removed ones included',
    scope: 'read',
    query: HostQuery,
    reply: HostList,
    example: { reply: { hosts: [ONLINE] } },
  },
  'POST /v1/hosts': {
    id: 'addHost',
    summary: 'Add a host, without dialling it',
    scope: 'hosts:write',
    wholeFleet: true,
    repeatable: true,
    body: AddHostBody,
    status: 201,
    otherStatuses: { 200: 'The outcome is `ambiguous`' },
    reply: HostMutation,
    example: { body: { ...ENTRY, ...SETUP }, reply: committed(ADDED) },
  },
  'GET /v1/hosts/{name}': {
    id: 'getHost',
    summary: 'Show a host',
    scope: 'read',
    params: HostParams,
    reply: HostView,
    example: { ...ON_HOST, reply: ONLINE },
  },
  'PATCH /v1/hosts/{name}': {
    id: 'updateHost',
    summary: 'Edit a host, which leaves it unattached',
    scope: 'hosts:write',
    repeatable: true,
    params: HostParams,
    body: UpdateHostBody,
    reply: HostMutation,
    example: {
      ...ON_HOST,
      body: { roots: ['/srv/web'], expectedGeneration: 1 },
      reply: committed({ ...KNOWN, roots: ['/srv/web'], generation: 2 }),
    },
  },
  'DELETE /v1/hosts/{name}': {
    id: 'removeHost',
    summary: 'Remove a host',
    scope: 'hosts:write',
    params: HostParams,
    query: RemoveHostQuery,
    reply: HostMutation,
    example: { ...ON_HOST, reply: committed(REMOVED) },
  },
  'PUT /v1/hosts/{name}/labels': {
    id: 'setLabels',
    summary: "Replace a host's labels",
    scope: 'hosts:write',
    wholeFleet: true,
    params: HostParams,
    body: Type.Object({ labels: LabelSet }, CLOSED),
    reply: HostView,
    example: {
      ...ON_HOST,
      body: { labels: { env: 'prod' } },
      reply: { ...ONLINE, labels: { env: 'prod' } },
    },
  },
  'PATCH /v1/hosts/{name}/labels': {
    id: 'patchLabels',
    summary: 'Set or remove some labels',
    scope: 'hosts:write',
    wholeFleet: true,
    repeatable: true,
    params: HostParams,
    body: Type.Object({ labels: LabelPatch }, CLOSED),
    reply: HostView,
    example: {
      ...ON_HOST,
      body: { labels: { team: 'ml', env: null } },
      reply: { ...ONLINE, labels: { team: 'ml' } },
    },
  },
  'POST /v1/hosts/{name}/cordon': {
    id: 'cordonHost',
    summary: 'Keep new sessions off a host',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    body: CordonBody,
    reply: HostView,
    example: { ...ON_HOST, body: REASON, reply: { ...ONLINE, cordons: [CORDON] } },
  },
  'POST /v1/hosts/{name}/uncordon': {
    id: 'uncordonHost',
    summary: "Lift the operators' cordon",
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    body: UncordonBody,
    reply: HostView,
    example: { ...ON_HOST, body: {}, reply: ONLINE },
  },
  'POST /v1/hosts/{name}/drain': {
    id: 'drainHost',
    summary: 'Cordon a host, and wait for its turns',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    body: DrainBody,
    reply: DrainStatus,
    example: { ...ON_HOST, body: { ...REASON, waitSec: 60 }, reply: DRAINED },
  },
  'GET /v1/hosts/{name}/drain': {
    id: 'getDrainStatus',
    summary: 'Ask a host whether turns still run on it',
    scope: 'read',
    params: HostParams,
    reply: DrainStatus,
    example: {
      ...ON_HOST,
      reply: { ...DRAINED, state: 'busy', running: 1, sessions: ['build:01JD8X'] },
    },
  },
  'POST /v1/hosts/{name}/attach': {
    id: 'attachHost',
    summary: 'Connect to its hub, installing or starting one if need be',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    reply: AttachResult,
    example: { ...ON_HOST, reply: ATTACHED },
  },
  'POST /v1/host-attachments': {
    id: 'attachHosts',
    summary: 'Attach many hosts, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    body: HostChoice,
    reply: AttachReport,
    example: {
      body: { selector: 'env=dev' },
      reply: { results: [{ host: 'build', result: ATTACHED }] },
    },
  },
  'POST /v1/host-detachments': {
    id: 'detachHosts',
    summary: 'Detach many hosts, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    body: HostChoice,
    reply: HostReport,
    example: {
      body: { selector: 'env=dev' },
      reply: { results: [{ host: 'build', result: { ...KNOWN, state: 'detached' } }] },
    },
  },
  'POST /v1/host-cordons': {
    id: 'cordonHosts',
    summary: 'Cordon many hosts, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    body: CordonHostsBody,
    reply: HostReport,
    example: {
      body: { selector: 'env=dev', ...REASON },
      reply: { results: [{ host: 'build', result: { ...ONLINE, cordons: [CORDON] } }] },
    },
  },
  'POST /v1/host-uncordons': {
    id: 'uncordonHosts',
    summary: 'Uncordon many hosts, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    body: UncordonHostsBody,
    reply: HostReport,
    example: {
      body: { selector: 'env=dev' },
      reply: { results: [{ host: 'build', result: ONLINE }] },
    },
  },
  'POST /v1/host-drains': {
    id: 'drainHosts',
    summary: 'Cordon many hosts and wait for their turns, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    body: DrainHostsBody,
    reply: DrainReport,
    example: {
      body: { selector: 'env=dev', waitSec: 60 },
      reply: { results: [{ host: 'build', result: DRAINED }] },
    },
  },
  'POST /v1/host-adoptions': {
    id: 'adoptHosts',
    summary: 'Adopt many hosts and attach the blocked ones, with a result for each',
    scope: 'hosts:operate',
    repeatable: true,
    body: HostChoice,
    reply: HostReport,
    example: {
      body: { selector: 'env=dev' },
      reply: { results: [{ host: 'build', result: ONLINE }] },
    },
  },
  'POST /v1/hosts/{name}/detach': {
    id: 'detachHost',
    summary: 'Disconnect, and leave its hub alone',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    reply: HostView,
    example: { ...ON_HOST, reply: { ...KNOWN, state: 'detached' } },
  },
  'POST /v1/hosts/{name}/adopt': {
    id: 'adoptHost',
    summary: "Replace another owner's fence",
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    reply: HostView,
    example: { ...ON_HOST, reply: KNOWN },
  },
  'GET /v1/default-host': {
    id: 'getDefaultHost',
    summary: 'The host for calls that name none',
    scope: 'read',
    reply: DefaultHost,
    example: { reply: { name: 'build' } },
  },
  'PUT /v1/default-host': {
    id: 'setDefaultHost',
    summary: 'Choose the default host',
    scope: 'hosts:write',
    wholeFleet: true,
    body: Type.Object({ name: Type.String() }, CLOSED),
    reply: DefaultHost,
    example: { body: { name: 'build' }, reply: { name: 'build' } },
  },
  'GET /v1/hosts/{name}/doctor': {
    id: 'diagnoseHost',
    summary: 'Find the first broken link to a hub',
    scope: 'hosts:operate',
    params: HostParams,
    reply: Diagnosis,
    example: {
      ...ON_HOST,
      reply: { ok: true, checks: [{ name: 'hub', status: 'ok', detail: '1.4.0 answers.' }] },
    },
  },
  'POST /v1/hosts/{name}/service': {
    id: 'installService',
    summary: 'Define a systemd or launchd service for the hub',
    scope: 'hosts:operate',
    repeatable: true,
    params: HostParams,
    reply: ServiceInstalled,
    example: {
      ...ON_HOST,
      reply: { file: '/home/ci/.config/systemd/user/evener-hub.service', warnings: [] },
    },
  },
  'GET /v1/hosts/{name}/logs': {
    id: 'getHostLogs',
    summary: "The hub's log, with tokens removed",
    scope: 'hosts:operate',
    params: HostParams,
    query: LogQuery,
    textReplies: {
      'text/plain': 'listening on 127.0.0.1:9180\n',
      'text/event-stream': 'event: line\ndata: {"line":"listening on 127.0.0.1:9180"}\n\n',
    },
    replyDescription: 'Lines of text or, if Accept asks, server-sent events with a heartbeat',
    example: ON_HOST,
  },
} satisfies RouteTable;

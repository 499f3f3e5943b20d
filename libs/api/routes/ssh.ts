import {
  HostMutation,
  HostParams,
  SshKey,
  SshKeyRotation,
  SshProbe,
  SshProbeBody,
  TrustHostBody,
} from '#api/hosts';
import type { RouteTable } from './route.ts';
import { committed, ENTRY, HOST_KEY, KNOWN, ON_HOST } from './samples.ts';

const PUBLIC_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5… drover';

export const SSH_ROUTES = {
  'POST /v1/hosts/{name}/trust': {
    id: 'trustHost',
    summary: 'Pin a key of a host or its jump host. This is an edit of the host.',
    scope: 'hosts:write',
    wholeFleet: true,
    repeatable: true,
    params: HostParams,
    body: TrustHostBody,
    reply: HostMutation,
    example: {
      ...ON_HOST,
      body: { hostKey: HOST_KEY },
      reply: committed({ ...KNOWN, generation: 2 }),
    },
  },
  'POST /v1/ssh-probes': {
    id: 'probeSsh',
    summary: "Read a machine's host key, or try a login, before adding it",
    scope: 'hosts:write',
    wholeFleet: true,
    isRead: true,
    body: SshProbeBody,
    reply: SshProbe,
    example: { body: ENTRY, reply: { hostKey: HOST_KEY, login: 'untried', trustOnFirstUse: true } },
  },
  'GET /v1/ssh-key': {
    id: 'getSshKey',
    summary: "The public half of Drover's own key",
    scope: 'read',
    reply: SshKey,
    example: { reply: { publicKey: PUBLIC_KEY } },
  },
  'GET /v1/ssh-key/rotation': {
    id: 'getSshKeyRotation',
    summary: 'How far the latest rotation has come',
    scope: 'read',
    reply: SshKeyRotation,
    example: { reply: { publicKey: PUBLIC_KEY, finished: true, waiting: 0, stuck: [] } },
  },
  'POST /v1/ssh-key/rotation': {
    id: 'rotateSshKey',
    summary: 'Move every host to a new key, or resume doing so',
    scope: 'admin',
    wholeFleet: true,
    status: 202,
    reply: SshKeyRotation,
    example: { reply: { publicKey: PUBLIC_KEY, finished: false, waiting: 3, stuck: [] } },
  },
} satisfies RouteTable;

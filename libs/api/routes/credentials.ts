import {
  ClearCredentialQuery,
  CredentialList,
  CredentialParams,
  CredentialStatus,
  CredentialView,
  KeyReport,
  PushBody,
  RevokeBody,
  SetCredentialBody,
} from '#api/credentials';
import { PageQuery } from '#api/pages';
import type { RouteTable } from './route.ts';
import { NOW } from './samples.ts';

const CREDENTIAL = { provider: 'anthropic', revision: '7be20c91', updatedAt: NOW };
const ON_CREDENTIAL = { params: { provider: 'anthropic' } };
const report = (action: string) => ({
  hosts: [{ host: 'build', results: [{ instance: 'anthropic', action }], liveSessions: [] }],
});

export const CREDENTIAL_ROUTES = {
  'GET /v1/credentials': {
    id: 'listCredentials',
    summary: "List the vault's keys, without their values",
    scope: 'read',
    query: PageQuery,
    reply: CredentialList,
    example: { reply: { credentials: [CREDENTIAL] } },
  },
  'PUT /v1/credentials/{provider}': {
    id: 'setCredential',
    summary: 'Store a key',
    scope: 'credentials:write',
    wholeFleet: true,
    params: CredentialParams,
    body: SetCredentialBody,
    reply: CredentialView,
    example: { ...ON_CREDENTIAL, body: { value: 'sk-…' }, reply: CREDENTIAL },
  },
  'DELETE /v1/credentials/{provider}': {
    id: 'clearCredential',
    summary: 'Delete a key from the vault, and revoke it on the hosts that hold it',
    scope: 'credentials:write',
    wholeFleet: true,
    params: CredentialParams,
    query: ClearCredentialQuery,
    reply: KeyReport,
    otherStatuses: { 204: 'Without `report`' },
    example: { ...ON_CREDENTIAL, reply: report('cleared') },
  },
  'POST /v1/credentials/{provider}/reinstate': {
    id: 'reinstateCredential',
    summary: 'Let a key be pushed again after a restore',
    scope: 'admin',
    wholeFleet: true,
    repeatable: true,
    params: CredentialParams,
    reply: CredentialView,
    example: { ...ON_CREDENTIAL, reply: CREDENTIAL },
  },
  'POST /v1/credentials/{provider}/revoke': {
    id: 'revokeCredential',
    summary: 'Clear a key on hosts, offline ones when they return',
    scope: 'credentials:write',
    repeatable: true,
    params: CredentialParams,
    body: RevokeBody,
    reply: KeyReport,
    example: { ...ON_CREDENTIAL, body: { hosts: ['build'] }, reply: report('cleared') },
  },
  'POST /v1/credential-pushes': {
    id: 'pushCredentials',
    summary: 'Push keys to hosts',
    scope: 'credentials:write',
    repeatable: true,
    body: PushBody,
    reply: KeyReport,
    example: { body: { hosts: ['build'], providers: ['anthropic'] }, reply: report('added') },
  },
  'GET /v1/credential-status': {
    id: 'getCredentialStatus',
    summary: 'Which hosts have the current keys',
    scope: 'read',
    query: PageQuery,
    reply: CredentialStatus,
    example: {
      reply: {
        statuses: [
          { provider: 'anthropic', host: 'build', state: 'current', drift: false, at: NOW },
        ],
      },
    },
  },
} satisfies RouteTable;

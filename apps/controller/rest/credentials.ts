import { Type } from 'typebox';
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
import { DroverError } from '#api/error';
import { pageOf, PageQuery } from '#api/pages';
import type { Services } from '#controller/services';
import { type Api, described, REPEATABLE } from './api.ts';

export function credentialRoutes(
  api: Api,
  { vault, credentials }: Pick<Services, 'vault' | 'credentials'>,
): void {
  api.get(
    '/credentials',
    {
      schema: {
        ...described('listCredentials', "List the vault's keys, without their values", 'read'),
        querystring: PageQuery,
        response: { 200: CredentialList },
      },
    },
    async ({ actor, query }) => {
      const { items, nextCursor } = pageOf(
        await vault.list(actor),
        ({ provider }) => provider,
        query,
      );
      return { credentials: items, nextCursor };
    },
  );

  api.put(
    '/credentials/:provider',
    {
      schema: {
        ...described('setCredential', 'Store a key', 'credentials:write', 'whole fleet'),
        params: CredentialParams,
        body: SetCredentialBody,
        response: { 200: CredentialView },
      },
    },
    ({ actor, params, body }) => vault.set(actor, params.provider, body.value, body),
  );

  api.delete(
    '/credentials/:provider',
    {
      schema: {
        ...described(
          'clearCredential',
          'Delete a key from the vault, and revoke it on the hosts that hold it',
          'credentials:write',
          'whole fleet',
        ),
        params: CredentialParams,
        querystring: ClearCredentialQuery,
        response: { 200: KeyReport, 204: Type.Null() },
      },
    },
    async ({ actor, params, query }, reply) => {
      const hosts = await credentials.clear(actor, params.provider);
      if (hosts) return query.report ? { hosts } : reply.code(204).send(null);
      throw new DroverError(
        'not_found',
        'The vault has no such key.',
        'See `drover credential list`.',
      );
    },
  );

  api.post(
    '/credentials/:provider/reinstate',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'reinstateCredential',
          'Let a key be pushed again after a restore',
          'admin',
          'whole fleet',
        ),
        params: CredentialParams,
        response: { 200: CredentialView },
      },
    },
    ({ actor, params }) => vault.reinstate(actor, params.provider),
  );

  api.post(
    '/credentials/:provider/revoke',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'revokeCredential',
          'Clear a key on hosts, offline ones when they return',
          'credentials:write',
        ),
        params: CredentialParams,
        body: RevokeBody,
        response: { 200: KeyReport },
      },
    },
    async ({ actor, params, body }) => ({
      hosts: await credentials.revoke(actor, params.provider, body),
    }),
  );

  api.post(
    '/credential-pushes',
    {
      config: REPEATABLE,
      schema: {
        ...described('pushCredentials', 'Push keys to hosts', 'credentials:write'),
        body: PushBody,
        response: { 200: KeyReport },
      },
    },
    ({ actor, body }) => credentials.push(actor, body),
  );

  api.get(
    '/credential-status',
    {
      schema: {
        ...described('getCredentialStatus', 'Which hosts have the current keys', 'read'),
        querystring: PageQuery,
        response: { 200: CredentialStatus },
      },
    },
    async ({ actor, query }) => {
      const { items, nextCursor } = pageOf(
        await credentials.status(actor),
        ({ provider, host }) => `${provider} ${host}`,
        query,
      );
      return { statuses: items, nextCursor };
    },
  );
}

import { Type } from 'typebox';
import { Attestation, RemnantList, RemnantRetry, RemnantView } from '#api/hosts';
import { PageQuery } from '#api/pages';
import type { Services } from '#controller/services';
import { listRemnants } from '#fleet/remnants';
import { recoverTeardown, retryTeardown } from '#fleet/teardown';
import { type Api, described, REPEATABLE } from './api.ts';

export function remnantRoutes(api: Api, { fleet }: Pick<Services, 'fleet'>): void {
  const params = Type.Object({ id: Type.String() });

  api.get(
    '/remnants',
    {
      schema: {
        ...described('listRemnants', 'List remnants, open ones first', 'read'),
        querystring: PageQuery,
        response: { 200: RemnantList },
      },
    },
    ({ actor, query }) => listRemnants(fleet.db, actor, query),
  );

  api.post(
    '/remnants/:id/retry',
    {
      config: REPEATABLE,
      schema: {
        ...described('retryRemnant', 'Try the teardown again', 'hosts:write'),
        params,
        response: { 200: RemnantRetry },
      },
    },
    (request) => retryTeardown(fleet, request.actor, request.params.id),
  );

  api.post(
    '/remnants/:id/recover',
    {
      config: REPEATABLE,
      schema: {
        ...described('recoverRemnant', "Clear a remnant on an operator's word", 'hosts:write'),
        params,
        body: Attestation,
        response: { 200: RemnantView },
      },
    },
    (request) => recoverTeardown(fleet, request.actor, request.params.id, request.body),
  );
}

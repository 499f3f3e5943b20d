import { Type } from 'typebox';
import {
  Attestation,
  ATTESTATION_STATEMENT,
  RemnantList,
  RemnantRetry,
  RemnantView,
} from '#api/hosts';
import { PageQuery } from '#api/pages';
import type { RouteTable } from './route.ts';
import { EARLIER, NOW, REMOVED } from './samples.ts';

const REMNANT = {
  id: '9d07b1e5-6c3f-48a2-8e14-f5a2c0d7b396',
  host: 'build',
  seam: 'remove-host',
  uninstall: true,
  state: 'open',
  reason: 'build.example.com did not answer.',
  createdAt: EARLIER,
};
const ON_REMNANT = { params: { id: REMNANT.id } };

const RemnantParams = Type.Object({ id: Type.String() });

export const REMNANT_ROUTES = {
  'GET /v1/remnants': {
    id: 'listRemnants',
    summary: 'List remnants, open ones first',
    scope: 'read',
    query: PageQuery,
    reply: RemnantList,
    example: { reply: { remnants: [REMNANT] } },
  },
  'POST /v1/remnants/{id}/retry': {
    id: 'retryRemnant',
    summary: 'Try the teardown again',
    scope: 'hosts:write',
    repeatable: true,
    params: RemnantParams,
    reply: RemnantRetry,
    example: {
      ...ON_REMNANT,
      reply: {
        outcome: 'teardown-complete',
        remnant: { ...REMNANT, state: 'cleared', clearedAt: NOW },
        host: REMOVED,
      },
    },
  },
  'POST /v1/remnants/{id}/recover': {
    id: 'recoverRemnant',
    summary: "Clear a remnant on an operator's word",
    scope: 'hosts:write',
    repeatable: true,
    params: RemnantParams,
    body: Attestation,
    reply: RemnantView,
    example: {
      ...ON_REMNANT,
      body: { operator: 'on-call', statement: ATTESTATION_STATEMENT, observedAt: NOW },
      reply: { ...REMNANT, state: 'recovered', clearedAt: NOW },
    },
  },
} satisfies RouteTable;

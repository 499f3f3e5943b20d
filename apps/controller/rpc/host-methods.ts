import { type Static, Type } from 'typebox';
import { invalidRequest } from '#api/error';
import { HostEntry } from '#api/hosts';
import type { OperationView } from '#api/operations';
import { encode } from '#appwire/splice';
import { hubCallOf } from '#connections/forward';
import type { Services } from '#controller/services';
import { acceptDeploy, acceptRestart } from '#deploys/accept';
import { attachHost } from '#deploys/attach';
import { pageOperations, PageRequest } from '#deploys/pages';
import { planDeploy } from '#deploys/plan';
import { checkMutationId, invalidField } from '#hosts/entry';
import { hostStatus, listHosts } from '#hosts/hosts';
import { addHost, type Guarded, removeHost, updateHost } from '#hosts/registry';
import { recoverTeardown, retryTeardown } from '#hosts/teardown';
import { anyRow, hostRow, mutationResult, operationRecord } from './host-rows.ts';
import { answered, type Methods, refused } from './method.ts';

// Every field is optional here, as in Go, so that a missing one gets its own method's error.
const text = Type.Optional(Type.String());
const count = Type.Optional(Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER }));
const entry = Type.Optional(
  Type.Partial(Type.Object({ ...HostEntry.properties, name: Type.String() })),
);
const Named = Type.Object({ name: text });
const OnHost = Type.Object({ host: text });
const Edit = Type.Object({
  name: text,
  entry,
  mutationId: text,
  expectedGeneration: count,
  expectedIncarnationId: text,
});

/** AppWire, unlike REST, does not let an edit apply to whatever is current. */
function guardOf(params: Static<typeof Edit>): Guarded {
  const { name = '', mutationId = '', expectedGeneration, expectedIncarnationId } = params;
  checkMutationId(mutationId.trim());
  if (!expectedGeneration) throw invalidField('expectedGeneration', 'is required');
  if (!expectedIncarnationId?.trim()) throw invalidField('expectedIncarnationId', 'is required');
  return {
    name,
    mutationId: mutationId.trim(),
    expectedGeneration,
    expectedIncarnationId: expectedIncarnationId.trim(),
  };
}

function accepted({ id, clientOperationId, state }: OperationView): object {
  return { id, clientOperationId, state };
}

function registryMethods(services: Services): Methods {
  const { db } = services;
  return {
    'evener/host/add': answered(Type.Object({ entry, mutationId: text }), async (actor, params) => {
      const request = {
        name: params.entry?.name ?? '',
        entry: params.entry ?? {},
        mutationId: params.mutationId?.trim() || undefined,
      };
      return mutationResult(await addHost(services, actor, request));
    }),
    'evener/host/update': answered(Edit, async (actor, params) =>
      mutationResult(
        await updateHost(services, actor, { ...guardOf(params), entry: () => params.entry ?? {} }),
      ),
    ),
    'evener/host/remove': answered(Edit, async (actor, params) =>
      mutationResult(await removeHost(services, actor, guardOf(params))),
    ),
    'evener/host/list': answered(Type.Object({}), async (actor) => ({
      hosts: (await listHosts(db, actor)).map(hostRow),
    })),
    'evener/host/status': answered(Named, async (actor, { name = '' }) => ({
      host: hostRow(await hostStatus(db, actor, name)),
    })),
    'evener/host/teardown-retry': answered(
      Type.Object({ remnantId: text }),
      async (actor, { remnantId = '' }) => {
        const { outcome, host, remnant } = await retryTeardown(services, actor, remnantId.trim());
        return {
          outcome,
          hostKind: remnant.seam === 'remove-host' ? 'removed' : 'live',
          host: anyRow(host),
          remnantId: remnant.id,
          seam: remnant.state === 'open' ? remnant.seam : undefined,
          escalationAgeSec: remnant.escalationAgeSec,
        };
      },
    ),
    'evener/host/teardown-recover': answered(
      Type.Object({
        remnantId: text,
        attestation: Type.Optional(
          Type.Object({ operator: text, statement: text, observedAt: text }),
        ),
      }),
      async (actor, { remnantId = '', attestation }) => {
        const given = { operator: '', statement: '', observedAt: '', ...attestation };
        const { id, host, clearedAt, seam } = await recoverTeardown(
          db,
          actor,
          remnantId.trim(),
          given,
        );
        const hostKind = seam === 'remove-host' ? 'removed' : 'live';
        return {
          outcome: 'recovered-cleared',
          remnantId: id,
          clearedName: host,
          clearedAt,
          hostKind,
        };
      },
    ),
  };
}

function operationMethods(services: Services): Methods {
  const { db, dispatch } = services;
  return {
    'evener/host/attach': answered(OnHost, (actor, { host = '' }) =>
      attachHost(services, actor, host),
    ),
    'evener/host/plan': answered(Named, async (actor, { name = '' }) => {
      const result = await planDeploy(services, actor, name, {});
      if (result.outcome === 'no-token') return result;
      return { outcome: result.outcome, plan: result.plan, token: result.token };
    }),
    'evener/host/deploy': answered(
      Type.Object({ name: text, token: text, operationId: text }),
      async (actor, { name = '', token = '', operationId = '' }) =>
        accepted(await acceptDeploy(services, dispatch, actor, { name, token, operationId })),
    ),
    'evener/host/restart': answered(
      Type.Object({ name: text, operationId: text, generation: count, incarnationId: text }),
      async (actor, { name = '', operationId = '', generation, incarnationId }) => {
        if (!generation || !incarnationId)
          throw invalidRequest('generation and incarnationId are required.');
        return accepted(
          await acceptRestart(db, dispatch, actor, {
            name,
            operationId,
            generation,
            incarnationId,
          }),
        );
      },
    ),
    'evener/host/operations': answered(PageRequest, async (actor, params) => {
      const page = await pageOperations(db, actor, params);
      return { ...page, operations: page.operations.map(operationRecord) };
    }),
  };
}

export function hostMethods(services: Services): Methods {
  return {
    ...registryMethods(services),
    ...operationMethods(services),
    'evener/host/pushCredentials': answered(OnHost, async (actor, params) => {
      const { host, results } = await services.credentials.pushTo(actor, params.host ?? '');
      return { host, results };
    }),
    'evener/host/request': {
      run: async (call) => {
        const [host, method] = [call.params.get('host'), call.params.get('method')];
        if (typeof host !== 'string' || typeof method !== 'string')
          throw invalidRequest('host and method are required.');
        const params = [call.params.raw('params') ?? encode({})];
        call.reply([await services.relay.forwardToHost(call.actor, { host, method, params })]);
      },
      orderKey: (params) => {
        const method = params.get('method');
        const isOrdered = typeof method === 'string' && hubCallOf(method)?.lane === 'settings';
        return isOrdered ? `settings ${JSON.stringify(params.get('host'))}` : undefined;
      },
    },
    'evener/host/running': refused('Drover is a controller, not a host.', 'Ask /readyz.'),
  };
}

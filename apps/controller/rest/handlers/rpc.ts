import type { FastifyRequest } from 'fastify';
import { DroverError, explain, invalidRequest } from '#api/error';
import type { IdempotencyRule } from '#api/routes/route';
import type { RPC_ROUTES } from '#api/routes/rpc';
import type { RpcBody } from '#api/rpc';
import { WireError } from '#appwire/errors';
import type { Members } from '#appwire/members';
import { isObject } from '#appwire/protocol';
import { encode, type Parts, pick, shapeOf, small } from '#appwire/splice';
import { inSlices } from '#appwire/work';
import { hubCallOf } from '#connections/forward';
import type { Api } from '#controller/rest/api';
import type { Handlers } from '#controller/rest/serve';
import { handshake } from '#controller/rpc/handshake';
import { MAX_DEPTH, membersOf } from '#controller/rpc/method';
import { methodsOf } from '#controller/rpc/methods';
import type { Services } from '#controller/services';
import { inPlainTerms } from '#relay/refusals';
import { changesNothing, ROUTES } from '#relay/routes';
import { routeOf } from '#relay/unlisted-methods';

const PARAMS = shapeOf({ params: 'params' });
const LAYERS = ['effective', 'layers', 'repo', 'diagnostics'];

/** The fields of a write's result that can hold a secret. */
const SECRETS = new Map([
  ['evener/host/plan', ['token']],
  ['evener/mobile/pairing', ['authUrl']],
  ['evener/devicePairing/create', ['invitation']],
  ['evener/launch/setLayer', LAYERS],
  ['evener/launch/trustRepo', LAYERS],
  ['evener/auth/login/start', ['flowId', 'url']],
  ['evener/auth/device/start', ['flowId', 'userCode', 'verificationUrl']],
]);

/** The method inside `evener/host/request`, found as its handler finds it. */
function forwardedMethod(method: string, params: Members): string | undefined {
  return method === 'evener/host/request' ? String(params.get('method')) : undefined;
}

function idempotencyRule(
  paramsOf: (request: FastifyRequest) => Members,
): IdempotencyRule<FastifyRequest> {
  const methodOf = ({ body }: FastifyRequest): string => (body as RpcBody).method;
  const inside = (request: FastifyRequest): string | undefined =>
    forwardedMethod(methodOf(request), paramsOf(request));
  return {
    isRead: (request) => {
      const [route, forwarded] = [routeOf(methodOf(request), paramsOf(request)), inside(request)];
      if (forwarded !== undefined) return hubCallOf(forwarded)?.lane !== 'settings';
      return !route || changesNothing(route);
    },
    repeatable: (request) => ROUTES.get(methodOf(request))?.retrySafe ?? false,
    secrets: (request) => SECRETS.get(inside(request) ?? methodOf(request)) ?? [],
  };
}

/** Any AppWire request, without a socket. */
export function rpcHandlers(services: Services): Handlers<typeof RPC_ROUTES> {
  const methods = methodsOf(services);
  /** As text, so that 64-bit integers reach the host as they were sent. */
  const given = new WeakMap<FastifyRequest, Members>();
  const paramsOf = (request: FastifyRequest): Members => given.get(request)!;

  const answer = async (request: FastifyRequest, name: string): Promise<Parts> => {
    let params = paramsOf(request);
    if (name === 'ping') return [encode({})];
    if (name === 'initialize') {
      const asked = small(Buffer.concat(params.parts()));
      try {
        return [encode(handshake(request.actor, asked, services.protocolVersion))];
      } catch (error) {
        throw error instanceof WireError ? invalidRequest(`${error.message}.`) : error;
      }
    }
    const method = routeOf(name, params) && methods.get(name);
    if (!method) {
      const message = `Drover does not serve ${JSON.stringify(name)}.`;
      const data = { evenerErrorInfo: 'methodNotFound' };
      throw new DroverError(
        'not_found',
        message,
        'docs/reference/appwire.md lists the methods.',
        data,
      );
    }
    // The mutation id is optional, but without one a retry would conflict with the host that the first attempt added.
    if (name === 'evener/host/add' && request.retryId && !params.get('mutationId'))
      params = params.with({ mutationId: request.retryId });
    let result: Parts = [];
    const reply = (parts: Parts): void => void (result = parts);
    await method.run({ actor: request.actor, method: name, params, sequence: 0, reply });
    return result;
  };

  const addParser = (scope: Api): void => {
    scope.removeContentTypeParser('application/json');
    scope.addContentTypeParser(
      'application/json',
      { parseAs: 'string' },
      async (request: FastifyRequest, received: string) => {
        const text = received.replace(/^\uFEFF/, '');
        const found = await inSlices(pick(Buffer.from(text), PARAMS, MAX_DEPTH)).catch(
          (error: unknown) => {
            throw invalidRequest(`The body is not usable JSON: ${explain(error)}.`);
          },
        );
        const body: unknown = JSON.parse(text);
        const isAbsent = !isObject(body) || body.params === null;
        given.set(request, await inSlices(membersOf(isAbsent ? undefined : found.params)));
        return body;
      },
    );
  };

  return {
    'POST /v1/rpc': {
      addParser,
      idempotency: idempotencyRule(paramsOf),
      handle: async (request, reply) => {
        const result = await answer(request, request.body.method).catch((error: unknown) => {
          throw inPlainTerms(error);
        });
        return reply.type('application/json').send(Buffer.concat(result));
      },
    },
  };
}

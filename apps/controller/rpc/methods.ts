import { requireScope } from '#api/actor';
import type { Services } from '#controller/services';
import { ROUTES } from '#relay/routes';
import { mayPassOn } from '#relay/unlisted-methods';
import { clientMethods } from './client-methods.ts';
import { hostMethods } from './host-methods.ts';
import type { Method, MethodTable } from './method.ts';
import { navigationMethods } from './navigation-methods.ts';
import { searchMethods } from './search-methods.ts';
import { sessionMethods, unknownMethod } from './session-methods.ts';
import { updateMethods } from './update-methods.ts';
import { vaultMethods } from './vault-methods.ts';

/** Not rate-limited. Clients read navigation whenever the fleet changes, which they do not control. */
const UNCOUNTED = 'evener/navigation/read';

/** A handler for each row of the routing table, behind that row's scope, and one for newer methods. */
export function methodsOf(services: Services): MethodTable {
  const handlers = {
    ...clientMethods(services),
    ...hostMethods(services),
    ...navigationMethods(services.navigation),
    ...sessionMethods(services),
    ...searchMethods(services),
    ...updateMethods(services),
    ...vaultMethods(services),
  };
  const routed = new Map(
    [...ROUTES].map(([name, { scope, to }]): [string, Method] => {
      const handler = handlers[name];
      if (!handler) throw new Error(`${name} has a route and no handler`);
      // Session traffic never waits for Redis or Postgres, so only what Drover answers is limited.
      const isLimited = to === 'drover' && name !== 'thread/unsubscribe';
      const run: Method['run'] = async (call) => {
        requireScope(call.actor, scope);
        // A call without a socket met the limits when its request came in.
        if (!isLimited || !call.subscriptions) return handler.run(call);
        if (name !== UNCOUNTED) await services.authenticator.charge(call.actor);
        await services.calls.run(call.actor, () => handler.run(call));
      };
      return [name, { ...handler, run }];
    }),
  );
  const unknown = unknownMethod(services);
  return { get: (name) => routed.get(name) ?? (mayPassOn(name) ? unknown : undefined) };
}

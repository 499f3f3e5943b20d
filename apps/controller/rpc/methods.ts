import { requireScope } from '#api/actor';
import type { Services } from '#controller/services';
import { ROUTES } from '#relay/routes';
import { hostMethods } from './host-methods.ts';
import type { Method } from './method.ts';
import { sessionMethods } from './session-methods.ts';
import { updateMethods } from './update-methods.ts';
import { vaultMethods } from './vault-methods.ts';

/** A handler for each row of the routing table, behind that row's scope. */
export function methodsOf(services: Services): ReadonlyMap<string, Method> {
  const handlers = {
    ...hostMethods(services),
    ...sessionMethods(services.relay),
    ...updateMethods(services),
    ...vaultMethods(services.vault),
  };
  return new Map(
    [...ROUTES].map(([name, { scope, to }]): [string, Method] => {
      const handler = handlers[name];
      if (!handler) throw new Error(`${name} has a route and no handler`);
      // Session traffic never waits for Redis, so only calls that Drover answers itself count.
      const isCounted = to === 'drover' && name !== 'thread/unsubscribe';
      const run: Method['run'] = async (call) => {
        requireScope(call.actor, scope);
        // A call without a socket was counted when its request came in.
        if (isCounted && call.subscriptions) await services.entrance.charge(call.actor);
        await handler.run(call);
      };
      return [name, { ...handler, run }];
    }),
  );
}

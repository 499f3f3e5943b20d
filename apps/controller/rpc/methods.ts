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
    [...ROUTES].map(([name, { scope }]): [string, Method] => {
      const handler = handlers[name];
      if (!handler) throw new Error(`${name} has a route and no handler`);
      const run: Method['run'] = async (call) => {
        requireScope(call.actor, scope);
        await handler.run(call);
      };
      return [name, { ...handler, run }];
    }),
  );
}

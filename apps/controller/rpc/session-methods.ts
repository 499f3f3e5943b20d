import type { Members } from '#appwire/members';
import { encode } from '#appwire/splice';
import type { Services } from '#controller/services';
import { SessionQuery } from '#directory/session-list';

import { changesNothing, type Route, ROUTES } from '#relay/routes';
import { routeOf } from '#relay/unlisted-methods';
import { type Method, type Methods, notServed, parseParams } from './method.ts';
import { withReceipt } from './navigation-methods.ts';

function sessionKey(params: Members): string | undefined {
  const session = params.get('ref') || params.get('threadId') || params.get('sessionId');
  return typeof session === 'string' ? `session ${session}` : undefined;
}

function orderKeyOf(name: string, route: Route): Method['orderKey'] {
  if (route.lane === 'settings') return () => 'settings';
  // A force stop is the way out of a call that hangs, so it waits for none.
  if (route.to !== 'ref' || name === 'evener/thread/forceStop') return undefined;
  // A plain read may run out of order. One that subscribes must keep its order with unsubscribes.
  return (params) =>
    !changesNothing(route) || params.get('subscribe') ? sessionKey(params) : undefined;
}

/** Passes a method that Drover does not know to the host of the session that it names. */
export function unknownMethod({ relay }: Services): Method {
  return {
    run: async (call) => {
      const route = routeOf(call.method, call.params);
      if (!route) throw notServed(call.method);
      await relay.forward(route, call);
    },
    orderKey: sessionKey,
  };
}

export function sessionMethods({ relay, navigation }: Services): Methods {
  const relayed = [...ROUTES]
    .filter(([, route]) => route.to !== 'drover')
    .map(([name, route]): [string, Method] => {
      const method: Method = {
        run: (call) => relay.forward(route, call),
        orderKey: orderKeyOf(name, route),
      };
      const deletes = route.to === 'ref' && route.rows === 'deletes';
      return [name, deletes ? withReceipt(navigation, method) : method];
    });
  return {
    ...Object.fromEntries(relayed),
    'thread/list': {
      run: async (call) =>
        call.reply(await relay.list(call.actor, parseParams(SessionQuery, call.params))),
    },
    'thread/unsubscribe': {
      run: (call) => relay.unsubscribe(call).then(() => call.reply([encode({})])),
      orderKey: sessionKey,
    },
  };
}

import type { JsonObject } from '#appwire/protocol';
import { SessionQuery } from '#directory/session-list';
import type { Relay } from '#relay/relay';
import { SESSION_ROUTES } from '#relay/routes';
import { answered, type Method, type Methods } from './method.ts';

function sessionKey({ ref, threadId, sessionId }: JsonObject): string | undefined {
  const session = ref ?? threadId ?? sessionId;
  return typeof session === 'string' ? `session ${session}` : undefined;
}

export function sessionMethods(relay: Relay): Methods {
  const forwarded = [...SESSION_ROUTES].map(([name, route]): [string, Method] => [
    name,
    {
      run: (call) => relay.forward(route, call),
      // A plain read may overtake. One that subscribes must not pass an unsubscribe, or be passed.
      orderKey: (params) =>
        route.scope !== 'read' || params.subscribe ? sessionKey(params) : undefined,
    },
  ]);
  return {
    ...Object.fromEntries(forwarded),
    'thread/list': answered(SessionQuery, (actor, query) => relay.list(actor, query)),
    'thread/unsubscribe': {
      run: (call) => relay.unsubscribe(call).then(() => ({})),
      orderKey: sessionKey,
    },
  };
}

import { readerOf } from '#access/share-secrets';
import { Members } from '#appwire/members';
import { CONTENT_FLAGS } from '#appwire/selection';
import type { Authenticator } from '#controller/auth/authenticator';
import type { Method, MethodTable } from './method.ts';

const VIEW = [...CONTENT_FLAGS, 'itemsView', 'itemLimit'];

/** All that a share link may call, with the params that pass. None of them names a session. */
const PASSED: Record<string, string[]> = {
  'thread/read': [
    ...VIEW,
    'includeTurns',
    'subscribe',
    'replaceSubscription',
    'requestGeneration',
    'heldSnapshot',
  ],
  'thread/turns/list': [...VIEW, 'cursor', 'before'],
  'thread/unsubscribe': [],
  'drover/output/read': ['outputId', 'offset', 'maxBytes'],
};

/** The methods of a socket that was opened with a share link's secret. */
export function shareMethods(all: MethodTable, authenticator: Authenticator): MethodTable {
  return new Map(
    Object.entries(PASSED).map(([name, passed]): [string, Method] => {
      const method = all.get(name)!;
      const run: Method['run'] = async (call) => {
        const ref = call.params.get('ref');
        const actor = readerOf(call.actor, ref);
        await authenticator.charge(actor);
        const given = Object.fromEntries(passed.map((field) => [field, call.params.get(field)]));
        // Diagnostics describe the host's plugins, skills and servers, not the conversation.
        const params = Members.from({ ...given, ref, includeDiagnostics: false });
        await method.run({ ...call, actor, params });
      };
      return [name, { ...method, run }];
    }),
  );
}

import * as Type from 'typebox';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { excludedBy } from '#hub/history/content';
import { MAX_PAGE_ITEMS } from '#hub/history/pages';
import { invalidParams } from '#hub/refusals';
import { listThreads } from '#hub/sessions/listing';
import type { SessionRegistry } from '#hub/sessions/registry';
import { method, type Methods, Name, OptionalName } from './method.ts';
import { idToRead, TargetFields } from './targets.ts';

const Flag = Type.Optional(Type.Boolean());
const Count = Type.Integer({ minimum: 0 });
const Names = Type.Optional(Type.Array(Name, { maxItems: 256 }));

const PageFields = {
  ...TargetFields,
  itemsView: OptionalName,
  itemLimit: Type.Optional(Type.Integer({ minimum: 0, maximum: MAX_PAGE_ITEMS })),
  includeConversation: Flag,
  includeThinking: Flag,
  includeToolCalls: Flag,
  includeToolCallIntents: Flag,
  includeSystemMessages: Flag,
  includeDiagnostics: Flag,
};

const ReadParams = Type.Object(
  {
    ...PageFields,
    includeTurns: Flag,
    subscribe: Flag,
    replaceSubscription: Flag,
    requestGeneration: Type.Optional(Count),
    heldSnapshot: Type.Optional(Type.Object({})),
  },
  { additionalProperties: false },
);

const TurnsListParams = Type.Object(
  {
    ...PageFields,
    cursor: Type.Optional(Type.String({ maxLength: 8192 })),
    before: Type.Optional(Type.Object({ entry: Count, item: Count })),
  },
  { additionalProperties: false },
);

const ListParams = Type.Object({
  limit: Type.Optional(Count),
  searchTerm: Type.Optional(Type.String({ maxLength: 4096 })),
  statuses: Names,
  sourceIds: Names,
});

export function readMethods(sessions: SessionRegistry): Methods {
  return {
    'thread/list': method(ListParams, (params) => {
      const { sourceIds = [] } = params;
      if (sourceIds.length > 0 && !sourceIds.includes(LOCAL_SOURCE)) return { data: [] };
      const threads = sessions.all().map((session) => session.thread);
      return { data: listThreads(threads, params) };
    }),

    'thread/read': method(ReadParams, (params, call) => {
      const session = sessions.get(idToRead(params));
      const excluded = excludedBy(params);
      const itemLimit = params.itemLimit || MAX_PAGE_ITEMS;
      const query = params.includeTurns ? { excluded, itemLimit } : undefined;
      return session.read(query, ({ isLive, history }) => {
        if (params.subscribe && params.replaceSubscription) {
          for (const audience of call.caller.audiences) {
            if (audience !== session.audience) audience.remove(call.caller);
          }
        }
        if (params.subscribe && isLive) {
          session.audience.add(call.caller, excluded, history?.overlay ?? []);
        }
        const { turns, ...rest } = history ?? {};
        call.reply({
          thread: { ...session.thread, turns },
          ...rest,
          authoritative: history && !isLive ? true : undefined,
          requestGeneration: params.requestGeneration,
        });
      });
    }),

    'thread/turns/list': method(TurnsListParams, (params, call) => {
      const { cursor, before } = params;
      if (!cursor && !before) {
        throw invalidParams('cursor or before is required; thread/read returns the first cursor');
      }
      const itemLimit = params.itemLimit || MAX_PAGE_ITEMS;
      const query = { excluded: excludedBy(params), itemLimit, cursor, before };
      return sessions.get(idToRead(params)).read(query, ({ isLive, history }) =>
        call.reply({
          data: history?.turns,
          nextCursor: history?.olderCursor,
          bootGeneration: history?.bootGeneration,
          snapshot: history?.snapshot,
          authoritative: isLive ? undefined : true,
        }),
      );
    }),

    'thread/unsubscribe': method(Type.Object(TargetFields), (params, { caller }) => {
      sessions.peek(idToRead(params))?.audience.remove(caller);
      return {};
    }),
  };
}

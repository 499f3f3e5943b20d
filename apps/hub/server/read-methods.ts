import * as Type from 'typebox';
import { LOCAL_SOURCE } from '#appwire/protocol';
import { excludedBy, includes } from '#hub/history/content';
import { MAX_PAGE_ITEMS } from '#hub/history/pages';
import { invalidParams } from '#hub/refusals';
import type { SessionView } from '#hub/sessions/hosted-session';
import { listThreads } from '#hub/sessions/listing';
import type { SessionRegistry } from '#hub/sessions/registry';
import { rowOf } from '#hub/sessions/thread-view';
import { Flag, method, type Methods, Name, OptionalName } from './method.ts';
import { idToRead, TargetFields } from './targets.ts';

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
    heldSnapshot: Type.Optional(Type.Object({ incarnation: Name, length: Count })),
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
      return { data: listThreads(threads, params).map(rowOf) };
    }),

    'thread/read': method(ReadParams, async (params, { caller, reply }) => {
      const session = sessions.get(idToRead(params));
      const { audience } = session;
      const excluded = excludedBy(params);
      const itemLimit = params.itemLimit || MAX_PAGE_ITEMS;
      const { heldSnapshot } = params;
      const query = params.includeTurns ? { excluded, itemLimit, heldSnapshot } : undefined;
      const { commands } = includes(excluded, 'includeDiagnostics') ? session.agentState : {};
      const diagnostics = commands && { commands };
      const markAnswered = params.subscribe ? audience.expectRead(caller) : undefined;
      const atCut = ({ isLive, history }: SessionView): void => {
        if (params.subscribe && params.replaceSubscription) {
          for (const other of caller.audiences) if (other !== audience) other.remove(caller);
        }
        // Like Evener, this subscribes whoever reads a live session, asked or not.
        if (isLive && history) audience.add(caller, excluded, history.overlay);
        else if (isLive) audience.addIfAbsent(caller, excluded);
        markAnswered?.();
        const { turns, ...rest } = history ?? {};
        const { thread } = session;
        reply({
          thread: { ...thread, turns, evener: { ...thread.evener, diagnostics } },
          ...rest,
          authoritative: history && !isLive ? true : undefined,
          requestGeneration: params.requestGeneration,
        });
      };
      await session.read(query, atCut).finally(markAnswered);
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
      sessions.find(idToRead(params))?.audience.remove(caller);
      return {};
    }),
  };
}

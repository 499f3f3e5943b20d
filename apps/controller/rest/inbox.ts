import { InboxPage, InboxQuery, SessionCounts } from '#api/inbox';
import type { Services } from '#controller/services';
import { countSessions, listInbox } from '#navigation/inbox';
import { type Api, described } from './api.ts';

export function inboxRoutes(api: Api, { fleet: { db } }: Services): void {
  api.get(
    '/inbox',
    {
      schema: {
        ...described('listInbox', 'List what needs a person, oldest first', 'read'),
        querystring: InboxQuery,
        response: { 200: InboxPage },
      },
    },
    ({ actor, query }) => listInbox(db, actor, query),
  );

  api.get(
    '/session-counts',
    {
      schema: {
        ...described('countSessions', "Count each host's live sessions", 'read'),
        response: { 200: SessionCounts },
      },
    },
    ({ actor }) => countSessions(db, actor),
  );
}

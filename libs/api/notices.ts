import { type Static, Type } from 'typebox';

export const Notice = Type.Object({
  id: Type.String({ description: 'KIND:SUBJECT' }),
  kind: Type.Enum(['hostOffline', 'budgetExceeded', 'budgetWarning']),
  subject: Type.String({ description: "The host's or the budget's name" }),
  affectedSessions: Type.Optional(
    Type.Integer({ description: "A host's sessions that were live when last seen" }),
  ),
  message: Type.String({ description: 'The same, for a person' }),
});
export type Notice = Static<typeof Notice>;

export const NoticeList = Type.Object({ notices: Type.Array(Notice) });
export type NoticeList = Static<typeof NoticeList>;

import { type Static, Type } from 'typebox';
import { CLOSED, Timestamp } from './common.ts';

export const SearchText = Type.String({
  maxLength: 1024,
  description: 'Each word must begin a word of the text. Empty matches every session.',
  examples: ['flaky test'],
});
export const SearchScope = Type.Enum(['all', 'live', 'archived'], {
  description: '`live` is running and not archived. Default: all',
});
export type SearchScope = Static<typeof SearchScope>;

export const SearchQuery = Type.Object(
  {
    q: Type.Optional(SearchText),
    scope: Type.Optional(SearchScope),
    host: Type.Optional(Type.String({ minLength: 1, maxLength: 256 })),
  },
  CLOSED,
);
export type SearchQuery = Static<typeof SearchQuery>;

export const SearchHit = Type.Object({
  transcriptKey: Type.String(),
  position: Type.Object({ entry: Type.Integer(), item: Type.Integer() }),
  snippet: Type.Array(Type.Object({ text: Type.String(), match: Type.Optional(Type.Boolean()) }), {
    description: 'Plain text, in pieces',
  }),
});
export type SearchHit = Static<typeof SearchHit>;

const identity = {
  id: Type.String(),
  ref: Type.String({ description: 'HOST:ID' }),
  title: Type.String(),
  project: Type.String({ description: "The last part of its directory's path" }),
  state: Type.String({ examples: ['active', 'idle', 'errored', 'ended'] }),
  age: Type.String({ examples: ['now', '5m', '3h', '2d'] }),
};

export const SearchResult = Type.Object({
  ...identity,
  host: Type.String(),
  updatedAt: Type.Optional(Timestamp),
  offline: Type.Optional(Type.Boolean({ description: 'Its host is away: this was last known' })),
  askPending: Type.Optional(Type.Boolean()),
  approvalPending: Type.Optional(Type.Boolean()),
  archived: Type.Optional(Type.Boolean()),
  hits: Type.Optional(Type.Array(SearchHit, { description: 'The newest three' })),
  hitCount: Type.Optional(Type.Integer()),
  topLevel: Type.Optional(Type.Object(identity, { description: 'The session above a subagent' })),
});
export type SearchResult = Static<typeof SearchResult>;

export const SearchResults = Type.Object({
  live: Type.Array(SearchResult, {
    description: 'Up to 100 running sessions whose id, title, prompt or directory matches',
  }),
  past: Type.Array(SearchResult, { description: 'Up to 20 ended ones' }),
  inSessions: Type.Optional(
    Type.Array(SearchResult, {
      description: 'Up to 20 with a message that matches. Absent when messages are not indexed.',
    }),
  ),
  scope: SearchScope,
});
export type SearchResults = Static<typeof SearchResults>;

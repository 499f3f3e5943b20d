import {
  AnswerBody,
  AnswerReceipt,
  ApprovalList,
  ApprovalParams,
  ApprovalView,
} from '#api/approvals';
import { InboxPage, InboxQuery, SessionCounts } from '#api/inbox';
import {
  DeletedSession,
  DeleteSessionQuery,
  HistoryQuery,
  InterruptBody,
  ResolvedSession,
  SendBody,
  SessionHistory,
  SessionList,
  SessionListQuery,
  SessionParams,
  SessionWait,
  StartedSession,
  StartSessionBody,
  TurnParams,
  TurnQuery,
  TurnReceipt,
  TurnView,
} from '#api/sessions';
import type { RouteTable } from './route.ts';
import { EARLIER, NOW } from './samples.ts';

const SESSION = {
  ref: 'build:01JD8X',
  host: 'build',
  status: 'idle',
  title: 'make test',
  cwd: '/srv/app',
  createdAt: EARLIER,
  updatedAt: NOW,
  owner: { name: 'ci' },
};
const TURN = {
  id: 'turn_m1',
  status: 'completed',
  outcome: 'completed',
  input: 'make test',
  output: '12 passed\n',
  message: '',
  exitCode: 0,
};
const LAST_TURN = { id: TURN.id, outcome: 'completed', exitCode: 0 };
const OUTPUT = { type: 'output', turnId: TURN.id, text: TURN.output };
const STREAM = {
  textReplies: { 'text/event-stream': `event: output\ndata: ${JSON.stringify(OUTPUT)}\n\n` },
  replyDescription: 'Server-sent events. `Last-Event-ID` resumes them, on any replica.',
  refusesHead: true,
} as const;
const ON_SESSION = { params: { ref: SESSION.ref } };
const ON_TURN = { params: { ref: SESSION.ref, turnId: TURN.id } };
const APPROVAL = {
  escalationId: 'approval_1',
  tool: 'execute',
  action: 'rm -r dist',
  path: '',
  details: 'Clean up\n',
  isCut: false,
};
const ON_APPROVAL = { params: { ref: SESSION.ref, escalationId: APPROVAL.escalationId } };

export const SESSION_ROUTES = {
  'GET /v1/sessions': {
    id: 'listSessions',
    summary: 'List sessions, most recently active first',
    scope: 'read',
    query: SessionListQuery,
    reply: SessionList,
    example: { reply: { sessions: [{ ...SESSION, lastTurn: LAST_TURN }] } },
  },
  'POST /v1/sessions': {
    id: 'startSession',
    summary: 'Start a session, and perhaps a turn',
    scope: 'sessions:write',
    // A retry then learns which host the first attempt chose.
    repeatable: ({ body }) => (body as StartSessionBody).selector !== undefined,
    body: StartSessionBody,
    status: 201,
    reply: StartedSession,
    example: {
      body: { host: 'build', cwd: '/srv/app', text: 'make test' },
      reply: { ...SESSION, status: 'active', turnId: TURN.id },
    },
  },
  'GET /v1/sessions/{ref}': {
    id: 'getSession',
    summary: 'Show a session and a page of its history',
    scope: 'read',
    params: SessionParams,
    query: HistoryQuery,
    reply: SessionHistory,
    example: { ...ON_SESSION, reply: { ...SESSION, turns: [TURN] } },
  },
  'DELETE /v1/sessions/{ref}': {
    id: 'deleteSession',
    summary: 'Stop a session and delete its history',
    scope: 'sessions:write',
    params: SessionParams,
    query: DeleteSessionQuery,
    reply: DeletedSession,
    example: { ...ON_SESSION, reply: { ref: SESSION.ref, deleted: true } },
  },
  'GET /v1/sessions/{ref}/resolve': {
    id: 'resolveSession',
    summary: 'Give the ref that a name or a prefix stands for',
    scope: 'read',
    params: SessionParams,
    reply: ResolvedSession,
    example: { params: { ref: 'nightly' }, reply: ON_SESSION.params },
  },
  'GET /v1/sessions/{ref}/wait': {
    id: 'waitForSession',
    summary: 'Wait until a session has no turn to run',
    scope: 'read',
    params: SessionParams,
    query: TurnQuery,
    reply: SessionWait,
    example: { ...ON_SESSION, reply: { ref: SESSION.ref, isIdle: true, turn: TURN } },
  },
  'POST /v1/sessions/{ref}/turns': {
    id: 'sendTurn',
    summary: 'Start a turn',
    scope: 'sessions:write',
    repeatable: true,
    params: SessionParams,
    body: SendBody,
    status: 202,
    reply: TurnReceipt,
    example: { ...ON_SESSION, body: { text: 'make test' }, reply: ON_TURN.params },
  },
  'POST /v1/sessions/{ref}/interrupt': {
    id: 'interruptTurn',
    summary: 'End the running turn',
    scope: 'sessions:write',
    repeatable: true,
    params: SessionParams,
    body: InterruptBody,
    reply: TurnReceipt,
    example: { ...ON_SESSION, body: {}, reply: ON_TURN.params },
  },
  'GET /v1/sessions/{ref}/turns/{turnId}': {
    id: 'getTurn',
    summary: 'Show a turn, or wait for it to end',
    scope: 'read',
    params: TurnParams,
    query: TurnQuery,
    reply: TurnView,
    example: { ...ON_TURN, reply: TURN },
  },
  'GET /v1/sessions/{ref}/turns/{turnId}/events': {
    id: 'streamTurn',
    summary: 'Stream a turn from its start to its end',
    scope: 'read',
    params: TurnParams,
    ...STREAM,
    otherStatuses: { 204: 'The reader has all of it' },
    example: ON_TURN,
  },
  'GET /v1/sessions/{ref}/events': {
    id: 'streamSession',
    summary: "Stream a session's recent and future turns",
    scope: 'read',
    params: SessionParams,
    ...STREAM,
    example: ON_SESSION,
  },
  'GET /v1/sessions/{ref}/approvals': {
    id: 'listApprovals',
    summary: "List a session's requests that wait for approval",
    scope: 'read',
    params: SessionParams,
    reply: ApprovalList,
    example: { ...ON_SESSION, reply: { approvals: [APPROVAL] } },
  },
  'GET /v1/sessions/{ref}/approvals/{escalationId}': {
    id: 'getApproval',
    summary: 'Show all of a request for approval',
    scope: 'read',
    params: ApprovalParams,
    reply: ApprovalView,
    example: { ...ON_APPROVAL, reply: APPROVAL },
  },
  'POST /v1/sessions/{ref}/approvals/{escalationId}': {
    id: 'answerApproval',
    summary: 'Approve or deny a request',
    scope: 'sessions:write',
    params: ApprovalParams,
    body: AnswerBody,
    reply: AnswerReceipt,
    example: {
      ...ON_APPROVAL,
      body: { approve: true },
      reply: { escalationId: APPROVAL.escalationId, approved: true },
    },
  },
  'GET /v1/inbox': {
    id: 'listInbox',
    summary: 'List what needs a person, oldest first',
    scope: 'read',
    query: InboxQuery,
    reply: InboxPage,
    example: {
      reply: {
        items: [
          {
            ref: SESSION.ref,
            host: 'build',
            title: 'make test',
            project: 'app',
            since: EARLIER,
            reachable: true,
            kind: 'approval',
            escalationId: 'approval_1',
            tool: 'shell',
            text: 'rm -r dist',
          },
        ],
      },
    },
  },
  'GET /v1/session-counts': {
    id: 'countSessions',
    summary: "Count each host's live sessions",
    scope: 'read',
    reply: SessionCounts,
    example: { reply: { hosts: [{ host: 'build', live: 3, working: 1, needsYou: 1 }] } },
  },
} satisfies RouteTable;

import { EARLIER, type Examples, NOW } from './example.ts';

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
const STREAM = `event: output\ndata: ${JSON.stringify(OUTPUT)}\n\n`;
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

export const SESSIONS: Examples = {
  listSessions: { reply: { sessions: [{ ...SESSION, lastTurn: LAST_TURN }] } },
  startSession: {
    body: { host: 'build', cwd: '/srv/app', text: 'make test' },
    reply: { ...SESSION, status: 'active', turnId: TURN.id },
  },
  getSession: { ...ON_SESSION, reply: { ...SESSION, turns: [TURN] } },
  deleteSession: { ...ON_SESSION, reply: { ref: SESSION.ref, deleted: true } },
  resolveSession: { params: { ref: 'nightly' }, reply: ON_SESSION.params },
  waitForSession: { ...ON_SESSION, reply: { ref: SESSION.ref, isIdle: true, turn: TURN } },
  sendTurn: { ...ON_SESSION, body: { text: 'make test' }, reply: ON_TURN.params },
  interruptTurn: { ...ON_SESSION, body: {}, reply: ON_TURN.params },
  getTurn: { ...ON_TURN, reply: TURN },
  streamTurn: { ...ON_TURN, text: STREAM },
  streamSession: { ...ON_SESSION, text: STREAM },
  listApprovals: { ...ON_SESSION, reply: { approvals: [APPROVAL] } },
  getApproval: { ...ON_APPROVAL, reply: APPROVAL },
  answerApproval: {
    ...ON_APPROVAL,
    body: { approve: true },
    reply: { escalationId: APPROVAL.escalationId, approved: true },
  },
  listInbox: {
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
  countSessions: { reply: { hosts: [{ host: 'build', live: 3, working: 1, needsYou: 1 }] } },
  callAppWire: { body: { method: 'thread/list', params: { limit: 10 } }, reply: { data: [] } },
};

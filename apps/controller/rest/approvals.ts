import {
  AnswerBody,
  AnswerReceipt,
  ApprovalList,
  ApprovalParams,
  ApprovalView,
} from '#api/approvals';
import { SessionParams } from '#api/sessions';
import type { Services } from '#controller/services';
import { answerApproval, listApprovals, readApproval } from '#sessions/approvals';
import { type Api, described } from './api.ts';

export function approvalRoutes(api: Api, { relay }: Services): void {
  api.get(
    '/sessions/:ref/approvals',
    {
      schema: {
        ...described('listApprovals', "List a session's requests that wait for approval", 'read'),
        params: SessionParams,
        response: { 200: ApprovalList },
      },
    },
    ({ actor, params }) => listApprovals(relay, actor, params.ref),
  );

  api.get(
    '/sessions/:ref/approvals/:escalationId',
    {
      schema: {
        ...described('getApproval', 'Show all of a request for approval', 'read'),
        params: ApprovalParams,
        response: { 200: ApprovalView },
      },
    },
    ({ actor, params }) => readApproval(relay, actor, params),
  );

  api.post(
    '/sessions/:ref/approvals/:escalationId',
    {
      schema: {
        ...described('answerApproval', 'Approve or deny a request', 'sessions:write'),
        params: ApprovalParams,
        body: AnswerBody,
        response: { 200: AnswerReceipt },
      },
    },
    ({ actor, params, body }) => answerApproval(relay, actor, { ...params, ...body }),
  );
}

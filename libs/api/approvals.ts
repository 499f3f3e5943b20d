import { type Static, Type } from 'typebox';
import { CLOSED } from './common.ts';
import { SessionParams } from './sessions.ts';

const EscalationId = Type.String({ minLength: 1, maxLength: 1024, examples: ['approval_1'] });

export const ApprovalParams = Type.Object({
  ...SessionParams.properties,
  escalationId: EscalationId,
});

export const ApprovalView = Type.Object({
  escalationId: EscalationId,
  tool: Type.String({ examples: ['execute'] }),
  action: Type.String({ description: 'The command, or its title', examples: ['rm -r dist'] }),
  path: Type.String({ examples: [''] }),
  details: Type.String({ description: 'Its text, diffs, paths and input', examples: [''] }),
  isCut: Type.Boolean({
    description: 'True only in a list. Read the request itself for the rest.',
  }),
  denyOnlyReason: Type.Optional(Type.String({ description: 'Why it cannot be approved' })),
});
export type ApprovalView = Static<typeof ApprovalView>;

export const ApprovalList = Type.Object({ approvals: Type.Array(ApprovalView) });
export type ApprovalList = Static<typeof ApprovalList>;

export const AnswerBody = Type.Object(
  { approve: Type.Boolean() },
  { ...CLOSED, examples: [{ approve: true }] },
);

export const AnswerReceipt = Type.Object({ escalationId: EscalationId, approved: Type.Boolean() });
export type AnswerReceipt = Static<typeof AnswerReceipt>;

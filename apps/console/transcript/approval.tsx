import { useQuery } from '@tanstack/react-query';
import { ShieldQuestion } from 'lucide-react';
import type { MouseEvent, ReactNode } from 'react';
import { spellOut } from '#appwire/items';
import type { Escalation } from '#appwire/threads';
import { useAction } from '#console/api/index.ts';
import { call } from '#console/appwire/calls.ts';
import { Badge, Button, ErrorNotice, Notice } from '#console/ui/index.ts';
import { diffLines, isDiff } from './diff-lines.ts';
import { Diff, MAX_DIFF_LINES, Output } from './output.tsx';

interface AnswerProps {
  sessionRef: string;
  request: Escalation;
  onAnswered?: () => void;
}

function Answer({ sessionRef: ref, request, onAnswered }: AnswerProps): ReactNode {
  const { escalationId, drover } = request;
  const answer = useAction(
    (approve: boolean) => call('evener/sandbox/escalation/resolve', { ref, escalationId, approve }),
    { showsError: true },
  );
  const propsFor = (approve: boolean): object => ({
    needs: 'sessions:write',
    busy: answer.isPending && answer.variables === approve,
    onClick: ({ detail: clicks }: MouseEvent) => {
      // The second half of a double click may land on the next request.
      if (clicks < 2 && !answer.isPending) answer.mutate(approve, { onSuccess: onAnswered });
    },
  });
  return (
    <>
      {drover?.denyOnlyReason && (
        <Notice>{drover.denyOnlyReason} Deny it, and tell the agent what you want.</Notice>
      )}
      <ErrorNotice error={answer.error} />
      <footer className="row">
        <Button {...propsFor(false)}>Deny</Button>
        {!drover?.denyOnlyReason && !drover?.isCut && (
          <Button variant="primary" {...propsFor(true)}>
            Approve
          </Button>
        )}
      </footer>
    </>
  );
}

/** A request with its Approve and Deny buttons. A truncated one is read in full before Approve is offered. */
export function AnswerableApproval({
  others,
  ...props
}: AnswerProps & { others?: number }): ReactNode {
  const { sessionRef: ref, request: given } = props;
  const { escalationId } = given;
  const whole = useQuery({
    queryKey: ['whole approval', ref, escalationId],
    queryFn: ({ signal }) =>
      call<Escalation>('drover/approval/read', { ref, escalationId }, signal),
    enabled: given.drover?.isCut === true,
    staleTime: Infinity,
    refetchInterval: false,
    meta: { on: [] },
    gcTime: 0,
  });
  const request = whole.data ?? given;
  return (
    <Approval request={request} others={others}>
      <ErrorNotice error={whole.error} />
      {whole.isError && (
        <Button small onClick={() => void whole.refetch()}>
          Read it again
        </Button>
      )}
      <Answer {...props} request={request} />
    </Approval>
  );
}

interface ApprovalProps {
  request: Escalation;
  /** How many more wait behind it. */
  others?: number;
  children?: ReactNode;
}

export function Approval({ request, others = 0, children }: ApprovalProps): ReactNode {
  const { tool, command, deniedPath, outputSoFar } = request;
  const lines = outputSoFar ? spellOut(outputSoFar).trimEnd().split('\n') : [];
  return (
    <section className="approval" aria-label="Request for approval">
      <header className="row" role="status">
        <ShieldQuestion />
        <strong>Waiting for approval</strong>
        <span className="muted">{spellOut(tool ?? '')}</span>
        {request.drover?.isCut && <Badge tone="warning">Only a part is shown</Badge>}
        {others > 0 && <Badge>{others} more</Badge>}
      </header>
      <div className="approval-request" tabIndex={0} role="group" aria-label="What is asked">
        {command && <code className="verbatim">{spellOut(command)}</code>}
        {deniedPath && !command?.includes(deniedPath) && !lines.includes(`+++ ${deniedPath}`) && (
          <code className="verbatim muted">{spellOut(deniedPath)}</code>
        )}
        {lines.length <= MAX_DIFF_LINES && isDiff(lines) ? (
          <Diff lines={diffLines(lines)} />
        ) : (
          lines.length > 0 && <Output label="Details" text={lines.join('\n')} />
        )}
      </div>
      {children}
    </section>
  );
}

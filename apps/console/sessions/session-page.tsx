import { type ReactNode, useMemo, useRef } from 'react';
import { Link, useParams } from 'wouter';
import { useCaller, useCan } from '#console/api/index.ts';
import { useLiveSession } from '#console/appwire/hooks.ts';
import { AnswerableApproval } from '#console/transcript/approval.tsx';
import type { RowListHandle } from '#console/transcript/row-list.tsx';
import { TranscriptView } from '#console/transcript/transcript-view.tsx';
import { Notice, Page, useUrlState } from '#console/ui/index.ts';
import { Composer } from './composer.tsx';
import { connection, pendingInputFor } from './pending-input.ts';
import { SessionActions } from './session-actions.tsx';
import { positionIn, SessionState, stateOf, titleOf } from './state.tsx';
import { Queue, Unsent } from './waiting.tsx';

export function SessionPage(): ReactNode {
  // The router leaves an escaped colon as it is.
  const ref = useParams<{ ref: string }>().ref.replace(/%3A/i, ':');
  const [at] = useUrlState('at');
  const session = useLiveSession(connection, ref);
  const { thread } = session;
  const tokenId = useCaller()?.id;
  const canWrite = useCan('sessions:write');
  const pendingInput = useMemo(() => pendingInputFor(tokenId, ref), [tokenId, ref]);
  const list = useRef<RowListHandle>(null);
  const [request, ...others] = thread?.evener.pendingEscalations ?? [];
  return (
    <Page
      fill
      title={titleOf(session)}
      parent={{ href: '/sessions', label: 'Sessions' }}
      status={thread && <SessionState state={stateOf(thread)} />}
      description={
        thread && (
          <span className="truncate" title={thread.cwd}>
            <Link href={`/hosts/${encodeURIComponent(thread.source)}`}>{thread.source}</Link> ·{' '}
            {thread.modelProvider} · {thread.cwd}
          </span>
        )
      }
      actions={thread && <SessionActions thread={thread} />}
    >
      <TranscriptView ref={list} session={session} at={positionIn(at)}>
        {request && (
          <AnswerableApproval
            key={request.escalationId}
            sessionRef={ref}
            request={request}
            others={others.length}
          />
        )}
        {thread && <Queue thread={thread} pendingInput={canWrite ? pendingInput : undefined} />}
        <Unsent pendingInput={pendingInput} />
        {thread && canWrite && (
          <Composer
            thread={thread}
            pendingInput={pendingInput}
            onSent={() => list.current?.follow()}
          />
        )}
        {thread && !canWrite && (
          <Notice>Sending needs a token with the sessions:write scope.</Notice>
        )}
      </TranscriptView>
    </Page>
  );
}

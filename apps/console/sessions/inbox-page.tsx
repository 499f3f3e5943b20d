import './sessions.css';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, Inbox, MessageCircleQuestion, ShieldQuestion } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { InboxItem } from '#api/inbox';
import { spellOut } from '#appwire/items';
import type { ThreadReadResult } from '#appwire/threads';
import { useAction, useApiList } from '#console/api/index.ts';
import { call } from '#console/appwire/calls.ts';
import { AnswerableApproval } from '#console/transcript/approval.tsx';
import {
  Badge,
  Button,
  Dialog,
  Empty,
  LinkButton,
  Loaded,
  Notice,
  Page,
  Segmented,
  Time,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';
import { sessionHref } from './state.tsx';

const PAGE = 100;
const KINDS = {
  approval: { label: 'Approvals', icon: ShieldQuestion, tone: 'warning' },
  question: { label: 'Questions', icon: MessageCircleQuestion, tone: 'accent' },
  error: { label: 'Errors', icon: CircleAlert, tone: 'danger' },
};

function useInbox(): UseQueryResult<InboxItem[]> {
  return useApiList('GET /v1/inbox', 'items', {}, { on: ['inbox', 'host'] });
}

export function InboxCount(): ReactNode {
  const count = useInbox().data?.length ?? 0;
  return count > 0 && <span className="count">{count}</span>;
}

/** The inbox holds only the start of a request, so the whole of it is read before an answer. */
function Review({ item, onClose }: { item: InboxItem; onClose: () => void }): ReactNode {
  const { ref, escalationId } = item;
  const read = useQuery({
    queryKey: ['approval', ref, escalationId],
    queryFn: ({ signal }) => call<ThreadReadResult>('thread/read', { ref }, signal),
    refetchInterval: false,
    meta: { on: [] },
    gcTime: 0,
  });
  const [request] =
    read.data?.thread.evener.pendingEscalations?.filter((it) => it.escalationId === escalationId) ??
    [];
  return (
    <Dialog wide title={`${item.title || 'Untitled session'} on ${item.host}`} onClose={onClose}>
      <Loaded query={read}>
        {() =>
          request ? (
            <AnswerableApproval sessionRef={ref} request={request} onAnswered={onClose} />
          ) : (
            <Notice>This request was answered, or its turn has ended.</Notice>
          )
        }
      </Loaded>
    </Dialog>
  );
}

function Item({ item, onReview }: { item: InboxItem; onReview: () => void }): ReactNode {
  const { kind, ref, title, host, project, since, text, tool, options, reachable } = item;
  const { icon: Icon, tone } = KINDS[kind];
  const stop = useAction((stopped: string) => call('thread/shutdown', { ref: stopped }));
  return (
    <li className="need">
      <span className="need-icon" data-tone={tone}>
        <Icon role="img" aria-label={kind} />
      </span>
      <div className="listed-head">
        <div>
          <Link href={sessionHref(ref)} className="truncate">
            {title || 'Untitled session'}
          </Link>
          <small>
            {host} · {project} · <Time at={since} /> {!reachable && <Badge>Host offline</Badge>}
          </small>
        </div>
        {kind === 'error' && (
          <Button
            small
            needs="sessions:write"
            disabled={!reachable}
            busy={stop.isPending}
            onClick={() => stop.mutate(ref)}
          >
            Stop
          </Button>
        )}
        {kind === 'approval' ? (
          <Button small disabled={!reachable} onClick={onReview}>
            Review
          </Button>
        ) : (
          <LinkButton small href={sessionHref(ref)}>
            {kind === 'question' ? 'Reply' : 'Open'}
          </LinkButton>
        )}
      </div>
      <p className={kind === 'approval' ? 'need-text mono' : 'need-text'}>
        {tool && <span className="muted">{tool}: </span>}
        {kind === 'approval' ? spellOut(text) : text}
        {kind === 'error' && (
          <span className="muted">
            {text ? ' ' : 'Its last turn failed. '}Send it a message, or stop it.
          </span>
        )}
        {item.denyOnlyReason && <span className="muted"> (can only be denied)</span>}
        {options && <span className="muted"> {options.join(' / ')}</span>}
      </p>
    </li>
  );
}

export function InboxPage(): ReactNode {
  const inbox = useInbox();
  const [kind, setKind] = useUrlState('kind');
  const [limit, setLimit] = useState(PAGE);
  const [reviewed, setReviewed] = useState<InboxItem>();
  const shown = inbox.data?.filter((item) => !kind || item.kind === kind) ?? [];
  const options = Object.entries(KINDS).map(([value, { label }]) => ({ value, label }));
  return (
    <Page title="Inbox" description="What your agents are waiting for, oldest first.">
      <Toolbar>
        <Segmented
          label="Kind"
          value={kind}
          options={[{ value: '', label: 'All' }, ...options]}
          onChange={setKind}
        />
      </Toolbar>
      <Loaded query={inbox}>
        {() =>
          shown.length === 0 ? (
            <Empty icon={Inbox} title={kind ? 'Nothing of this kind' : 'Nothing needs you'}>
              Requests for approval, questions, and failed or lost turns appear here.
            </Empty>
          ) : (
            <ul className="listed" aria-label="Inbox">
              {shown.slice(0, limit).map((item) => (
                <Item
                  key={`${item.ref} ${item.kind} ${item.escalationId}`}
                  item={item}
                  onReview={() => setReviewed(item)}
                />
              ))}
            </ul>
          )
        }
      </Loaded>
      {shown.length > limit && (
        <div className="load-more">
          <Button onClick={() => setLimit(limit + PAGE)}>Show more</Button>
        </div>
      )}
      {reviewed && <Review item={reviewed} onClose={() => setReviewed(undefined)} />}
    </Page>
  );
}

import './sessions.css';
import { useMutation, useQuery } from '@tanstack/react-query';
import { Download, Eye, Unlink } from 'lucide-react';
import { type ReactNode, useEffect, useMemo } from 'react';
import { useLocationProperty } from 'wouter/use-browser-location';
import { explain, hasCode } from '#api/error';
import type { ShareView } from '#api/shares';
import { api } from '#console/api/index.ts';
import { Connection } from '#console/appwire/connection.ts';
import { useLiveSession } from '#console/appwire/hooks.ts';
import logo from '#console/logo.svg';
import { Approval } from '#console/transcript/approval.tsx';
import { SecretContext } from '#console/transcript/images.tsx';
import { TranscriptView } from '#console/transcript/transcript-view.tsx';
import { Badge, Button, Empty, Loaded, Page, Time, toast } from '#console/ui/index.ts';
import { downloadExport } from './download.ts';
import { SessionState, stateOf, titleOf } from './state.tsx';
import { Queue } from './waiting.tsx';

const SECRET = /^drs_[\w-]+$/;
const RECHECK_MS = 3000;

interface SharedProps {
  link: ShareView;
  secret: string;
  recheck: () => unknown;
}

function SharedSession({ link, secret, recheck }: SharedProps): ReactNode {
  const connection = useMemo(() => new Connection(secret), [secret]);
  const session = useLiveSession(connection, link.ref);
  const { thread, isDisconnected } = session;
  // A browser does not say why a socket was refused.
  useEffect(() => {
    const timer = isDisconnected ? setInterval(recheck, RECHECK_MS) : undefined;
    return () => clearInterval(timer);
  }, [isDisconnected, recheck]);
  const save = useMutation({
    mutationFn: () => downloadExport(link.ref, 'markdown', secret),
    onError: (error) => toast(explain(error), 'danger'),
  });
  const [request, ...others] = thread?.evener.pendingEscalations ?? [];
  return (
    <Page
      fill
      title={titleOf(session)}
      status={thread && <SessionState state={stateOf(thread)} />}
      description={
        <>
          This link expires <Time at={link.expiresAt} />.
        </>
      }
      actions={
        <Button icon={Download} busy={save.isPending} onClick={() => save.mutate()}>
          Export
        </Button>
      }
    >
      <SecretContext value={secret}>
        <TranscriptView session={session}>
          {request && <Approval request={request} others={others.length} />}
          {thread && <Queue thread={thread} />}
        </TranscriptView>
      </SecretContext>
    </Page>
  );
}

function Closed({ reason }: { reason: string }): ReactNode {
  return (
    <Page title="Shared session">
      <Empty icon={Unlink} title={reason}>
        Ask whoever sent it for a new link.
      </Empty>
    </Page>
  );
}

function Opened({ secret }: { secret: string }): ReactNode {
  const link = useQuery({
    queryKey: ['share', secret],
    queryFn: ({ signal }) =>
      api('GET /v1/shares/{id}', { params: { id: 'self' } }, { signal, bearer: secret }),
    // Refusals count as failed sign-ins from this address.
    refetchInterval: ({ state }) =>
      !state.data && !hasCode(state.error, 'unauthenticated') && RECHECK_MS,
  });
  if (hasCode(link.error, 'unauthenticated')) return <Closed reason={link.error.message} />;
  if (link.data) return <SharedSession link={link.data} secret={secret} recheck={link.refetch} />;
  return (
    <Page title="Shared session">
      <Loaded query={link}>{() => null}</Loaded>
    </Page>
  );
}

export function SharePage(): ReactNode {
  const secret = useLocationProperty(() => location.hash.slice(1));
  return (
    <div className="shared">
      <header className="brand">
        <img src={logo} alt="" width={22} height={22} />
        Drover
        <Badge>
          <Eye />
          Read-only
        </Badge>
      </header>
      <main>
        {SECRET.test(secret) ? (
          <Opened key={secret} secret={secret} />
        ) : (
          <Closed reason="This link is incomplete: the part after # is missing or damaged." />
        )}
      </main>
    </div>
  );
}

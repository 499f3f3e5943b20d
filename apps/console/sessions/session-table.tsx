import { MessagesSquare } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { SessionView } from '#api/sessions';
import { useApiPages } from '#console/api/index.ts';
import { type Column, Empty, Loaded, LoadMore, Table, Time } from '#console/ui/index.ts';
import { LastTurn, sessionHref, SessionState } from './state.tsx';

const PAGE = 50;
/** A session's status changes without an event. */
const POLL_MS = 4000;

export const SHOWN = {
  all: { label: 'All', status: undefined },
  working: { label: 'Working', status: 'active' },
  live: {
    label: 'Live',
    status: 'active,idle,awaiting,warning,systemError,restartRequired,unknown',
  },
  ended: { label: 'Ended', status: 'closed,notLoaded' },
};

function stateIn({ status, lastSeenAt, waitingFor, lastTurn }: SessionView): string {
  if (lastSeenAt) return 'offline';
  return waitingFor ?? (lastTurn?.outcome === 'lost' ? 'lost' : status);
}

const COLUMNS: Column<SessionView>[] = [
  {
    header: 'Session',
    cell: ({ ref, title, host, cwd }) => (
      <>
        <Link href={sessionHref(ref)} className="truncate">
          {title || 'Untitled session'}
        </Link>
        <small className="truncate">
          <span className="narrow-only">{host} · </span>
          {cwd}
        </small>
      </>
    ),
  },
  { header: 'State', width: '140px', cell: (session) => <SessionState state={stateIn(session)} /> },
  {
    header: 'Last turn',
    width: '110px',
    secondary: true,
    cell: ({ lastTurn }) => <LastTurn turn={lastTurn} />,
  },
  {
    header: 'Owner',
    width: '12%',
    secondary: true,
    cell: ({ owner }) => <span className="truncate">{owner?.name}</span>,
  },
  {
    header: 'Host',
    width: '14%',
    secondary: true,
    cell: ({ host }) => <span className="truncate">{host}</span>,
  },
  {
    header: 'Active',
    width: '110px',
    align: 'right',
    secondary: true,
    cell: ({ updatedAt }) => <Time at={updatedAt} />,
  },
];

interface SessionTableProps {
  host: string;
  status: string | undefined;
  /** The button that starts one. */
  start: ReactNode;
}

export function SessionTable({ host, status, start }: SessionTableProps): ReactNode {
  const query = { host, status, limit: PAGE };
  const sessions = useApiPages(
    'GET /v1/sessions',
    { query },
    { on: ['host', 'inbox', 'session'], pollMs: POLL_MS },
  );
  const byRef = (session: SessionView): [string, SessionView] => [session.ref, session];
  const empty =
    host || status ? (
      <Empty icon={MessagesSquare} title="No session matches these filters" />
    ) : (
      <Empty icon={MessagesSquare} title="No sessions yet" action={start}>
        A session is an agent, or a shell, that works in a directory of one of your hosts.
      </Empty>
    );
  return (
    <>
      <Loaded query={sessions}>
        {({ pages }) => (
          <Table
            label="Sessions"
            columns={COLUMNS}
            // A session that moves between two reads is on two pages.
            rows={[...new Map(pages.flatMap((page) => page.sessions.map(byRef))).values()]}
            rowKey={({ ref }) => ref}
            href={({ ref }) => sessionHref(ref)}
            empty={empty}
          />
        )}
      </Loaded>
      <LoadMore query={sessions} />
    </>
  );
}
